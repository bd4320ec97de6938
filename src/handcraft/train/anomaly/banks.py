"""Learning an octave's bank: which differences between patches count, and which good patches to keep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from handcraft.anomaly.bank import AXES, LENGTH, PatchBank, Projection
from handcraft.anomaly.cells import CHANNELS
from handcraft.anomaly.products import SHIFT, Nearest
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks
from handcraft.train.anomaly.coreset import choose_coreset
from handcraft.train.anomaly.lessons import Lesson, lesson_patches
from handcraft.train.anomaly.scene import RIGID, Scene

Random = np.random.Generator
_CANDIDATES, _KEPT = 60000, (1024, 2048, 2048, 1024)  # patches, on each octave
_COMPACT = 256  # patches on each octave of a compact model
_SHRINKAGE = 0.03  # of the covariance of good patches' differences
_EMPHASIS = 0.3  # the power of an axis's variance among flaws by which it is stretched
_LOCALITY = 0.5  # the power by which a kept patch's radius follows the distances around it
_CONTEXT = 0.5  # the weight of the coarser octave's cell
_FITTED = 6000  # patches that shape the projection


class Drawn(NamedTuple):
    rows: Array  # (n, PATCH)
    places: Array
    folds: Array

    def some(self, which: Array | slice) -> "Drawn":
        return Drawn(*(part[which] for part in self))


class Banks(NamedTuple):
    whole: PatchBank
    held_out: list[PatchBank]  # for each fold, one that knows nothing of its images


def fit_banks(
    octave: int, good: Sequence[Lesson], flawed: Sequence[Lesson], scene: Scene, folds: int, random: Random
) -> Banks:
    drawn = draw_patches(good, octave, _CANDIDATES // len(good), random)
    projection = _fit_projection(drawn.some(slice(2 * _FITTED)), draw_patches(flawed, octave, 24, random), scene.stride)
    points = projection(drawn.rows, drawn.places)
    # A small view needs fewer. A rigid part needs some for each place, but its search is short.
    room = np.clip(good[0].cells[0][..., 0].size / 6000, 0.25, 1)
    room *= 2 if scene.agreement >= RIGID and room > 0.5 else 1
    chosen = choose_coreset(points, _COMPACT if scene.compact else round(_KEPT[octave] * room), random)
    kept, owners = points[chosen], drawn.folds[chosen]
    counts, sums = np.zeros((2, folds, len(kept)))
    others = [
        np.flatnonzero(owners != fold) if (owners != fold).any() else np.arange(len(kept)) for fold in range(folds)
    ]
    for fold, own in enumerate(others):
        nearest, squared = Nearest(kept[own])(points[drawn.folds == fold])
        counts[fold], sums[fold] = (np.bincount(own[nearest], each, len(kept)) for each in (None, np.sqrt(squared)))
    radius, neighbours = max(sums.sum() / counts.sum(), 1), _neighbours(kept)
    places = (
        _PlaceMeans(good, octave, projection, folds) if octave and scene.framing.stretches and scene.stride else None
    )

    def bank(own: Array, used: Array) -> PatchBank:
        count, total = counts[used].sum(axis=0), sums[used].sum(axis=0)
        around = (total[neighbours].sum(axis=1) + radius) / (count[neighbours].sum(axis=1) + 1)
        radii = radius * (((total + 5 * around) / (count + 5) / radius + 0.1) / 1.1) ** _LOCALITY
        means = places.of(used) if places else (np.zeros((0, 0, AXES), np.int8), np.zeros((0, 0), np.uint8))
        return PatchBank(
            projection, kept[own, :AXES], kept[own, AXES:], _bytes(radii[own]), int(_bytes(radius)), *means
        )

    every = np.arange(folds)
    return Banks(bank(np.arange(len(kept)), every), [bank(own, np.delete(every, f)) for f, own in enumerate(others)])


def _bytes(values: Array | float) -> Array:
    return np.asarray(np.rint(values).clip(1, 255), np.uint8)


def draw_patches(lessons: Sequence[Lesson], octave: int, each: int, random: Random) -> Drawn:
    """Up to `each` patches of each lesson, in random order. Of a flawed one, those on its flaws."""
    parts = []
    for lesson in lessons:
        (rows, places), grid = lesson_patches(lesson, octave), np.subtract(lesson.cells[octave].shape[1::-1], 1)
        allowed = np.arange(len(rows))
        if lesson.cover is not None:
            cover = np.asarray(Image.fromarray(lesson.cover).resize(tuple(grid), Image.Resampling.BOX)).ravel()
            allowed = np.flatnonzero(cover >= min(0.15, cover.max()))
        picked = random.choice(allowed, min(each, len(allowed)), replace=False)
        parts.append((rows[picked], places[picked], np.full(len(picked), lesson.fold)))
    drawn = Drawn(*map(np.concatenate, zip(*parts, strict=True)))
    return drawn.some(random.permutation(len(drawn.rows)))


def _fit_projection(good: Drawn, flawed: Drawn, stride: float) -> Projection:
    """The axes along which flaws differ most from their nearest good patches, against how much good ones do."""
    rows, weights = (
        good.rows[:_FITTED].astype(np.float32),
        np.repeat(np.array([1, 1, 1, 1, 1, _CONTEXT], np.float32), CHANNELS),
    )
    rough = principal_axes(rows, stride)
    known, new = good.some(good.folds % 2 == 0), good.some(good.folds % 2 == 1)
    if not len(known.rows) or not len(new.rows):
        return rough
    known, nearest = known.some(slice(3000)), Nearest(rough(known.rows[:3000], known.places[:3000]))
    usual, flaws = (
        (each.rows.astype(np.float32) - known.rows[nearest(rough(each.rows, each.places))[0]]) * weights
        for each in (new, flawed)
    )
    variances, axes = np.linalg.eigh((usual.T @ usual / len(usual)).astype(float))
    whiten = (axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 0.1)).astype(np.float32)
    flaws = flaws @ whiten
    flaws /= np.linalg.norm(flaws, axis=1, keepdims=True) + 1e-6
    variances, axes = np.linalg.eigh((flaws.T @ flaws).astype(float))
    strengths = (variances[::-1][:AXES].clip(0) + 1e-6) ** _EMPHASIS
    return _quantised(weights[:, None] * (whiten @ axes[:, ::-1][:, :AXES]) * strengths, rows, stride)


def principal_axes(rows: Array, stride: float) -> Projection:
    """Half-whitened principal axes."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh((centred.T @ centred / len(rows)).astype(float))
    return _quantised(axes[:, ::-1][:, :AXES] * (variances[::-1][:AXES].clip(0) + 0.1) ** -0.25, rows, stride)


