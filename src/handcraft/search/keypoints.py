"""Keypoints in 22 bytes each: a visual word, a 128-bit signature, and a frame.

A word is a pair of centres, one for each half of the descriptor's principal axes, so a large vocabulary costs two
small ones. The Hamming distance between signatures follows the angle between descriptors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import require
from handcraft.features.local import Descriptors
from handcraft.features.sift.histograms import LENGTH
from handcraft.features.sift.keypoints import SIFT
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import parallel_map
from handcraft.learn.affine import Affine
from handcraft.search.pictures import SIDE, at_side
from handcraft.search.tables import Table

CENTRES = 128
WORDS = CENTRES**2
MOST_KEYPOINTS = 512
LANES = 8  # rows are padded to a multiple of this
PIXELS_PER_STEP = SIDE / 256
STEPS_PER_OCTAVE = 16

_BITS = 128
_AXES = 64
_SAMPLES = 30_000
_BUDGET = 10_000_000  # keypoints in a whole index
_FEWEST_KEYPOINTS = 32
_FIRST_DETECTOR = SIFT(contrast=0.01, limit=512, upsample=False)


class Keypoints(NamedTuple):
    """One image's, strongest first."""

    words: Array  # (n, 4): the nearest word, then three neighbours that a query also visits
    signatures: Array  # (2, n) uint64
    frames: Array  # (n, 4) uint8: x, y, the logarithm of the size, and the angle in 256ths of a turn


@dataclass(frozen=True, eq=False)
class KeypointTable(Table):
    """A row of keypoints for each image, of which the first `counts` are in use.

    `weights` and `bias` map a descriptor to the scores of both sets of centres, and the values whose signs are kept.
    """

    weights: Array
    bias: Array
    counts: Array
    words: Array
    signatures: Array
    frames: Array
    detector: SIFT = _FIRST_DETECTOR

    def __post_init__(self) -> None:
        require(
            isinstance(self.detector, SIFT) and 0 < (self.detector.limit or 0) <= MOST_KEYPOINTS,
            "its detector is damaged",
        )
        require(np.ndim(self.words) == 2, "its words are not a matrix")
        outputs, (images, width) = 2 * CENTRES + _BITS, self.words.shape
        self._freeze(weights=(np.float32, (LENGTH, outputs)), bias=(np.float32, (outputs,)))
        self._adopt(
            counts=(np.int32, (images,)),
            words=(np.uint16, (images, width)),
            signatures=(np.uint64, (images, 2, width)),
            frames=(np.uint8, (images, width, 4)),
        )
        require(0 < width <= MOST_KEYPOINTS and width % LANES == 0, f"it has rows of {width} keypoints")
        require(((self.counts >= 0) & (self.counts <= width)).all(), "a count of keypoints is out of range")
        require(self.words.max(initial=0) < WORDS, "a visual word is out of range")

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def learn(cls, pictures: Sequence[Array], seed: int) -> tuple["KeypointTable", list[Keypoints]]:
        random, found = np.random.default_rng(seed), parallel_map(partial(_find, cls.detector), pictures)
        descriptors = np.concatenate([each.values for each in found])
        weights, bias = _learn_map(descriptors[random.permutation(len(descriptors))[:_SAMPLES]], random)
        table = cls(weights, bias, **_rows([], MOST_KEYPOINTS))
        return table, parallel_map(table._encode, found)

    def describe(self, pixels: Array) -> Keypoints:
        return self._encode(_find(self.detector, pixels))

    def _encode(self, found: Descriptors) -> Keypoints:
        first, second, signs = np.split(self._map(found.values), [CENTRES, 2 * CENTRES], axis=1)
        words = _best_two(first)[:, :, None] * CENTRES + _best_two(second)[:, None, :]
        steps = np.column_stack([found.positions / PIXELS_PER_STEP, np.log2(found.sizes) * STEPS_PER_OCTAVE])
        frames = np.column_stack([steps.clip(0, 255), np.rint(found.angles * 128 / np.pi) % 256])
        signatures = np.packbits(signs > 0, axis=1).view("<u8").T
        return Keypoints(frozen(words.reshape(-1, 4), np.uint16), frozen(signatures), frozen(frames, np.uint8))

    def holding(self, descriptions: Sequence[Keypoints], total: int) -> "KeypointTable":
        width = min(max(_BUDGET // total // LANES * LANES, _FEWEST_KEYPOINTS), self.words.shape[1])
        return replace(self, **_rows(descriptions, width))

    def after(self, earlier: Sequence["KeypointTable"], rows: Array) -> "KeypointTable":
        tables, width = [*earlier, self], self.words.shape[1]
        return replace(
            self,
            counts=np.concatenate([table.counts for table in tables])[rows].clip(0, width),
            words=np.concatenate([table.words[:, :width] for table in tables])[rows],
            signatures=np.concatenate([table.signatures[..., :width] for table in tables])[rows],
            frames=np.concatenate([table.frames[:, :width] for table in tables])[rows],
        )

    @cached_property
    def _map(self) -> Affine:
        return Affine(self.weights, self.bias)


def _find(detector: SIFT, pixels: Array) -> Descriptors:
    return detector.extract(at_side(detector.read(pixels), SIDE))


def _learn_map(descriptors: Array, random: np.random.Generator) -> tuple[Array, Array]:
    from handcraft.learn.vocabulary import fit_axes, kmeans

    mean, axes = fit_axes(descriptors, _AXES, whiten=False)
    points = Affine(axes, np.zeros(_AXES))(descriptors - mean)
    maps, offsets = [], []
    for half in (0, 1):
        centres = kmeans(frozen(points[:, half::2]), CENTRES, random)
        maps.append(np.einsum("ia,ca->ic", axes[:, half::2], centres))
        offsets.append(-0.5 * np.square(centres).sum(axis=1))
    # Half-way whitening: otherwise the first few axes would decide most bits.
    turns = np.hstack([np.linalg.qr(random.normal(size=(_AXES, _AXES)))[0] for _ in range(_BITS // _AXES)])
    maps.append(np.einsum("ia,ab->ib", axes / np.sqrt(points.std(axis=0) + 1e-6), turns))
    weights = np.hstack(maps)
    return weights, np.concatenate([*offsets, np.zeros(_BITS)]) - np.einsum("i,ij->j", mean, weights)


def _best_two(scores: Array) -> Array:
    best = scores.argmax(axis=1)
    scores[np.arange(len(scores)), best] = -np.inf
    return np.column_stack([best, scores.argmax(axis=1)])


def _rows(images: Sequence[Keypoints], width: int) -> dict[str, Any]:
    """The strongest `width` keypoints of each image."""
    counts = np.array([min(len(image.words), width) for image in images], np.int32)
    words, signatures = np.zeros((len(images), width), np.uint16), np.zeros((len(images), 2, width), np.uint64)
    frames = np.zeros((len(images), width, 4), np.uint8)
    for row, (image, count) in enumerate(zip(images, counts, strict=True)):
        words[row, :count], frames[row, :count] = image.words[:count, 0], image.frames[:count]
        signatures[row, :, :count] = image.signatures[:, :count]
    return {"counts": counts, "words": words, "signatures": signatures, "frames": frames}
