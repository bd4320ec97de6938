"""Cutting patches from planes through affine maps, with bilinear sampling."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, convert, lane, maximum, minimum, put, ramp


def warp(planes: Array, maps: Array, size: tuple[int, int]) -> Array:
    """(n, planes, height, width) patches. Each (2, 3) map takes a patch's (x, y, 1) to the image; edges repeat.

    Coordinates count from the corner of the first pixel, not from its centre.
    """
    patches = np.empty((len(maps), len(planes), size[1], size[0]), np.uint8)
    _warp(frozen(planes), frozen(maps, np.float32), patches)
    return patches


@kernel
def _warp(planes: Array, maps: Array, patches: Array) -> None:
    count, height, width = planes.shape
    rows, columns = patches.shape[2:]
    for index in range(len(maps)):
        (xx, xy, x0), (yx, yy, y0) = maps[index, 0], maps[index, 1]
        for row in range(rows):
            down = np.float32(row + 0.5)
            for column in range(0, columns, 8):
                across = ramp(np.float32, 8) + (column + 0.5)
                # In 256ths of a pixel. The bound comes second, so that it also replaces NaN.
                x = convert(minimum(maximum(across * xx + (down * xy + x0 - 0.5), 0), width - 1) * 256, np.int32)
                y = convert(minimum(maximum(across * yx + (down * yy + y0 - 0.5), 0), height - 1) * 256, np.int32)
                for place in range(min(8, columns - column)):
                    right, below = lane(x, place) & 255, lane(y, place) & 255
                    corner = (lane(y, place) >> 8) * width + (lane(x, place) >> 8)
                    beside, under = min(right, 1), min(below, 1) * width
                    for plane in range(count):
                        upper = at(planes, corner) * (256 - right) + at(planes, corner + beside) * right
                        lower = at(planes, corner + under) * (256 - right) + at(planes, corner + under + beside) * right
                        value = (upper * (256 - below) + lower * below + 32768) >> 16
                        put(patches, ((index * count + plane) * rows + row) * columns + column + place, value)
                        corner += height * width
