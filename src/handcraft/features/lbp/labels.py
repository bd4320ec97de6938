"""From raw binary patterns to each method's labels, and their counts. Bit arithmetic replaces tables of 2**P."""

from typing import Any

import numpy as np

from handcraft.features.lbp.bytes import BLOCK
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, at, convert, count_ones, load, minimum, put, select, store

METHODS = ("default", "ror", "uniform", "nri_uniform", "var")
DEFAULT, ROR, UNIFORM, NRI_UNIFORM, VAR = range(5)
VARIANCE_BINS = 16
_plain: Any = np.int64  # Numba would compile a callee again for each constant passed as it is


def label_count(points: int, method: int) -> int:
    """One more than the largest label."""
    return (2**points, 2**points, points + 2, points * (points - 1) + 3, VARIANCE_BINS)[method]


@inline
def _turned(code: Lanes, points: int) -> Lanes:
    return ((code + code) | (code >> (points - 1))) & ((1 << points) - 1)


@inline
def _labels(code: Lanes, points: int, method: int) -> Lanes:
    if method == DEFAULT:
        return code
    if method == ROR:
        smallest = code
        for _ in range(points - 1):
            code = _turned(code, points)
            smallest = minimum(smallest, code)
        return smallest
    ones = count_ones(code)
    starts = code & ~_turned(code, points)  # the first bit of each run of ones
    if method == UNIFORM:
        return select((starts & (starts - 1)) == 0, ones, points + 1)
    label = (ones - 1) * points + 1 + select(starts == 1, 0, points - count_ones(starts - 1))
    label = select(starts == 0, minimum(ones, 1) * (points * (points - 1) + 1), label)
    return select((starts & (starts - 1)) == 0, label, points * (points - 1) + 2)


@kernel
def write_labels(codes: Array, source: int, count: int, points: int, method: int, labels: Array, target: int) -> None:
    """Label `count` codes. Only if they are fewer than a block is anything written past them."""
    last = max(count - BLOCK, 0)
    if points <= 8:
        for block in range(0, count, BLOCK):
            start = min(block, last)
            small = _labels(convert(load(codes, source + start, BLOCK), np.uint8), points, method)
            store(labels, target + start, convert(small, labels.dtype.type))
    else:
        for block in range(0, count, 16):
            start = min(block, max(count - 16, 0))
            large = _labels(load(codes, source + start, 16), points, method)
            store(labels, target + start, convert(large, labels.dtype.type))


@routine
def _count_run(labels: Array, start: int, stop: int, counts: Array, first_bin: int) -> None:
    for index in range(start, stop):
        place = first_bin + np.int64(at(labels, index))
        put(counts, place, at(counts, place) + 1)


@routine
def _count_completed_run(labels: Array, start: int, stop: int, counts: Array, first_bin: int, bins: int) -> None:
    length = labels.shape[1]
    for index in range(start, stop):
        sign = first_bin + np.int64(at(labels, index))
        size = first_bin + bins + np.int64(at(labels, length + index))
        joint = first_bin + 2 * bins + np.int64(at(labels, 2 * length + index))
        put(counts, sign, at(counts, sign) + 1)
        put(counts, size, at(counts, size) + 1)
        put(counts, joint, at(counts, joint) + 1)


@kernel
def count_labels(
    codes: Array, band: tuple[int, int, int, int], points: int, method: int, bins: int, labels: Array, counts: Array
) -> None:
    """Add a band's codes to `counts` (grid rows, grid columns, values), with magnitudes if there is room for them.

    `band` is its first and past-the-last row, then the width and height of the region that the grid divides.
    """
    top, bottom, width, height = band
    rows, columns, values = counts.shape
    count, length = (bottom - top) * width, labels.shape[1]
    zero, uniform = _plain(0), _plain(UNIFORM)
    if values > bins:
        write_labels(codes, zero, count, points, uniform, labels, zero)
        write_labels(codes, codes.shape[1], count, points, uniform, labels, length)
        for start in range(0, count, 16):
            joint = load(labels, start, 16) * (points + 2) + load(labels, length + start, 16)
            store(labels, 2 * length + start, joint)
        write_labels(codes, codes.shape[1], count, points, method, labels, length)
    write_labels(codes, zero, count, points, method, labels, zero)
    for row in range(rows):
        first, last = max(row * height // rows, top) - top, min((row + 1) * height // rows, bottom) - top
        step = max(last - first, 1) if columns == 1 else 1  # whole rows follow each other, and make one run
        for column in range(columns):
            left, right = column * width // columns, (column + 1) * width // columns
            first_bin = (row * columns + column) * values
            for y in range(first, last, step):
                start, stop = y * width + left, (y + step - 1) * width + right
                if values > bins:
                    _count_completed_run(labels, start, stop, counts, first_bin, bins)
                else:
                    _count_run(labels, start, stop, counts, first_bin)
