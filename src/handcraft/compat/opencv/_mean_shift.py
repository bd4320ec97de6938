"""Dalal's grouping: the modes of the hits' density over position and log scale, with OpenCV's constants."""

import math

import numpy as np

from handcraft.core.arguments import Pair
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel
from handcraft.opencv.grouping import Groups, ungrouped

_ACROSS, _DOWN, _DEEP = 8.0, 16.0, math.log(1.3)  # a hit's spread at scale 1
_MAX_MOVES, _SETTLED = 101, 1e-5


def mean_shift_groups(boxes: Array, scores: Array, scales: Array, window: Pair, threshold: float) -> Groups:
    """A box for each mode whose density is above `threshold`, scored by that density."""
    points = np.column_stack([np.rint(boxes[:, :2] + boxes[:, 2:] / 2), np.log(scales)])
    pulls = scores / np.sqrt((_ACROSS + _DOWN) * scales + _DEEP)
    modes = np.empty((len(points), 4))
    modes = modes[: _find_modes(points, 1 / scales, pulls, modes)]
    # Negative scores can push a point away without bound.
    modes = modes[(modes[:, 3] > threshold) & (np.abs(modes[:, :3]) < (1e9, 1e9, 10)).all(axis=1)]
    sizes = (np.exp(modes[:, 2:3]) * window).astype(np.int32)
    return ungrouped(np.hstack([(modes[:, :2] - sizes // 2).astype(np.int32), sizes]), modes[:, 3].copy())


@inline
def _distance(dx: float, dy: float, dz: float, shrink: float) -> float:
    return (dx * shrink / _ACROSS) ** 2 + (dy * shrink / _DOWN) ** 2 + (dz / _DEEP) ** 2


@inline
def _move(points: Array, shrinks: Array, pulls: Array, x: float, y: float, z: float) -> tuple[float, ...]:
    """Where the hits draw a point to, and their density where it was."""
    sum_x = sum_y = sum_z = flat = density = 0.0
    for hit in range(len(points)):
        distance = _distance(points[hit, 0] - x, points[hit, 1] - y, points[hit, 2] - z, shrinks[hit])
        if distance < 100:  # beyond, a pull is lost in rounding
            pull = pulls[hit] * math.exp(-distance / 2)
            sum_x += pull * shrinks[hit] * points[hit, 0]
            sum_y += pull * shrinks[hit] * points[hit, 1]
            sum_z += pull * points[hit, 2]
            flat += pull * shrinks[hit]
            density += pull
    if flat == 0 or density == 0:
        return x, y, z, 0.0
    return sum_x / flat, sum_y / flat, sum_z / density, density


@kernel
def _find_modes(points: Array, shrinks: Array, pulls: Array, modes: Array) -> int:
    """Fill `modes` with rows (x, y, log scale, density), and count them."""
    count = 0
    for hit in range(len(points)):
        x, y, z = points[hit, 0], points[hit, 1], points[hit, 2]
        for move in range(_MAX_MOVES):
            old_x, old_y, old_z = x, y, z
            x, y, z, _ = _move(points, shrinks, pulls, x, y, z)
            if move and _distance(x - old_x, y - old_y, z - old_z, math.exp(-z)) <= _SETTLED:
                break
        for mode in modes[:count]:
            if _distance(x - mode[0], y - mode[1], z - mode[2], math.exp(-mode[2])) < 1:
                break
        else:
            modes[count, 0], modes[count, 1], modes[count, 2] = x, y, z
            modes[count, 3] = _move(points, shrinks, pulls, x, y, z)[3]
            count += 1
    return count
