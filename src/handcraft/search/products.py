"""Vectors as signed bytes, and their dot products, which are exact and so the same on every machine."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, convert, load, multiply_pairs, prefetch, splat, total
from handcraft.kernels.threads import chunks, parallel_map

LANES = 16  # the length of a vector is a multiple of this
_AHEAD = 1024  # bytes
_SHARE = 1 << 22  # products in one thread's share of the work


def to_bytes(vectors: Array) -> Array:
    """Each vector along the last axis, scaled to fill int8. Only its direction is kept."""
    largest = np.maximum(abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    return np.rint(vectors * (127 / largest)).astype(np.int8)


def inverse_lengths(rows: Array) -> Array:
    squares = np.empty(len(rows), np.float32)
    _square(frozen(rows), squares)
    return 1 / np.sqrt(np.maximum(squares, 1))


def dot_products(left: Array, right: Array) -> Array:
    """Of each row of `left` with each row of `right`, which may be many."""
    wide, right, products = frozen(left, np.int16), frozen(right), np.empty((len(left), len(right)), np.float32)
    shares = chunks(len(right), max(_SHARE // wide.size, 16))
    parallel_map(lambda share: _multiply(wide, right, share.start, share.stop, products), shares)
    return products


@inline
def _widened(rows: Array, row: int, start: int) -> Lanes:
    return convert(load(rows, row * rows.shape[1] + start, LANES), np.int16)


@kernel
def _square(rows: Array, squares: Array) -> None:
    for row in range(len(rows)):
        sums = splat(0, np.int32, 8)
        for start in range(0, rows.shape[1], LANES):
            values = _widened(rows, row, start)
            sums += multiply_pairs(values, values)
        squares[row] = total(sums)


@kernel
def _multiply(left: Array, right: Array, first: int, stop: int, products: Array) -> None:
    length, quarter = left.shape[1], (stop - first + 3) // 4
    # Four rows share each load from `left`; the last may repeat. Far apart, they are four streams that memory foresees.
    for a in range(first, first + quarter):
        b, c, d = min(a + quarter, stop - 1), min(a + 2 * quarter, stop - 1), min(a + 3 * quarter, stop - 1)
        for start in range(_AHEAD, _AHEAD + length, 64):
            for row in (a, b, c, d):
                prefetch(right, row * length + start)
        for row in range(len(left)):
            sum_a = sum_b = sum_c = sum_d = splat(0, np.int32, 8)
            for start in range(0, length, LANES):
                values = load(left, row * length + start, LANES)
                sum_a += multiply_pairs(values, _widened(right, a, start))
                sum_b += multiply_pairs(values, _widened(right, b, start))
                sum_c += multiply_pairs(values, _widened(right, c, start))
                sum_d += multiply_pairs(values, _widened(right, d, start))
            products[row, a], products[row, b] = total(sum_a), total(sum_b)
            products[row, c], products[row, d] = total(sum_c), total(sum_d)