def _quantised(axes: Array, rows: Array, stride: float) -> Projection:
    """Scaled so that good patches fill about half of a byte's range, and leave room for flaws."""
    mean = rows.mean(axis=0)
    spreads = ((rows - mean) @ axes.astype(np.float32)).std(axis=0) + np.linalg.norm(axes, axis=0) / 2
    scale = min(100 / np.linalg.norm(spreads), 30 / spreads.max())
    weights = np.rint(axes.T * scale * 2**SHIFT).clip(-32767, 32767).astype(np.int16)
    bias = np.rint(2 ** (SHIFT - 1) - weights @ mean.astype(float)).astype(np.int32)
    return Projection(weights, bias, round(stride * scale * np.linalg.norm(spreads)))


def _neighbours(points: Array) -> Array:
    """Each point's six nearest, itself among them."""
    values = points.astype(np.float32)  # whose products are exact
    norms, last = np.square(values).sum(axis=1) / 2, min(5, len(points) - 1)
    parts = (np.argpartition(norms - values[part] @ values.T, last)[:, :6].copy() for part in chunks(len(points), 64))
    return np.concatenate(list(parts))


class _PlaceMeans:
    def __init__(self, good: Sequence[Lesson], octave: int, projection: Projection, folds: int) -> None:
        grid = tuple(np.subtract(good[0].cells[octave].shape[:2], 1))
        self._counts, self._sums, self._squares = (
            np.zeros(folds),
            np.zeros((folds, *grid, AXES)),
            np.zeros((folds, *grid)),
        )
        for lesson in good:
            points = projection(*lesson_patches(lesson, octave)).reshape(*grid, LENGTH)[..., :AXES].astype(np.float32)
            self._counts[lesson.fold] += 1
            self._sums[lesson.fold] += points
            self._squares[lesson.fold] += np.einsum("ijk,ijk->ij", points, points)

    def of(self, folds: Array) -> tuple[Array, Array]:
        count = max(self._counts[folds].sum(), 1)
        means = self._sums[folds].sum(axis=0) / count
        variances = (self._squares[folds].sum(axis=0) / count - np.square(means).sum(axis=-1)).clip(0)
        return np.rint(means).astype(np.int8), _bytes(np.sqrt(0.85 * variances + 0.15 * variances.mean()))
