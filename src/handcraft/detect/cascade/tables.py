"""Integral tables modulo 65,536, a row at a time, and packing scattered windows side by side.

Only differences are ever read, so a table may start from any first row. A tilted table also tolerates any second
row and any first column: what those add is constant along a diagonal, and cancels in every tilted rectangle.
"""

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.values import LANES
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, routine
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    join,
    lane,
    load,
    multiply_pairs,
    part,
    reinterpret,
    running_total,
    shuffler,
    splat,
    store,
)

_DOUBLE, _HALF = 2 * LANES, LANES // 2


@inline
def _every(pixels: Array, index: int, step: int) -> Lanes:
    if step == 2:
        return reinterpret(load(pixels, index, _DOUBLE), np.int16) & 255
    return convert(load(pixels, index, LANES), np.int16)


@inline
def integrate_row(pixels: Array, source: int, columns: int, table: Array, row: int, layout: Layout) -> None:
    """Fill the plain table's row at `row` from the one above, and the pixel row at `source`."""
    step, plane, tables = layout
    above = row - step * plane * tables
    carry = splat(0, np.int16, LANES)
    for x in range(0, columns // step + 1, LANES):
        first = added = _every(pixels, source + x * step, step)
        if step == 2:
            added = first + _every(pixels, source + 2 * x + 1, 2)
        running = running_total(added)
        before = running - added + carry
        store(table, row + x, load(table, above + x, LANES) + before)
        if step == 2:
            store(table, row + plane + x, load(table, above + plane + x, LANES) + before + first)
        carry += lane(running, LANES - 1)


@routine
def integrate_tilted_row(
    pixels: Array, source: int, pitch: int, columns: int, table: Array, row: int, layout: Layout
) -> None:
    """Likewise for the tilted table, from the two rows above."""
    step, plane, tables = layout
    stride = step * plane * tables
    row += step * plane
    for phase in range(step):
        left = row - stride + (phase - 1) % step * plane + (phase - 1) // step
        right = row - stride + (phase + 1) % step * plane + (phase + 1) // step
        for x in range(0, columns // step + 1, LANES):
            pixel, here = source + x * step + phase - 1, row + phase * plane + x
            sides = load(table, left + x, LANES) + load(table, right + x, LANES) - load(table, here - 2 * stride, LANES)
            store(table, here, sides + _every(pixels, pixel, step) + _every(pixels, pixel - pitch, step))


@inline
def squares_grain(inner_width: int, step: int) -> int:
    """The columns to one sum of squares: two, if every window's inside consists of whole pairs."""
    return 2 if step == 2 and inner_width % 2 == 0 else 1


@inline
def slide_squares(pixels: Array, entering: int, leaving: int, columns: int, squares: Array, grain: int) -> None:
    """Move the sums of squares down a row. They start at the second column, inside the first window's rim."""
    for x in range(0, columns, LANES):
        new = convert(load(pixels, entering + x + 1, LANES), np.int16)
        old = convert(load(pixels, leaving + x + 1, LANES), np.int16)
        if grain == 2:
            store(squares, x >> 1, load(squares, x >> 1, _HALF) + multiply_pairs(new + old, new - old))
        else:
            more, less = (
                convert(reinterpret(new * new, np.uint16), np.int32),
                convert(reinterpret(old * old, np.uint16), np.int32),
            )
            store(squares, x, load(squares, x, LANES) + more - less)


@inline
def accumulate_squares(squares: Array, count: int, running: Array, start: int) -> None:
    """For each of the sums, the total of those before it."""
    carry = splat(0, np.int32, LANES)
    for x in range(0, count, LANES):
        own = load(squares, x, LANES)
        sums = running_total(own)
        store(running, start + x, sums - own + carry)
        carry += lane(sums, LANES - 1)


@inline
def window_squares(running: Array, start: int, window: int, inner_width: int, step: int) -> Lanes:
    """The sums of squares inside the rims of a row's group of windows from number `window` on."""
    if squares_grain(inner_width, step) < step:
        x = start + 2 * window
        return part(load(running, x + inner_width, _DOUBLE) - load(running, x, _DOUBLE), 0, LANES, 2)
    return load(running, start + window + (inner_width >> step - 1), LANES) - load(running, start + window, LANES)


def _unpacking(size: int, start: int) -> list[int]:
    """Runs of `size` lanes taken from two vectors in turn, within each 128 bits, as one instruction does."""
    runs = [(half + run, other) for half in (start, start + 8) for run in range(0, 4, size) for other in (0, 16)]
    return [first + other + index for first, other in runs for index in range(size)]


_low_1, _high_1, _low_2, _high_2, _low_4, _high_4 = (
    shuffler(lambda _, size=size, start=start: _unpacking(size, start))  # type: ignore[misc]
    for size in (1, 2, 4)
    for start in (0, 4)
)


@inline
def _two_windows(table: Array, starts: Array, index: int, cell: int) -> Lanes:
    return join(load(table, at(starts, index) + cell, 8), load(table, at(starts, index + 8) + cell, 8))


@inline
def _transpose_four(table: Array, starts: Array, index: int, cell: int) -> tuple[Lanes, ...]:
    a, b = _two_windows(table, starts, index, cell), _two_windows(table, starts, index + 1, cell)
    c, d = _two_windows(table, starts, index + 2, cell), _two_windows(table, starts, index + 3, cell)
    low_ab, high_ab, low_cd, high_cd = _low_1(a, b), _high_1(a, b), _low_1(c, d), _high_1(c, d)
    return _low_2(low_ab, low_cd), _high_2(low_ab, low_cd), _low_2(high_ab, high_cd), _high_2(high_ab, high_cd)


@inline
def _store_two(pack: Array, place: int, first: Lanes, second: Lanes) -> None:
    store(pack, place, _low_4(first, second))
    store(pack, place + LANES, _high_4(first, second))


@routine
def pack_windows(
    table: Array, starts: Array, index: int, plane: int, pack: Array, place: int, shape: tuple[int, int]
) -> None:
    """Copy the tables of the group of windows at `starts[index:]` to `pack[place:]`, in the order [cell][window].

    `shape` is a window's number of plane rows, and their length in the pack: a multiple of 8.
    """
    for row in range(shape[0]):
        for cell in range(row * plane, row * plane + shape[1], 8):
            for half in range(0, LANES, 16):
                first = _transpose_four(table, starts, index + half, cell)
                second = _transpose_four(table, starts, index + half + 4, cell)
                _store_two(pack, place + half, first[0], second[0])
                _store_two(pack, place + half + 2 * LANES, first[1], second[1])
                _store_two(pack, place + half + 4 * LANES, first[2], second[2])
                _store_two(pack, place + half + 6 * LANES, first[3], second[3])
            place += 8 * LANES
