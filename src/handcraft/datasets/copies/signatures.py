"""Recognising near-copies from 128 bytes an image, which hold no picture.

A signature has two parts. Its *key* is a few Fourier magnitudes, which no mirroring, quarter turn or small shift
changes; a k-d tree of keys gives each image a fixed number of candidates, so the work grows with the images. Its
*sketch* is random projections of the thumbnail's detail, whose cosine estimates the correlation of two images. Only
one side of a comparison needs its thumbnail, to try it in other poses, so a model keeps signatures alone.

Being alike is not enough: parts in one fixture all are. A copy is also much closer than the other look-alikes, as in
Lowe's ratio test, or else differs by no more than noise.
"""

import hashlib
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map

THUMBNAIL_SIDE = 32
SIGNATURE_BYTES = 128
_FREQUENCIES = 6
_KEY_BYTES = _FREQUENCIES * (_FREQUENCIES + 1) // 2 - 1
_SKETCH_BYTES = SIGNATURE_BYTES - _KEY_BYTES
_STEPS = (0, -0.5, 0.5, -1, 1, -2, 2)  # the shifts that are tried, in pixels of the thumbnail
_CANDIDATES = 96
_LINKS = 4  # of one image, from each end: a few join a group as well as all would
# Distances are 1 less the correlation.
_SAME, _CLOSE, _ALIKE = 0.007, 0.05, 0.15
_CLOSER = 0.2  # of the distance to the median candidate
_FEW = 10


class Links(NamedTuple):
    """Pairs of an image and a near-copy of it."""

    images: Array
    copies: Array
    distances: Array
    distinct: Array  # the two are much closer than other look-alikes


def signatures_of(thumbnails: Array) -> Array:
    """(n, 128) int8 for (n, 32, 32) grey thumbnails. A blank image's is zero, and matches nothing."""

    def sign(rows: slice) -> Array:
        detail = _detail(thumbnails[rows])
        sketches = detail.reshape(len(detail), -1) @ _patterns().reshape(_SKETCH_BYTES, -1).T
        sketches *= 127 / np.maximum(np.abs(sketches).max(axis=1, keepdims=True), 1)
        return np.hstack([127 * _keys(thumbnails[rows]), sketches]).round().astype(np.int8)

    with threadpool_limits(1):  # BLAS rounds differently for each number of threads
        return np.concatenate([np.zeros((0, SIGNATURE_BYTES), np.int8), *map(sign, chunks(len(thumbnails), 256))])


def near_copies(thumbnails: Array, signatures: Array, *, own: bool = False) -> Links:
    """Which `signatures` are near-copies of each thumbnail. `own` says that they are those of the same images."""
    from scipy.spatial import KDTree

    keys, firsts = np.unique(signatures, axis=0, return_index=True)  # a k-d tree cannot split equal points
    tree, sketches = KDTree(keys[:, :_KEY_BYTES]), _unit(keys[:, _KEY_BYTES:].astype(np.float32))
    count, poses = min(_CANDIDATES, len(keys)), _posed_patterns()

    def compare(rows: slice) -> tuple[Array, ...]:
        images = np.arange(len(thumbnails))[rows]
        candidates = tree.query(127 * _keys(thumbnails[rows]), count, eps=1)[1].reshape(len(images), count)
        posed = (_detail(thumbnails[rows]).reshape(len(images), -1) @ poses).reshape(len(images), -1, _SKETCH_BYTES)
        distances = _distances(_unit(posed), sketches[candidates].swapaxes(1, 2))
        order = distances.argsort(axis=1, kind="stable")
        distances, copies = np.take_along_axis(distances, order, 1), firsts[np.take_along_axis(candidates, order, 1)]
        others = distances[:, (count + own) // 2, None] if count > 3 else 0.25
        # Scenes on one table are loosely alike, however many other tables there are.
        loosest = np.clip(distances[:, min(_FEW, count - 1), None] / 2, _CLOSE, _ALIKE)
        distinct = distances <= np.minimum(loosest, _CLOSER * others)
        linked = (distinct | (distances <= _SAME)) & ~(own & (copies == images[:, None]))
        ranks = linked.cumsum(axis=1)  # the farthest links bridge the pauses in a video
        linked &= (ranks <= _LINKS) | (ranks > ranks[:, -1:] - _LINKS)
        return images[linked.nonzero()[0]], copies[linked], distances[linked], distinct[linked]

    with threadpool_limits(1):
        return Links(*map(np.concatenate, zip(*parallel_map(compare, chunks(len(thumbnails), 128)), strict=True)))


def _distances(posed: Array, sketches: Array) -> Array:
    """Of each image's sketches (n, poses, sketch) to its candidates' (n, sketch, candidates), in the best pose."""
    best = (posed @ sketches).max(axis=1)
    # Shifts between the poses lie in the plane of the derivatives: Simard's tangent distance.
    plane = np.stack([posed[:, 0], posed[:, 1] - posed[:, 2], posed[:, len(_STEPS)] - posed[:, 2 * len(_STEPS)]], 2)
    within = np.linalg.norm(np.linalg.qr(plane)[0].swapaxes(1, 2) @ sketches, axis=1)
    return 1 - np.where(best > 1 - _CLOSE, np.maximum(best, within), best)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-3)[..., None]


