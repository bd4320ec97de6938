"""Training the namer: Fisher's linear discriminant, with its covariance shrunk towards a diagonal.

With a few dozen objects of each class it is right more often than a perceptron, and costs the same for any number.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from handcraft.detect.channels.compute import COLOUR_CHANNELS, GREY_CHANNELS
from handcraft.detect.geometry import rectangle_overlaps
from handcraft.detect.two_stage.heads import Head, corrected
from handcraft.detect.two_stage.namer import Namer, log_sizes, naming_rows
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.detect.two_stage.surface import SURFACE_VALUES, TINT_VALUES
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.train.classify.calibration import fit_inverse_temperature
from handcraft.train.two_stage.examples import Workshop, disturbed, misdirected, relit_patches
from handcraft.train.two_stage.heads import channel_gains
from handcraft.train.two_stage.photos import OpenPhoto, Photo

_COPIES, _MOST_EXAMPLES = 40, 14_000
_SIDES = 40, 56  # of the patch, for small objects and for large ones
_SHRINKAGE = 0.15  # in the variance of a usual cell
_SURFACE_GAIN = 1 / 3.0
_RELIT = 0.4
_LEAST_SIZE_DEVIATION = 0.06
_USUAL_LEAD = 4.0  # log odds of the right class, where nothing is held out to tell


class Named(NamedTuple):
    rows: Array
    classes: Array


def train_namers(
    shop: Workshop, held_out: list[Photo], straightener: Head, count: int, image_side: float
) -> tuple[Namer, Namer]:
    """One to validate, which learns from the `held_out` photos only how sure it may be; and one that learns them too.

    A class has few objects to spare. Naming moves no score across 0.5, so the threshold holds for both.
    """
    side = np.clip(1.2 * np.exp(np.median(log_sizes(shop.rectangles))), *_SIDES)
    layout = shop.layout(int(side), 0.2)
    plain, mirrored = _draw(shop, layout, straightener, _COPIES)
    gains = np.r_[channel_gains(layout, plain.rows[::4]), np.full(SURFACE_VALUES, _SURFACE_GAIN)].astype(np.float32)
    ways = 1 if _is_handed(plain, mirrored, gains, count) else 2
    first, sizes = _joined([plain, mirrored][:ways]), _sizes(shop, count, image_side)
    checks, everything = None, first
    if any(len(photo.classes) for photo in held_out):
        spare, copies = shop._replace(photos=held_out), -(-2 * len(plain.rows) // len(shop.rectangles))
        checks = _draw(spare, layout, straightener, 2, relit=0)[0]
        everything = _joined([first, *_draw(spare, layout, straightener, copies)[:ways]])

    def fit(gains: Array) -> list[Namer]:
        weights, bias = _discriminant(first, gains, count)
        if checks:
            factor = fit_inverse_temperature((checks.rows @ weights.T + bias)[:, None], checks.classes)
        else:
            leads = np.diff(np.sort(plain.rows[::4] @ weights.T + bias)[:, -2:])
            factor = _USUAL_LEAD / max(float(np.median(leads)), 1e-6)
        fits = (weights, bias), _discriminant(everything, gains, count)
        return [Namer(layout, factor * weights, factor * bias, sizes) for weights, bias in fits]

    cells, colourless = np.prod(layout.shape[1:]), gains.copy()
    colourless[GREY_CHANNELS * cells : COLOUR_CHANNELS * cells] = colourless[-TINT_VALUES:] = 0
    (tested, final), *grey = parallel_map(fit, [gains, colourless] if layout.colour else [gains])
    return tested, replace(final, grey=grey[0][1] if grey else None)


def _joined(parts: Sequence[Named]) -> Named:
    return Named(*map(np.concatenate, zip(*parts, strict=True)))


def _is_handed(plain: Named, mirrored: Named, gains: Array, count: int) -> bool:
    """Whether the mirror images of some class are mostly taken for another class."""
    weights, bias = _discriminant(plain, gains, count)
    named = (mirrored.rows @ weights.T + bias).argmax(axis=1)
    return bool((np.bincount(mirrored.classes, named != mirrored.classes) > np.bincount(mirrored.classes) / 2).any())


def _draw(shop: Workshop, layout: PatchLayout, straightener: Head, copies: int, relit: float = _RELIT) -> list[Named]:
    """The objects as the straightener delivers them: in the photos, and in their mirror images."""
    turning = shop.plan.turning

    def examples(photo: OpenPhoto, random: np.random.Generator) -> Named:
        moved = misdirected(disturbed(photo.rectangles, 0.6, turning, random), 0.7 * turning, random)
        moved = corrected(straightener.layout, moved, straightener(photo.pyramid, moved), turns=turning)
        pairs = (rectangle_overlaps(moved[part], photo.rectangles[part]) for part in chunks(len(moved), 32))
        astray = np.concatenate([[], *map(np.diagonal, pairs)]) < 0.5
        moved[astray] = photo.rectangles[astray]
        moved = misdirected(disturbed(moved, 0.25, turning, random), 0.4 * turning * bool(relit), random)
        return Named(naming_rows(layout, relit_patches(layout, photo, moved, relit, random), moved), photo.classes)

    parts = shop.of_objects(examples, min(max(copies * len(shop.rectangles), 50 * copies), _MOST_EXAMPLES))
    return [_joined(parts[first::2]) for first in (0, 1)]


def _discriminant(named: Named, gains: Array, count: int) -> tuple[Array, Array]:
    rows, members = named.rows * gains, (named.classes == np.arange(count)[:, None]).astype(np.float32)
    centre = rows.mean(axis=0)
    rows -= centre
    means = members @ rows / np.maximum(members.sum(axis=1, keepdims=True), 1)
    rows -= means[named.classes]
    covariance = rows.T @ rows / np.float32(len(rows))
    covariance[np.diag_indices(len(gains))] += _SHRINKAGE
    weights = cho_solve(cho_factor(covariance, overwrite_a=True, check_finite=False), means.T, check_finite=False).T
    return weights * gains, -(weights * (centre + means / 2)).sum(axis=1)


def _sizes(shop: Workshop, count: int, image_side: float) -> Array:
    """Each class's sizes, as they would be in photos of one size. Few objects give a wider range."""
    classes = np.concatenate([photo.classes for photo in shop.photos])
    sizes = np.concatenate(
        [log_sizes(photo.rectangles) + np.log(image_side / np.prod(photo.sample.size) ** 0.5) for photo in shop.photos]
    )
    own = [sizes[classes == index] if index in classes else sizes for index in range(count)]
    return np.array([(each.mean(), np.hypot(each.std(), _LEAST_SIZE_DEVIATION) * (1 + 2 / len(each))) for each in own])
