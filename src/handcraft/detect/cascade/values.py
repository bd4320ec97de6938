"""Feature values of a group of windows at once: 16, or 32 with AVX-512. Scanning and training both compute them here.

`base` is where the windows' top-left corners lie in `table`, side by side. A feature's offsets lead from there; callers
fetch them once, so that they stay in registers over many windows.

Lanes of 16 bits are in the windows' order. In a group of 16, lanes of 32 bits have their second and third quarters
swapped, because that is what AVX2's quickest widening gives.
"""

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline
from handcraft.kernels.internals import processor_has
from handcraft.kernels.lanes import (
    Lanes,
    at,
    bits,
    convert,
    load,
    look_up,
    ramp,
    reinterpret,
    select,
    shuffler,
    splat,
    square_root,
)

LANES = 32 if processor_has("avx512bw") else 16
_BYTES = 2 * LANES
Four = tuple[int, int, int, int]
WIDENING = 65536  # narrow Haar values come out this many times too large, and gains make up for it
_HALVES = (-32768,) * 3
_QUARTERS = [*range(4), *range(8, 12), *range(4, 8), *range(12, 16)] if LANES == 16 else [*range(LANES)]
_repeat = shuffler(lambda count: [index % count for index in range(2 * LANES)])
_swap = shuffler(lambda _: _QUARTERS)
_unpack = shuffler(lambda _: [index + half for index in _QUARTERS for half in (0, LANES)])


@inline
def swap_quarters(lanes: Lanes) -> Lanes:
    """From either order of lanes to the other."""
    return _swap(lanes, lanes)


@inline
def wide_lane(window: int) -> int:
    """The lane of 32 bits that belongs to a window."""
    return window & 3 | window >> 1 & 4 | window << 1 & 8 if LANES == 16 else window


@inline
def reaching(sums: Lanes, least: int) -> int:
    """A bit for each window, set if its int32 sum is at least `least`."""
    return bits(swap_quarters(sums >= least))


@inline
def _widen(low: Lanes, high: Lanes) -> Lanes:
    return reinterpret(_unpack(low, high), np.int32)


@inline
def four(offsets: Array, first: int) -> Four:
    return at(offsets, first), at(offsets, first + 1), at(offsets, first + 2), at(offsets, first + 3)


@inline
def _pair(table: Array, base: int, plus: int, minus: int) -> Lanes:
    return load(table, base + plus, LANES) - load(table, base + minus, LANES)


@inline
def _rectangle(table: Array, base: int, corners: Four) -> Lanes:
    return _pair(table, base, corners[0], corners[1]) + _pair(table, base, corners[2], corners[3])


@inline
def sum_pieces(table: Array, base: int, offsets: Array, first: int, count: int) -> Lanes:
    """The int32 sum of a rectangle that is cut into `count` pieces."""
    summed = splat(0, np.int32, LANES)
    end = first + 4 * count
    while first < end:
        summed += _widen(_rectangle(table, base, four(offsets, first)), splat(0, np.int16, LANES))
        first += 4
    return summed


@inline
def contrast_gains(sums: Lanes, squares: Lanes, area: int) -> Lanes:
    """Haar values' factor: 1 / (WIDENING × area × standard deviation), and infinity where all is flat."""
    wide_sums = convert(sums, np.float64)
    return convert(
        (1.0 / WIDENING) / square_root(convert(squares, np.float64) * area - wide_sums * wide_sums), np.float32
    )


@inline
def narrow_haar(table: Array, base: int, corners: tuple[Four, Four, Four], pairs: int, weight: int) -> Lanes:
    """The weighted sum of the rectangles as float32, before the gain."""
    inner = _pair(table, base, corners[1][0], corners[1][1])
    if pairs > 1:
        inner += _pair(table, base, corners[1][2], corners[1][3])
    if pairs > 2:
        inner += _rectangle(table, base, corners[2])
    return convert(_widen(splat(0, np.int16, LANES), _rectangle(table, base, corners[0]) + inner * weight), np.float32)


@inline
def wide_haar(table: Array, base: int, offsets: Array, first: int, pieces: tuple[int, ...], weights: Lanes) -> Lanes:
    value = convert(sum_pieces(table, base, offsets, first, pieces[0]), np.float32) * weights[0]
    value += convert(sum_pieces(table, base, offsets, first + 4 * pieces[0], pieces[1]), np.float32) * weights[1]
    if pieces[2]:
        first += 4 * (pieces[0] + pieces[1])
        value += convert(sum_pieces(table, base, offsets, first, pieces[2]), np.float32) * weights[2]
    return value * WIDENING