def _detail(thumbnails: Array) -> Array:
    """The thumbnails without their lighting. Strong edges are damped, or a table's rim would outweigh what is on it."""
    grey = thumbnails.astype(np.float32)
    grey -= grey.mean(axis=(1, 2), keepdims=True)
    detail = _smoothed(grey, 0.7) - _smoothed(grey, 2)
    energy = np.square(detail)
    return detail / np.sqrt(_smoothed(energy, 3) + 0.03 * energy.mean(axis=(1, 2), keepdims=True) + 0.01)


def _smoothed(maps: Array, width: float) -> Array:
    places = np.arange(THUMBNAIL_SIDE, dtype=np.float32)
    weights = np.exp(-np.square((places[:, None] - places) / width))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ maps @ weights.T


def _keys(thumbnails: Array) -> Array:
    places = (np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE
    waves = (np.sin(np.pi * places) * np.exp(2j * np.pi * np.arange(_FREQUENCIES)[:, None] * places)).astype("c8")
    rows = waves @ (thumbnails - thumbnails.mean(axis=(1, 2), keepdims=True)).astype(np.float32)
    power = np.abs(rows @ waves.T) ** 2 + np.abs(rows @ waves.T.conj()) ** 2
    down, across = np.array(np.triu_indices(_FREQUENCIES))[:, 1:]
    return _unit(np.sqrt(power[:, down, across] + power[:, across, down]) * np.hypot(down, across))


@cache
def _patterns() -> Array:
    """Random signs that fade at the border, where shifted copies differ. Saved models depend on these very signs."""
    stream = hashlib.shake_128(b"handcraft").digest(_SKETCH_BYTES * THUMBNAIL_SIDE**2 // 8)
    signs = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE) * 2.0 - 1
    fade = np.interp(np.arange(THUMBNAIL_SIDE), [0, 3, THUMBNAIL_SIDE - 4, THUMBNAIL_SIDE - 1], [0, 1, 1, 0])
    return (signs * fade * fade[:, None]).astype(np.float32)


@cache
def _posed_patterns() -> Array:
    """(pixels, poses * sketch): projecting on these is posing the thumbnail, and then sketching it."""
    side, patterns = THUMBNAIL_SIDE, _patterns().reshape(_SKETCH_BYTES, -1).T
    centred = np.arange(side) - (side - 1) / 2
    grid = (centred + 1j * centred[:, None]).ravel()
    poses = [grid + across + 1j * down for across, down in product(_STEPS, _STEPS)]
    poses += [each * 1j**turn for each in (grid, grid.conj()) for turn in range(4)][1:]
    for aspect, angle in product((0.7, 1, 1.45), (-15, -11, -7, -3, 3, 7, 11, 15)):  # a thumbnail is squeezed square
        turned = (grid.real * aspect + 1j * grid.imag) * np.exp(1j * np.radians(angle))
        poses.append(turned.real / aspect + 1j * turned.imag)
    poses += [grid * zoom for zoom in (0.85, 0.93, 1.07, 1.16)]
    return np.hstack([_sampling(places + (1 + 1j) * (side - 1) / 2).T @ patterns for places in poses])


def _sampling(places: Array) -> Array:
    """The sparse matrix that reads a thumbnail bilinearly at `places`, given as x + iy."""
    from scipy.sparse import coo_array

    columns, rows = (
        np.floor(axis) + np.array(steps)[:, None]
        for axis, steps in ((places.real, (0, 1, 0, 1)), (places.imag, (0, 0, 1, 1)))
    )
    weights = ((1 - np.abs(columns - places.real)) * (1 - np.abs(rows - places.imag))).astype(np.float32)
    read = np.ravel_multi_index((rows.astype(int), columns.astype(int)), (THUMBNAIL_SIDE,) * 2, mode="clip")
    return coo_array((weights.ravel(), (np.tile(np.arange(len(places)), 4), read.ravel())), (len(places),) * 2)
