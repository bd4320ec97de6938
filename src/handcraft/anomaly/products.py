"""Integer products of many short rows with a table: a layer of weights, or a search for the nearest row."""

import numpy as np

from handcraft.kernels.buffers import Array, aligned, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import (
    Lanes,
    at,
    bits,
    convert,
    lane,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_pairs,
    part,
    put,
    reinterpret,
    select,
    splat,
    store,
    total,
)

SHIFT = 10  # a layer's weights are in 1024ths
_FAR = -(1 << 30)  # the nearness of padding


def _panels(table: Array) -> Array:
    """[sixteen rows][pair of columns][row][2], so that one instruction takes a pair of columns of sixteen rows."""
    padded = np.zeros((round_up(len(table), 32), table.shape[1]), np.int16)
    padded[: len(table)] = table
    panels = aligned((len(padded) // 16, table.shape[1] // 2, 16, 2), np.int16)
    panels[:] = padded.reshape(len(panels), 16, -1, 2).swapaxes(1, 2)
    return frozen(panels)


class Layer:
    """`(rows @ weights.T + bias) >> SHIFT`, clipped, from bytes to int16. Rows have an even length."""

    def __init__(self, weights: Array, bias: Array, low: int, high: int) -> None:
        self._panels, self._range, self._outputs = _panels(weights), (low, high), len(weights)
        self._bias = frozen(np.pad(bias, (0, -len(bias) % 32)), np.int32)

    def __call__(self, rows: Array) -> Array:
        result = np.empty((len(rows), len(self._bias)), np.int16)
        wide = scratch("four rows", (4, rows.shape[1]), np.int16)
        _apply(frozen(rows, np.uint8), self._panels, self._bias, self._range, wide, result)
        return result[:, : self._outputs]


class Nearest:
    """Exact search among rows whose length is a multiple of 16, and whose norms are under 2**14.

    The table is sorted by its widest column, the key. A search spreads out from the row's own key, and ends where the
    gap in that column alone exceeds the best distance. Where position matters, that leaves most of the table out.
    """

    def __init__(self, table: Array) -> None:
        self._key = int(np.square(table - table.mean(axis=0)).sum(axis=0).argmax())
        self._order = np.argsort(table[:, self._key], kind="stable")
        table = table[self._order]
        self._panels = _panels(table)
        padding = 0, -len(table) % 32
        start = np.pad(-(np.square(table, dtype=np.int32).sum(axis=1) >> 1), padding, constant_values=_FAR)
        self._start, self._keys = (
            frozen(start, np.int32),
            frozen(np.pad(table[:, self._key], padding, "edge"), np.int32),
        )

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """For each row, the nearest one's number and the squared distance, give or take 1."""
        found = np.empty((2, len(rows)), np.int32)
        _search(frozen(rows, np.int16), self._panels, self._start, self._keys, self._key, found)
        return self._order[found[0]], found[1]


@inline
def _pair(rows: Array, index: int) -> Lanes:
    return reinterpret(splat(lane(reinterpret(load(rows, index, 2), np.int32), 0), np.int32, 16), np.int16)


@inline
def _block(rows: Array, starts: tuple[int, int, int, int], panels: Array, first: int, bias: Array) -> tuple[Lanes, ...]:
    """Four rows times the 32 rows of the table from `first` on."""
    length = rows.shape[1]
    a = b = c = d = load(bias, first, 16)
    e = f = g = h = load(bias, first + 16, 16)
    for k in range(0, length, 2):
        left, right = load(panels, first * length + 16 * k, 32), load(panels, (first + 16) * length + 16 * k, 32)
        pair = _pair(rows, starts[0] + k)
        a, e = a + multiply_pairs(left, pair), e + multiply_pairs(right, pair)
        pair = _pair(rows, starts[1] + k)
        b, f = b + multiply_pairs(left, pair), f + multiply_pairs(right, pair)
        pair = _pair(rows, starts[2] + k)
        c, g = c + multiply_pairs(left, pair), g + multiply_pairs(right, pair)
        pair = _pair(rows, starts[3] + k)
        d, h = d + multiply_pairs(left, pair), h + multiply_pairs(right, pair)
    return a, e, b, f, c, g, d, h


@inline
def _write(left: Lanes, right: Lanes, limits: tuple[int, int], result: Array, row: int, first: int) -> None:
    if row < len(result):
        target = row * result.shape[1] + first
        store(result, target, convert(minimum(maximum(left >> SHIFT, limits[0]), limits[1]), np.int16))
        store(result, target + 16, convert(minimum(maximum(right >> SHIFT, limits[0]), limits[1]), np.int16))


@kernel
def _apply(rows: Array, panels: Array, bias: Array, limits: tuple[int, int], wide: Array, result: Array) -> None:
    count, length = rows.shape
    for row in range(0, count, 4):
        size = min(4, count - row) * length
        for k in range(0, size - 15, 16):
            store(wide, k, convert(load(rows, row * length + k, 16), np.int16))
        for k in range(size & -16, size):
            put(wide, k, at(rows, row * length + k))
        for first in range(0, len(bias), 32):
            a, e, b, f, c, g, d, h = _block(wide, (0, length, 2 * length, 3 * length), panels, first, bias)
            _write(a, e, limits, result, row, first)
            _write(b, f, limits, result, row + 1, first)
            _write(c, g, limits, result, row + 2, first)
            _write(d, h, limits, result, row + 3, first)


@inline
def _better(best: tuple[Lanes, Lanes], left: Lanes, right: Lanes, first: int) -> tuple[Lanes, Lanes]:
    both = maximum(left, right)
    return maximum(best[0], both), select(
        both > best[0], select(right > left, splat(first + 16, np.int32, 16), first), best[1]
    )


@inline
def _norm(rows: Array, start: int) -> int:
    sums = splat(0, np.int32, 8)
    for k in range(start, start + rows.shape[1], 16):
        sums += multiply_pairs(load(rows, k, 16), load(rows, k, 16))
    return int(total(sums))


@inline
def _settled(best: tuple[Lanes, Lanes], norm: int, gap: int) -> bool:
    return gap > 0 and bits(best[0] > (norm - gap * gap) >> 1) != 0


@inline
def _report(row: int, norm: int, best: tuple[Lanes, Lanes], found: Array) -> None:
    eight = maximum(part(best[0], 0, 8, 1), part(best[0], 8, 8, 1))
    four = maximum(part(eight, 0, 4, 1), part(eight, 4, 4, 1))
    top = max(max(lane(four, 0), lane(four, 1)), max(lane(four, 2), lane(four, 3)))
    place = lowest_bit(bits(best[0] == top))
    put(found, row, lane(best[1], place) + place)
    put(found, found.shape[1] + row, min(max(norm - 2 * top, 0), -_FAR))


@kernel
def _search(rows: Array, panels: Array, start: Array, keys: Array, key: int, found: Array) -> None:
    count, length = rows.shape
    for row in range(0, count, 4):
        second, third, fourth = min(row + 1, count - 1), min(row + 2, count - 1), min(row + 3, count - 1)
        p, q, r, s = row * length, second * length, third * length, fourth * length
        norms = _norm(rows, p), _norm(rows, q), _norm(rows, r), _norm(rows, s)
        own = at(rows, p + key), at(rows, q + key), at(rows, r + key), at(rows, s + key)
        one = two = three = four = splat(_FAR, np.int32, 16), splat(0, np.int32, 16)
        middle = 0
        while middle + 32 < len(keys) and at(keys, middle + 32) < own[1]:
            middle += 32
        for sign in (1, -1):
            first = middle if sign > 0 else middle - 32
            while 0 <= first < len(keys):
                edge = at(keys, first if sign > 0 else first + 31)
                if (
                    _settled(one, norms[0], sign * (edge - own[0]))
                    and _settled(two, norms[1], sign * (edge - own[1]))
                    and _settled(three, norms[2], sign * (edge - own[2]))
                    and _settled(four, norms[3], sign * (edge - own[3]))
                ):
                    break
                a, e, b, f, c, g, d, h = _block(rows, (p, q, r, s), panels, first, start)
                one, two = _better(one, a, e, first), _better(two, b, f, first)
                three, four = _better(three, c, g, first), _better(four, d, h, first)
                first += 32 * sign
        _report(row, norms[0], one, found)
        _report(second, norms[1], two, found)
        _report(third, norms[2], three, found)
        _report(fourth, norms[3], four, found)
