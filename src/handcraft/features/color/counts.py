"""Counting the colours of a rectangle of pixels."""

import numpy as np

from handcraft.image.hsv import LANES, hsv_lanes, load_colours
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import at, convert, floor, multiply_add, put, ramp, store

RUN = 256  # pixels whose places are found before any is counted
BIAS = 1 / 1024  # lifts a level that lies exactly on a bin's edge clear of float32's rounding


@routine
def _find_places(pixels: Array, first: int, count: int, hsv: bool, scales: Array, copies: int, places: Array) -> None:
    """`scales` holds each channel's bins per level, then each channel's stride in the counts."""
    copy = convert(ramp(np.int32, LANES) & (copies - 1), np.float32)
    scale_0, scale_1, scale_2 = at(scales, 0), at(scales, 1), at(scales, 2)
    stride_0, stride_1, stride_2 = at(scales, 3), at(scales, 4), at(scales, 5)
    for index in range(0, count, LANES):
        a, b, c = load_colours(pixels, first + index)
        if hsv:
            a, b, c = hsv_lanes(a, b, c)
        place = multiply_add(floor(multiply_add(a, scale_0, BIAS)), stride_0, copy)
        place = multiply_add(floor(multiply_add(b, scale_1, BIAS)), stride_1, place)
        place = multiply_add(floor(multiply_add(c, scale_2, BIAS)), stride_2, place)
        store(places, index, convert(place, np.int32))


@routine
def _look_up_places(pixels: Array, first: int, count: int, tables: Array, copies: int, places: Array) -> None:
    for index in range(count):
        start = 3 * (first + index)
        place = at(tables, at(pixels, start)) + at(tables, 256 + at(pixels, start + 1))
        put(places, index, place + at(tables, 512 + at(pixels, start + 2)) + (index & (copies - 1)))


@inline
def _add(counts: Array, places: Array, index: int, amount: int) -> None:
    place = at(places, index)
    put(counts, place, at(counts, place) + amount)


@kernel
def count_colours(
    pixels: Array,
    mask: Array,
    hsv: bool,
    scales: Array,
    tables: Array,
    copies: int,
    places: Array,
    counts: Array,
) -> None:
    """Add the pixels whose `mask` is set, or all if it is empty, to `counts`, which has a row for each grid column.

    Each bin has `copies` counters, used in turn, so that a run of one colour does not wait on itself. Bins come from
    `scales`, after conversion to HSV if asked, or where that is empty from `tables`, (3, 256).
    """
    for strip in range(len(counts) * len(pixels)):
        column, y = divmod(strip, len(pixels))
        left, right = pixels.shape[1] * column // len(counts), pixels.shape[1] * (column + 1) // len(counts)
        own = counts[column]
        for x in range(left, right, RUN):
            first, count = y * pixels.shape[1] + x, min(RUN, right - x)
            if scales.size:
                _find_places(pixels, first, count, hsv, scales, copies, places)
            else:
                _look_up_places(pixels, first, count, tables, copies, places)
            if mask.size:
                for index in range(count):
                    _add(own, places, index, at(mask, first + index) != 0)
                continue
            for index in range(0, count - 3, 4):
                _add(own, places, index, 1)
                _add(own, places, index + 1, 1)
                _add(own, places, index + 2, 1)
                _add(own, places, index + 3, 1)
            for index in range(count & -4, count):
                _add(own, places, index, 1)


@kernel
def write_shares(counts: Array, shares: Array) -> None:
    """Each row's bins, with their one or four copies added up, over the row's total."""
    for row in range(len(counts)):
        own, out, summed = counts[row], shares[row], 0
        for index in range(len(own)):
            summed += own[index]
        whole = max(summed, 1)
        if len(own) == len(out):
            for index in range(len(out)):
                out[index] = own[index] / whole
        else:
            for index in range(len(out)):
                out[index] = (
                    at(own, 4 * index) + at(own, 4 * index + 1) + at(own, 4 * index + 2) + at(own, 4 * index + 3)
                ) / whole
