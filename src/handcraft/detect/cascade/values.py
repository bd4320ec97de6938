"""Feature values of sixteen windows at once. Scanning and training both compute them here.

`base` is where the windows' top-left corners lie in `table`, side by side; `offsets[corner]` leads from there.
"""

import numpy as np

from handcraft.detect.cascade.corners import FIRST, NODE, PAIRS, PIECES, WEIGHT, WIDE
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    join,
    load,
    look_up,
    ramp,
    reinterpret,
    select,
    splat,
    square_root,
)

LANES = 16
View = tuple[Array, int, Array, int]  # table, base, offsets, and where this layout's offsets begin


@inline
def _pair(view: View, corner: int) -> Lanes:
    table, base, offsets, shift = view
    first, second = at(offsets, shift + corner), at(offsets, shift + corner + 1)
    return load(table, base + first, LANES) - load(table, base + second, LANES)


@inline
def _corner(view: View, corner: int) -> Lanes:
    table, base, offsets, shift = view
    return load(table, base + at(offsets, shift + corner), LANES)


@inline
def sum_pieces(view: View, corner: int, count: int) -> Lanes:
    """The int32 sum of a rectangle that is cut into `count` pieces."""
    summed = splat(0, np.int32, LANES)
    for piece in range(corner, corner + 4 * count, 4):
        summed += convert(reinterpret(_pair(view, piece) + _pair(view, piece + 2), np.uint16), np.int32)
    return summed


@inline
def contrast_gains(sums: Lanes, squares: Lanes, area: int) -> Lanes:
    """What Haar values are multiplied by: 1 / (area × standard deviation), and infinity where all is flat."""
    wide_sums = convert(sums, np.float64)
    return convert(1.0 / square_root(convert(squares, np.float64) * area - wide_sums * wide_sums), np.float32)


@inline
def haar_values(view: View, nodes: Array, pieces: Array, weights: Array, node: int) -> Lanes:
    """The weighted sum of the rectangles as float32, before the gain."""
    pairs, corner = at(nodes, node * NODE + PAIRS), at(nodes, node * NODE + FIRST)
    if pairs == WIDE:
        value = splat(0, np.float32, LANES)
        for index in range(3):
            count = at(pieces, at(nodes, node * NODE + PIECES) + index)
            value += convert(sum_pieces(view, corner, count), np.float32) * at(weights, 3 * node + index)
            corner += 4 * count
        return value
    outer = _corner(view, corner) + _pair(view, corner + 1) - _corner(view, corner + 3)
    inner = _pair(view, corner + 4)
    if pairs > 1:
        inner += _pair(view, corner + 6)
        if pairs > 2:
            inner += _pair(view, corner + 8) + _pair(view, corner + 10)
    return convert(outer + inner * at(nodes, node * NODE + WEIGHT), np.float32)


@inline
def _row_of_cells(view: View, corner: int) -> tuple[Lanes, Lanes, Lanes]:
    return _pair(view, corner), _pair(view, corner + 1), _pair(view, corner + 2)


@inline
def _cells_between(upper: tuple[Lanes, ...], lower: tuple[Lanes, ...]) -> tuple[Lanes, Lanes, Lanes]:
    return upper[0] - lower[0], upper[1] - lower[1], upper[2] - lower[2]


@inline
def _wide_cells(view: View, corner: int, count: int) -> tuple[Lanes, Lanes, Lanes]:
    left, middle = sum_pieces(view, corner, count), sum_pieces(view, corner + 4 * count, count)
    return left, middle, sum_pieces(view, corner + 8 * count, count)


@inline
def _bit(cell: Lanes, centre: Lanes, value: int) -> Lanes:
    return select(cell < centre, 0, splat(value * 0x0101, np.int16, LANES))


@inline
def _compare_cells(top: tuple[Lanes, ...], middle: tuple[Lanes, ...], low: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    centre = middle[1]
    bit = _bit(middle[0], centre, 1) | _bit(low[0], centre, 2) | _bit(low[1], centre, 4)
    byte = _bit(low[2], centre, 1) | _bit(middle[2], centre, 2) | _bit(top[2], centre, 4) | _bit(top[1], centre, 8)
    return bit, byte, _bit(top[0], centre, 255)


@inline
def lbp_fields(view: View, nodes: Array, pieces: Array, node: int) -> tuple[Lanes, ...]:
    """The code's low three bits, its next four, and its top one (as 255), each in both bytes of a lane."""
    corner = at(nodes, node * NODE + FIRST)
    if at(nodes, node * NODE + PAIRS) == WIDE:
        count = at(pieces, at(nodes, node * NODE + PIECES))
        top, middle = _wide_cells(view, corner, count), _wide_cells(view, corner + 12 * count, count)
        return _compare_cells(top, middle, _wide_cells(view, corner + 24 * count, count))
    second, third = _row_of_cells(view, corner + 4), _row_of_cells(view, corner + 8)
    return _compare_cells(
        _cells_between(_row_of_cells(view, corner), second),
        _cells_between(second, third),
        _cells_between(third, _row_of_cells(view, corner + 12)),
    )


@inline
def lbp_codes(fields: tuple[Lanes, ...]) -> Lanes:
    return convert((fields[0] & 7) | (fields[1] & 15) << 3 | (fields[2] & 128), np.uint8)


@inline
def lbp_in_subset(fields: tuple[Lanes, ...], subsets: Array, node: int) -> Lanes:
    first, second = load(subsets, 32 * node, 16), load(subsets, 32 * node + 16, 16)
    byte = reinterpret(fields[1], np.uint8)
    found = select(
        reinterpret(fields[2], np.int8) < 0, look_up(join(second, second), byte), look_up(join(first, first), byte)
    )
    bit = look_up(1 << (ramp(np.uint8, 32) & 7), reinterpret(fields[0], np.uint8))
    return reinterpret(found & bit, np.int16) == reinterpret(bit, np.int16)