@inline
def _row_of_cells(table: Array, row: int, columns: Four) -> tuple[Lanes, Lanes, Lanes]:
    a, b, c, d = columns
    return _pair(table, row, a, b), _pair(table, row, b, c), _pair(table, row, c, d)


@inline
def _cells_between(upper: tuple[Lanes, ...], lower: tuple[Lanes, ...]) -> tuple[Lanes, Lanes, Lanes]:
    return upper[0] - lower[0], upper[1] - lower[1], upper[2] - lower[2]


@inline
def _wide_cells(table: Array, base: int, offsets: Array, first: int, count: int) -> tuple[Lanes, Lanes, Lanes]:
    left = sum_pieces(table, base, offsets, first, count)
    middle = sum_pieces(table, base, offsets, first + 4 * count, count)
    right = sum_pieces(table, base, offsets, first + 8 * count, count)
    return swap_quarters(left), swap_quarters(middle), swap_quarters(right)


@inline
def _ones(table: Array) -> Lanes:
    """1 in both bytes of a lane. Were it a constant, LLVM would load it and its multiples anew for every group."""
    return splat(0x0101 * min(table.size, 1), np.int16, LANES)


@inline
def _compare_cells(
    top: tuple[Lanes, ...], middle: tuple[Lanes, ...], low: tuple[Lanes, ...], one: Lanes
) -> tuple[Lanes, ...]:
    """The code's low three bits, its next four, and its top one less 1, each in both bytes of a lane."""
    centre = middle[1]
    bit = select(middle[0] < centre, 0, one) + select(low[0] < centre, 0, one * 2) + select(low[1] < centre, 0, one * 4)
    byte = select(low[2] < centre, 0, one) + select(middle[2] < centre, 0, one * 2)
    byte += select(top[2] < centre, 0, one * 4) + select(top[1] < centre, 0, one * 8)
    darker = select(top[0] < centre, splat(-1, np.int16, LANES), 0)
    return reinterpret(bit, np.uint8), reinterpret(byte, np.uint8), reinterpret(darker, np.uint8)


@inline
def narrow_lbp(table: Array, base: int, columns: Four, down: int, unsigned: bool) -> tuple[Lanes, ...]:
    """`columns` are the offsets of the top four corners, and `down` leads to the next four."""
    second, third = _row_of_cells(table, base + down, columns), _row_of_cells(table, base + 2 * down, columns)
    last = _row_of_cells(table, base + 3 * down, columns)
    if unsigned:  # every cell touches one of these rows, and so moves into the signed range
        second, last = _cells_between(second, _HALVES), _cells_between(last, _HALVES)
    return _compare_cells(
        _cells_between(_row_of_cells(table, base, columns), second),
        _cells_between(second, third),
        _cells_between(third, last),
        _ones(table),
    )


@inline
def wide_lbp(table: Array, base: int, offsets: Array, first: int, count: int) -> tuple[Lanes, ...]:
    top = _wide_cells(table, base, offsets, first, count)
    middle = _wide_cells(table, base, offsets, first + 12 * count, count)
    return _compare_cells(top, middle, _wide_cells(table, base, offsets, first + 24 * count, count), _ones(table))


@inline
def lbp_codes(fields: tuple[Lanes, ...]) -> Lanes:
    return reinterpret(fields[0] | fields[1] << 3 | (~fields[2] & 128), np.int16) & 255


@inline
def subset_halves(subsets: Array, node: int) -> tuple[Lanes, Lanes]:
    """A set's first sixteen bytes and its last, each repeated to fill a vector."""
    low, high = load(subsets, 32 * node, 16), load(subsets, 32 * node + 16, 16)
    return _repeat(low, low), _repeat(high, high)


@inline
def lbp_in_subset(fields: tuple[Lanes, ...], subset: tuple[Lanes, Lanes]) -> Lanes:
    """-1 or 0 in int32."""
    found = select(reinterpret(fields[2], np.int8) < 0, look_up(subset[0], fields[1]), look_up(subset[1], fields[1]))
    bit = look_up(1 << (ramp(np.uint8, _BYTES) & 7), fields[0])
    member = select(reinterpret(found & bit, np.int16) == reinterpret(bit, np.int16), splat(-1, np.int16, LANES), 0)
    return swap_quarters(convert(member, np.int32))
