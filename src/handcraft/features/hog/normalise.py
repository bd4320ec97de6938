"""Normalising blocks, sixteen block columns at a time, and writing them as planes or block by block."""

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    load,
    minimum,
    multiply_add,
    put,
    ramp,
    select,
    shuffler,
    splat,
    square_root,
    store,
)

NORMS = ("L1", "L1-sqrt", "L2", "L2-Hys")
L1, L1_SQRT, L2, L2_HYS, OPENCV_L2_HYS = range(5)
_EPSILON = 1e-5

_low_singles = shuffler(lambda _: (0, 8, 1, 9, 4, 12, 5, 13))
_high_singles = shuffler(lambda _: (2, 10, 3, 11, 6, 14, 7, 15))
_low_pairs = shuffler(lambda _: (0, 1, 8, 9, 4, 5, 12, 13))
_high_pairs = shuffler(lambda _: (2, 3, 10, 11, 6, 7, 14, 15))
_low_halves = shuffler(lambda _: (0, 1, 2, 3, 8, 9, 10, 11))
_high_halves = shuffler(lambda _: (4, 5, 6, 7, 12, 13, 14, 15))


@routine
def _normalise(raw: Array, start: int, offsets: Array, norm: int, clip: float, valid: int, tile: Array) -> None:
    """Sixteen blocks into `tile`, as [value][lane], short of a last factor for each lane, which follows them."""
    count, live = offsets.size, ramp(np.int32, 16) < valid
    total = splat(0, np.float32, 16)
    for index in range(count):
        value = select(live, load(raw, start + at(offsets, index), 16), 0)
        store(tile, 16 * index, value)
        total += value if norm < L2 else value * value
    if norm < L2:
        factor = 1 / (total + _EPSILON)
    elif norm == OPENCV_L2_HYS:
        factor = 1 / (square_root(total) + 0.1 * count)
    else:
        factor = 1 / square_root(total + _EPSILON**2)
    if norm == L1_SQRT:
        for index in range(count):
            store(tile, 16 * index, square_root(load(tile, 16 * index, 16)))
        factor = square_root(factor)
    elif norm >= L2_HYS:
        total = splat(0, np.float32, 16)
        for index in range(count):
            value = minimum(load(tile, 16 * index, 16) * factor, clip)
            store(tile, 16 * index, value)
            total = multiply_add(value, value, total)
        factor = 1 / (square_root(total) + 1e-3 if norm == OPENCV_L2_HYS else square_root(total + _EPSILON**2))
    store(tile, 16 * count, factor)


@inline
def _turn_four(tile: Array, start: int, factor: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four values of eight blocks. Result i holds block i's in its low half and block i + 4's in its high half."""
    a, b = load(tile, start, 8) * factor, load(tile, start + 16, 8) * factor
    c, d = load(tile, start + 32, 8) * factor, load(tile, start + 48, 8) * factor
    return transpose_four(a, b, c, d)


@inline
def transpose_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four vectors of eight lanes, as two 4×4 squares side by side."""
    a, b, c, d = _low_singles(a, b), _high_singles(a, b), _low_singles(c, d), _high_singles(c, d)
    return _low_pairs(a, c), _high_pairs(a, c), _low_pairs(b, d), _high_pairs(b, d)


@inline
def _write_two(first: Lanes, second: Lanes, out: Array, place: int, step: int, valid: int) -> None:
    if valid > 0:
        store(out, place, convert(_low_halves(first, second), out.dtype.type))
    if valid > 4:
        store(out, place + 4 * step, convert(_high_halves(first, second), out.dtype.type))


@inline
def _write_blocks(tile: Array, count: int, valid: int, out: Array, start: int, step: int) -> None:
    if count < 8:
        for block in range(valid):
            for index in range(count):
                put(out, start + block * step + index, at(tile, 16 * index + block) * at(tile, 16 * count + block))
        return
    for block in range(0, valid, 8):
        factor = load(tile, 16 * count + block, 8)
        for wanted in range(0, count, 8):
            index = min(wanted, count - 8)
            a0, a1, a2, a3 = _turn_four(tile, 16 * index + block, factor)
            b0, b1, b2, b3 = _turn_four(tile, 16 * index + 64 + block, factor)
            place = start + block * step + index
            _write_two(a0, b0, out, place, step, valid - block)
            _write_two(a1, b1, out, place + step, step, valid - block - 1)
            _write_two(a2, b2, out, place + 2 * step, step, valid - block - 2)
            _write_two(a3, b3, out, place + 3 * step, step, valid - block - 3)


@kernel
def normalise_blocks(
    raw: Array,
    offsets: Array,
    grid: tuple[int, int, int, int],
    norm: int,
    clip: float,
    tile: Array,
    out: Array,
    steps: tuple[int, int, int],
) -> None:
    """Normalise the block rows `first` to `stop`, where `grid` is (first, stop, columns, floats per row of `raw`).

    Value v of a block lies `offsets[v]` past its lane in `raw`, which starts at row `first`. `steps` are the strides
    of block rows, block columns and values in `out`. Where columns are adjacent, whole vectors are written: planes.
    """
    first, stop, columns, row_size = grid
    row_step, column_step, value_step = steps
    count = offsets.size
    for row in range(first, stop):
        for column in range(0, columns, 16):
            valid, start = min(16, columns - column), row * row_step + column * column_step
            _normalise(raw, (row - first) * row_size + column, offsets, norm, clip, valid, tile)
            if value_step == 1:
                _write_blocks(tile, count, valid, out, start, column_step)
            else:
                factor = load(tile, 16 * count, 16)
                for index in range(count):
                    store(out, start + index * value_step, convert(load(tile, 16 * index, 16) * factor, out.dtype.type))
