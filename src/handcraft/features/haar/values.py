"""Values of Haar-like shapes, with one vector lane for each image: a corner of eight tables is a single load."""

import numpy as np

from handcraft.features.haar.shapes import GRIDS
from handcraft.kernels.buffers import Array, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, at, lane, load, put, splat, store
from handcraft.kernels.threads import chunks, parallel_map

_LANES = 8
_VALUES_PER_CALL = 250_000


def haar_values(crops: Array, shapes: Array) -> Array:
    """An int32 (images, shapes) matrix. `crops` is frozen uint8 (images, h, w), and the shapes must fit in it."""
    count, height, width = crops.shape
    values = np.empty((count, len(shapes)), np.int32)

    def fill(rows: slice) -> None:
        _evaluate(crops[rows], shapes, scratch("haar tables", (height + 1, width + 1, _LANES), np.int32), values[rows])

    parallel_map(fill, chunks(count, _LANES * (1 + _VALUES_PER_CALL // (_LANES * (len(shapes) + height * width)))))
    return values


@routine
def _integrate(crops: Array, first: int, count: int, tables: Array) -> None:
    _, height, width = crops.shape
    stride, zeros = (width + 1) * _LANES, splat(0, np.int32, _LANES)
    for place in range(0, stride, _LANES):
        store(tables, place, zeros)
    for y in range(height):
        row = (y + 1) * stride
        for image in range(count):
            for x in range(width):
                put(tables, row + (x + 1) * _LANES + image, at(crops, ((first + image) * height + y) * width + x))
    for y in range(height):
        row, running = (y + 1) * stride, zeros
        store(tables, row, zeros)
        for place in range(row + _LANES, row + stride, _LANES):
            running += load(tables, place, _LANES)
            store(tables, place, running + load(tables, place - stride, _LANES))


@inline
def _strip(tables: Array, place: int, along: int, across: int, cells: int) -> Lanes:
    """The second of two or three cells in a line, less the others."""
    first = load(tables, place + across, _LANES) - load(tables, place, _LANES)
    second = load(tables, place + along + across, _LANES) - load(tables, place + along, _LANES)
    third = load(tables, place + 2 * along + across, _LANES) - load(tables, place + 2 * along, _LANES)
    value = first - second - second + third
    if cells == 3:
        value += third - load(tables, place + 3 * along + across, _LANES) + load(tables, place + 3 * along, _LANES)
    return value


@kernel
def _evaluate(crops: Array, shapes: Array, tables: Array, values: Array) -> None:
    stride, length = tables.shape[1] * _LANES, len(shapes)
    for first in range(0, len(crops), _LANES):
        count = min(_LANES, len(crops) - first)
        _integrate(crops, first, count, tables)
        for index in range(length):
            kind = at(shapes, 5 * index)
            columns, rows = at(GRIDS, 2 * kind), at(GRIDS, 2 * kind + 1)
            place = at(shapes, 5 * index + 1) * _LANES + at(shapes, 5 * index + 2) * stride
            right, down = at(shapes, 5 * index + 3) * _LANES, at(shapes, 5 * index + 4) * stride
            if columns == 1:
                value = _strip(tables, place, down, right, rows)
            else:
                value = _strip(tables, place, right, down, columns)
                if rows == 2:
                    value -= _strip(tables, place + down, right, down, columns)
            for image in range(_LANES):  # a constant count unrolls, which makes each lane number a constant
                if image < count:
                    put(values, (first + image) * length + index, lane(value, image))
