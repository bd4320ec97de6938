"""Handing the term of each value of a feature back to the pixels, cells or descriptors that made that value."""

from collections.abc import Callable
from typing import Any

import numpy as np

from handcraft.core.arguments import whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.encode.pca import FittedPCA
from handcraft.encode.pooling import FittedPooling, Members
from handcraft.explanation.canvas import Canvas
from handcraft.explanation.layouts import block_cells
from handcraft.features.base import Feature
from handcraft.features.color.feature import ColorHistogram
from handcraft.features.haar.feature import Haar
from handcraft.features.haar.shapes import GRIDS
from handcraft.features.hog.feature import HOG
from handcraft.features.lbp.feature import LBP
from handcraft.features.local import DenseFeature
from handcraft.features.spots import Spots
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks

_STEADY = 0.1  # a pooled sum whose square is below this share of its word's mean square has mostly cancelled out
_SPOT_SIDE = 9


def blank_vector(feature: Feature, pixels: Array, vector: Array) -> Array:
    """What the values would be if no place contributed to them."""
    if isinstance(feature, Spots):
        return feature.of_noise(pixels)
    if isinstance(feature, FittedPCA):
        mean, axes = feature.arrays["mean"], feature.arrays["axes"]
        return -mean @ axes / max(float(np.linalg.norm((feature.inner.describe(pixels) - mean) @ axes)), 1e-12)
    return np.zeros_like(vector)


def attribute(feature: Feature, pixels: Array, terms: Array, grid: tuple[int, int]) -> Array:
    """A map of `grid` rows and columns over `pixels`, whose sum is that of `terms`."""
    kinds: dict[type, Callable[[Any, Array, Array, Canvas], Array]] = {
        LBP: _histogram,
        ColorHistogram: _histogram,
        HOG: _hog,
        Spots: _spots,
        FittedPooling: _pooling,
        FittedPCA: _pca,
        DenseFeature: _dense,
        Haar: _haar,
    }
    for kind, spread in kinds.items():
        if isinstance(feature, kind):
            return spread(feature, pixels, terms, Canvas(grid, pixels.shape))
    raise HandcraftError(f"cannot explain a classifier on {type(feature).__name__}: its values have no known places")


def _histogram(feature: LBP | ColorHistogram, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    """A bin's pixels share its term equally."""
    heat = np.zeros(canvas.grid)
    for bins, step, margin, radius in feature.ballots(pixels):
        each = terms / np.maximum(np.bincount(bins.ravel(), minlength=len(terms)), 1)
        heat += canvas.lattice(each[bins], (margin + 0.5) * step - 0.5, step, (2 * radius + 1) * step)
    return heat


def _hog(feature: HOG, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    cell = np.array(whole_pair("cell", feature.cell, 1)[::-1])
    return canvas.lattice(block_cells(feature.as_blocks(terms, pixels)).sum(axis=2), (cell - 1) / 2, cell, cell)


def _spots(feature: Spots, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    places, shares = feature.origins(pixels)
    peaks = np.einsum("slv,slvf->slf", terms.reshape(shares.shape[:3]), shares)
    sides = np.broadcast_to(_SPOT_SIDE * 2 ** np.arange(feature.levels)[:, None], peaks.shape)
    return canvas.patches(peaks.ravel(), places.reshape(-1, 2), sides.ravel())


def _dense(feature: DenseFeature, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    found = feature.extract(pixels)
    return canvas.patches(terms.reshape(len(found), -1).sum(axis=1), found.positions, found.sizes)


def _haar(feature: Haar, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    shapes, heat = feature.shapes((pixels.shape[1], len(pixels))), np.zeros(canvas.grid)
    for rows in chunks(len(shapes), 1 << 14):
        sizes = shapes[rows, 3:] * np.array(GRIDS)[shapes[rows, 0]]
        heat += canvas.patches(terms[rows], shapes[rows, 1:3] + (sizes - 1) / 2, np.sqrt(sizes.prod(axis=1)))
    return heat


def _pca(feature: FittedPCA, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    inner, axes = feature.inner.describe(pixels).astype(float), feature.arrays["axes"]
    projected = inner @ axes
    weights = axes @ np.divide(terms, projected, out=np.zeros_like(terms), where=projected != 0)
    return attribute(feature.inner, pixels, inner * weights, canvas.grid)


def _pooling(feature: FittedPooling, pixels: Array, terms: Array, canvas: Canvas) -> Array:
    """A descriptor gets each term in proportion to its part in the pooled sum behind it.

    Where that sum has nearly cancelled, the proportions are huge and say nothing, so the term goes instead to the
    word's descriptors by their membership.
    """
    pieces, heat = list(feature.members(pixels)), np.zeros(canvas.grid)
    if not pieces:
        return heat
    settings, powers = feature.settings, pieces[0].powers.shape[1:]
    counts, sums = (
        np.zeros((settings.cell_count, settings.words)),
        np.zeros((settings.cell_count, settings.words, *powers)),
    )

    def pooled(counts: Array, sums: Array) -> Array:
        return settings.pooled(counts, sums.reshape(*counts.shape, -1), feature.arrays)

    for piece in pieces:
        for cell, inside in _by_cell(piece):
            counts[cell] += piece.shares[inside].sum(axis=0)
            sums[cell] += np.tensordot(piece.shares[inside].T, piece.powers[inside], 1)
    values = pooled(counts, sums)
    steady = _STEADY * np.square(values).mean(axis=2, keepdims=True) + 1e-30
    scaled = terms.reshape(values.shape) / (values**2 + steady)
    # Pooling is linear and keeps dimensions apart, so feeding it ones reveals the factor of each input.
    rates = scaled * values
    per_count = (rates * pooled(np.ones_like(counts), 0 * sums)).sum(axis=2)
    per_count += (scaled * steady).sum(axis=2) / np.maximum(counts, 1e-30)
    per_power = np.zeros_like(sums)
    for power, only in enumerate(np.eye(powers[0])):
        factors = pooled(0 * counts, np.broadcast_to(only[:, None], sums.shape))
        per_power[:, :, power] = (rates * factors).reshape(sums.shape).sum(axis=2)
    for piece in pieces:
        own = np.zeros(len(piece.shares))
        for cell, inside in _by_cell(piece):
            by_word = np.tensordot(piece.powers[inside], per_power[cell], ((1, 2), (1, 2))) + per_count[cell]
            own[inside] += (piece.shares[inside] * by_word).sum(axis=1)
        heat += canvas.patches(own, piece.descriptors.positions, piece.descriptors.sizes)
    return heat


def _by_cell(piece: Members) -> list[tuple[int, Array]]:
    return [(cell, (piece.cells == cell).any(axis=1)) for cell in np.unique(piece.cells).tolist()]
