"""The good patches of one octave, and how far an image's patches lie from them (PatchCore: Roth and others, 2022).

A patch is projected to 30 signed bytes, which its position joins. What is found for it is a row of EVIDENCE bytes:

| Bytes | What |
| --- | --- |
| 0-28 | The mean of its four cells |
| 29 | Its distance to the nearest good patch |
| 30 | The same, against what is usual near that good patch |
| 31 | Its distance to the mean patch of its place, against what is usual there; 0 if places mean nothing |
| 32-47 | Its difference from the nearest good patch, on the first axes |

A distance is given as 64 × sqrt(distance / usual distance).
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from handcraft.anomaly.cells import CHANNELS, PATCH, USED
from handcraft.anomaly.products import Layer, Nearest
from handcraft.core.arguments import require, settle, whole_number
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.checked import Checked
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import absolute, at, convert, load, minimum, multiply_pairs, put, store, total

AXES = 30
LENGTH = AXES + 2
EVIDENCE = 48
DISTANCE, RELATIVE, DEVIATION = USED, USED + 1, USED + 2  # places in a row of evidence
USUAL = 64
MOST_PATCHES = 8192
_FARTHEST = 4000  # of a position from the middle


@dataclass(frozen=True, eq=False)
class Projection(Checked):
    """From patches to the points that are compared."""

    weights: Array  # (AXES, PATCH) int16, in 1024ths
    bias: Array  # (AXES,) int32
    stride: int  # how far apart the two ends of the image's longer side lie; 0 if position does not matter

    def __post_init__(self) -> None:
        self._freeze(weights=(np.int16, (AXES, PATCH)), bias=(np.int32, (AXES,)))
        settle(self, stride=whole_number("stride", self.stride, 0, 2 * _FARTHEST))

    @cached_property
    def _layer(self) -> Layer:
        return Layer(np.pad(self.weights, [(0, 2), (0, 0)]), np.pad(self.bias, (0, 2)), -127, 127)

    def __call__(self, rows: Array, places: Array) -> Array:
        """(n, LENGTH) int16, from (n, PATCH) patches and their `grid_places`."""
        points = self._layer(rows)
        if self.stride:
            points[:, AXES:] = (places * self.stride + 2048) >> 12
        return points


@lru_cache(maxsize=32)
def grid_places(rows: int, columns: int) -> Array:
    """(rows × columns, 2): each patch's x and y from the middle, in 4096ths of the longer side."""
    y, x = np.indices((rows, columns)).reshape(2, -1)
    return frozen(np.stack([2 * x + 1 - columns, 2 * y + 1 - rows], axis=1) * 2048 // max(rows, columns), np.int32)


@dataclass(frozen=True, eq=False)
class PatchBank(Checked):
    projection: Projection
    patches: Array  # (n, AXES) int8
    positions: Array  # (n, 2) int16
    radii: Array  # (n,) uint8: the usual distance near each
    radius: int  # and the usual distance near all
    means: Array  # (rows, columns, AXES) int8: the mean patch of each place; empty if places mean nothing
    spreads: Array  # (rows, columns) uint8: the usual distance from it

    def __post_init__(self) -> None:
        require(isinstance(self.projection, Projection) and np.ndim(self.spreads) == 2, "a patch bank is damaged")
        count, grid = whole_number("patches", len(self.patches), 1, MOST_PATCHES), np.shape(self.spreads)
        self._freeze(patches=(np.int8, (count, AXES)), positions=(np.int16, (count, 2)), radii=(np.uint8, (count,)))
        self._freeze(means=(np.int8, (*grid, AXES)), spreads=(np.uint8, grid))
        settle(self, radius=whole_number("radius", self.radius, 1, 255))
        near = (abs(self.positions.astype(int)) <= _FARTHEST).all()
        require(near and self.radii.all() and self.spreads.all(), "a patch bank holds a value that is out of range")

    @cached_property
    def _tables(self) -> tuple[Nearest, Array, Array]:
        points = frozen(np.hstack([self.patches, self.positions]), np.int16)
        return Nearest(points), points, frozen(np.pad(self.means.reshape(-1, AXES), [(0, 0), (0, 2)]), np.int16)

    def evidence(self, patches: Array) -> Array:
        """(rows, columns, EVIDENCE) bytes for (rows, columns, PATCH) patches, on the grid of `means` if it has any."""
        grid, (nearest, table, means) = patches.shape[:2], self._tables
        points = self.projection(patches.reshape(-1, PATCH), grid_places(*grid))
        found, result = nearest(points), np.empty((*grid, EVIDENCE), np.uint8)
        _evidence(patches, points, found, (table, self.radii, self.radius), (means, self.spreads), result)
        return result


@inline
def _level(squared: int, usual: int) -> int:
    return min(int(np.sqrt(np.sqrt(np.float32(squared)) * np.float32(USUAL * USUAL) / np.float32(usual))), 255)


@kernel
def _evidence(
    patches: Array,
    points: Array,
    found: tuple[Array, Array],
    bank: tuple[Array, Array, int],
    places: tuple[Array, Array],
    result: Array,
) -> None:
    (table, radii, radius), (means, spreads) = bank, places
    for row in range(len(points)):
        target, nearest, squared = row * EVIDENCE, at(found[0], row), at(found[1], row)
        cells = convert(load(patches, row * PATCH, CHANNELS), np.uint16)
        for corner in range(1, 4):
            cells += convert(load(patches, row * PATCH + corner * CHANNELS, CHANNELS), np.uint16)
        store(result, target, convert((cells + 2) >> 2, np.uint8))
        put(result, target + DISTANCE, _level(squared, radius))
        put(result, target + RELATIVE, _level(squared, at(radii, nearest)))
        if len(means):
            difference, squared = load(points, row * LENGTH, 16) - load(means, row * LENGTH, 16), 0
            for axis in range(16, AXES):
                squared += (at(points, row * LENGTH + axis) - at(means, row * LENGTH + axis)) ** 2
            squared += total(multiply_pairs(difference, difference))
            put(result, target + DEVIATION, _level(squared, at(spreads, row)))
        difference = absolute(load(points, row * LENGTH, 16) - load(table, nearest * LENGTH, 16))
        store(result, target + CHANNELS, convert(minimum(difference * 2, 255), np.uint8))
