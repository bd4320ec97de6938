"""Cutting patches from planes through affine maps, with bilinear sampling."""

import math

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import (
    Lanes,
    convert,
    join,
    lane,
    load,
    maximum,
    minimum,
    multiply_pairs,
    ramp,
    reinterpret,
    store,
)


def warp(planes: Array, maps: Array, size: tuple[int, int]) -> Array:
    """(n, planes, height, width) patches. Each (2, 3) map takes a patch's (x, y, 1) to the image; edges repeat.

    Coordinates count from the corner of the first pixel, not from its centre.
    """
    if min(planes.shape[1:]) < 2:  # the kernel reads squares of four pixels
        planes = planes.repeat(1 + (planes.shape[1] < 2), axis=1).repeat(1 + (planes.shape[2] < 2), axis=2)
    shape = len(maps), len(planes), size[1], size[0]
    patches = np.empty(math.prod(shape) + 8, np.uint8)
    _warp(frozen(planes), frozen(maps, np.float32), size, patches)
    return patches[:-8].reshape(shape)


@inline
def _two_pairs(planes: Array, start: int, corners: Lanes, first: int) -> Lanes:
    one, other = load(planes, start + lane(corners, first), 2), load(planes, start + lane(corners, first + 1), 2)
    return join(reinterpret(one, np.uint16), reinterpret(other, np.uint16))


@inline
def _blended(planes: Array, start: int, corners: Lanes, weights: Lanes) -> Lanes:
    """For eight corners: the pixel there and the one to its right, weighed."""
    first = join(_two_pairs(planes, start, corners, 0), _two_pairs(planes, start, corners, 2))
    second = join(_two_pairs(planes, start, corners, 4), _two_pairs(planes, start, corners, 6))
    return multiply_pairs(convert(reinterpret(join(first, second), np.uint8), np.int16), weights)


@kernel
def _warp(planes: Array, maps: Array, size: tuple[int, int], patches: Array) -> None:
    (count, height, width), (columns, rows) = planes.shape, size
    for index in range(len(maps)):
        (xx, xy, x0), (yx, yy, y0) = maps[index, 0], maps[index, 1]
        for plane in range(count):
            start = plane * height * width
            for row in range(rows):
                down, first = np.float32(row + 0.5), ((index * count + plane) * rows + row) * columns
                for column in range(0, columns, 8):  # the last eight spill over into what is written next
                    across = ramp(np.float32, 8) + (column + 0.5)
                    # In 256ths of a pixel. The bound comes second, so that it also replaces NaN.
                    x = convert(minimum(maximum(across * xx + (down * xy + x0 - 0.5), 0), width - 1) * 256, np.int32)
                    y = convert(minimum(maximum(across * yx + (down * yy + y0 - 0.5), 0), height - 1) * 256, np.int32)
                    left, top = minimum(x >> 8, width - 2), minimum(y >> 8, height - 2)
                    right, below, corners = x - (left << 8), y - (top << 8), top * width + left
                    weights = reinterpret((right << 16) | (256 - right), np.int16)
                    upper = _blended(planes, start, corners, weights)
                    lower = _blended(planes, start + width, corners, weights)
                    value = ((upper << 8) + (lower - upper) * below + 32768) >> 16
                    store(patches, first + column, convert(value, np.uint8))
