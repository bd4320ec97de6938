"""Comparing histograms: one pair, one against many, or all pairs.

Each function takes vectors, or matrices with a histogram in each row. Two vectors give a float; otherwise the result
is float32, with an axis for the rows of each matrix. Without `second`, `first` is compared with itself.
"""

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, load, maximum, minimum, multiply_add, splat, total
from handcraft.kernels.threads import chunks, parallel_map

_SMALLER, _CHI_SQUARED, _SQUARED = range(3)
_LANES = 16
_LARGEST = 1e15  # squares must fit float32
_TILE_FLOATS = 1 << 16  # of the second matrix, which then stay in the cache
_RUN = 2048  # terms added in float32 before they move to float64


def intersection(first: ArrayLike, second: ArrayLike | None = None) -> Array | float:
    """The similarity `sum(min(a, b))`: 1 for equal histograms that sum to 1, and 0 for disjoint ones.

    Args:
        first: a histogram (bins,), or several (n, bins).
        second: likewise, (bins,) or (m, bins). By default `first` itself.

    Returns:
        A number, or (n,), (m,) or (n, m).

    Example:
        >>> hc.intersection([0.5, 0.5], [[1, 0], [0.5, 0.5]])  # 0.5 and 1
    """
    return _compare(first, second, _SMALLER)


def chi_squared(first: ArrayLike, second: ArrayLike | None = None) -> Array | float:
    """The distance `sum((a - b)² / (a + b)) / 2` over the bins in use: 0 to 1 for histograms that sum to 1.

    Args:
        first: a histogram (bins,), or several (n, bins).
        second: likewise, (bins,) or (m, bins). By default `first` itself.

    Returns:
        A number, or (n,), (m,) or (n, m).

    Example:
        >>> hc.chi_squared(np.eye(3)).shape  # all pairs: (3, 3)
    """
    return _compare(first, second, _CHI_SQUARED) / 2


def bhattacharyya(first: ArrayLike, second: ArrayLike | None = None) -> Array | float:
    """OpenCV's distance `sqrt(1 - sum(sqrt(a b)))`, after scaling each histogram to sum to 1. It runs from 0 to 1.

    It is computed from the differences of the roots, so it stays accurate near 0. An empty histogram is at 1 from all.

    Args:
        first: a histogram (bins,), or several (n, bins).
        second: likewise, (bins,) or (m, bins). By default `first` itself.

    Returns:
        A number, or (n,), (m,) or (n, m).

    Example:
        >>> hc.bhattacharyya([1, 0], [0, 1])  # 1.0
    """
    return np.sqrt(np.minimum(_compare(first, second, _SQUARED) / 2, 1))


def _compare(first: ArrayLike, second: ArrayLike | None, term: int) -> Array | float:
    a = _histograms("first", first)
    b = a if second is None else _histograms("second", second)
    if a.shape[-1] != b.shape[-1]:
        raise HandcraftError(f"the histograms differ in length: {a.shape[-1]} and {b.shape[-1]}")
    left = _rows(a, term)
    right = left if b is a else _rows(b, term)
    sums = np.empty((len(left), len(right)), np.float32)
    rows, columns = chunks(len(left), 64), chunks(len(right), round_up(_TILE_FLOATS // left.shape[1] + 1, 4))
    tiles = [(row.start, row.stop, column.start, column.stop) for row in rows for column in columns]
    parallel_map(lambda tile: _sum_terms(left, right, tile, term, sums), tiles)
    if term == _SQUARED:
        sums[~left.any(axis=1)] = sums[:, ~right.any(axis=1)] = 2
    return float(sums[0, 0]) if a.ndim == b.ndim == 1 else sums.reshape(a.shape[:-1] + b.shape[:-1])


def _histograms(name: str, values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise HandcraftError(f"{name} holds histograms of different lengths") from None
    if array.dtype.kind not in "buif" or array.ndim not in (1, 2) or not array.shape[-1]:
        raise HandcraftError(f"{name} must be a vector or a matrix of numbers, not {array.dtype} shaped {array.shape}")
    if not (array.min(initial=0) >= 0 and float(array.max(initial=0)) <= _LARGEST):
        raise HandcraftError(f"{name} holds negative, NaN or enormous values, so it is not a histogram")
    return array


def _rows(histograms: Array, term: int) -> Array:
    rows = np.atleast_2d(histograms).astype(np.float32, copy=False)
    if term == _SQUARED:
        rows = np.sqrt(rows / np.maximum(rows.sum(axis=1, keepdims=True), np.float32(1e-37)))
    if rows.shape[1] % _LANES:
        padded = np.zeros((len(rows), round_up(rows.shape[1], _LANES)), np.float32)
        padded[:, : rows.shape[1]] = rows
        rows = padded
    return frozen(rows)


@inline
def _add_term(a: Lanes, b: Lanes, term: int, sums: Lanes) -> Lanes:
    if term == _SMALLER:
        return sums + minimum(a, b)
    gap = a - b
    return multiply_add(gap, gap / maximum(a + b, 1e-37) if term == _CHI_SQUARED else gap, sums)


@inline
def _sum_tile(left: Array, right: Array, tile: tuple[int, int, int, int], term: int, sums: Array) -> None:
    top, bottom, first, stop = tile
    length = left.shape[1]
    for row in range(top, bottom):
        for c0 in range(first, stop, 4):  # four at once share each load from `left`; the last may repeat
            c1, c2, c3 = min(c0 + 1, stop - 1), min(c0 + 2, stop - 1), min(c0 + 3, stop - 1)
            t0 = t1 = t2 = t3 = 0.0
            for start in range(0, length, _RUN):
                s0 = s1 = s2 = s3 = splat(0, np.float32, _LANES)
                for index in range(start, min(start + _RUN, length), _LANES):
                    a = load(left, row * length + index, _LANES)
                    s0 = _add_term(a, load(right, c0 * length + index, _LANES), term, s0)
                    s1 = _add_term(a, load(right, c1 * length + index, _LANES), term, s1)
                    s2 = _add_term(a, load(right, c2 * length + index, _LANES), term, s2)
                    s3 = _add_term(a, load(right, c3 * length + index, _LANES), term, s3)
                t0, t1, t2, t3 = t0 + total(s0), t1 + total(s1), t2 + total(s2), t3 + total(s3)
            sums[row, c0], sums[row, c1], sums[row, c2], sums[row, c3] = t0, t1, t2, t3


@kernel
def _sum_terms(left: Array, right: Array, tile: tuple[int, int, int, int], term: int, sums: Array) -> None:
    if term == _SMALLER:  # a constant term gives each its own loop
        _sum_tile(left, right, tile, _SMALLER, sums)
    elif term == _CHI_SQUARED:
        _sum_tile(left, right, tile, _CHI_SQUARED, sums)
    else:
        _sum_tile(left, right, tile, _SQUARED, sums)
