"""Attribution: from a term for each value of a vector to a map over the image. Only explaining needs it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array

_BLUR = 1.4  # in cells of the map: one pixel's vote says little until its neighbours' are added


class Canvas(NamedTuple):
    """A heat map that keeps the sum of what is put on it.

    Places are in pixels of an image of `shape`, where the first pixel's centre is (0, 0).
    """

    grid: tuple[int, int]  # rows and columns of the map
    shape: tuple[int, ...]

    def lattice(self, values: Array, first: Array | float, step: Array | float, side: Array | float) -> Array:
        """The map of values (rows, columns) of squares of `side`, `step` apart. Each may be a pair (y, x)."""
        starts, steps, sides = np.broadcast_arrays(first, step, side, np.zeros(2))[:3]
        down, across = (
            self._shares(axis, starts[axis] + steps[axis] * np.arange(values.shape[axis]), sides[axis])
            for axis in (0, 1)
        )
        return down.T @ values @ across

    def histogram(self, terms: Array, maps: Iterable["BinMap"]) -> Array:
        """The map of a histogram's terms: a bin's pixels share its term equally."""
        heat = np.zeros(self.grid)
        for bins, step, margin, radius in maps:
            each = terms / np.maximum(np.bincount(bins.ravel(), minlength=len(terms)), 1)
            heat += self.lattice(each[bins], (margin + 0.5) * step - 0.5, step, (2 * radius + 1) * step)
        return heat

    def patches(self, values: Array, centres: Array, sides: Array) -> Array:
        """The map of squares with these centres (x, y) and sides."""
        return (self._shares(0, centres[:, 1], sides).T * values) @ self._shares(1, centres[:, 0], sides)

    def _shares(self, axis: int, centres: Array, sides: Array) -> Array:
        """(places, cells): a Gaussian as wide as each square, which sums to 1 inside the map."""
        scale = self.grid[axis] / self.shape[axis]
        gaps = np.arange(self.grid[axis]) + 0.5 - (centres[:, None] + 0.5) * scale
        variances = np.maximum((np.reshape(sides, (-1, 1)) * scale) ** 2 / 12, _BLUR**2)
        shares = np.exp(-0.5 * gaps**2 / variances)
        return shares / shares.sum(axis=1, keepdims=True)


class BinMap(NamedTuple):
    """The bin that each pixel counts towards."""

    bins: Array  # (rows, columns) of indices into the feature's vector
    step: int = 1  # pixels of the image along the side of one of these
    margin: int = 0  # rows and columns left out all round, in steps
    radius: float = 0  # how far a pixel looks around it, in steps


def grid_cells(shape: tuple[int, ...], rows: int, columns: int) -> Array:
    """The number of each pixel's cell, row by row. Cell i starts at pixel i × side // count."""
    down, across = (
        ((np.arange(1, side + 1) * count - 1) // max(side, 1)).astype(np.int32)
        for side, count in zip(shape, (rows, columns), strict=False)
    )
    return down[:, None] * columns + across
