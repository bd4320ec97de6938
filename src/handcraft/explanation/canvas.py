"""A heat map that collects values from pixels, cells and patches, and keeps their sum."""

from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array

_BLUR = 1.4  # in cells of the map: one pixel's vote says little until its neighbours' are added


class Canvas(NamedTuple):
    """Places are in pixels of an image of `shape`, where the first pixel's centre is (0, 0)."""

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
