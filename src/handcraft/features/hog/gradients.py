"""Gradients of byte images, laid out with one vector lane per cell.

A row is split by phase: with cells `step` pixels apart, line p holds the pixels p, p + step, p + 2 step and so on.
A sum over a cell is then a sum of whole vectors, and neighbouring pixels lie in neighbouring lines. The image is
mirrored without repeating its edge, which makes the gradient across an edge zero, as scikit-image has it too.
"""

from typing import NamedTuple

import numpy as np

from handcraft.image.packing import eight_colours
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, routine
from handcraft.kernels.lanes import Lanes, at, convert, join, load, put, reinterpret, select, square_root, store

Gradients = tuple[Lanes, Lanes, Lanes]  # dx, dy and the squared length


class Lines(NamedTuple):
    """How the rows of one image are split."""

    height: int
    width: int
    channels: int  # 1 or 3
    step: int
    lanes: int  # the length of a line, a multiple of 8; or 1, and then `step` is the whole row
    pad_x: int
    pad_y: int
    gamma: int

    @property
    def row_bytes(self) -> int:
        return (self.lanes * self.step + 2) * self.channels + 4

    @property
    def ring_floats(self) -> int:
        return 3 * self.channels * (self.step + 2) * self.lanes


@inline
def read_lines(layout: Array) -> Lines:
    """`Lines` from the start of an int64 array, which is much cheaper to pass to a kernel than a named tuple."""
    return Lines(layout[0], layout[1], layout[2], layout[3], layout[4], layout[5], layout[6], layout[7])


@inline
def mirrored(index: int, count: int) -> int:
    if 0 <= index < count:
        return index
    period = max(2 * count - 2, 1)
    index = abs(index) % period
    return min(index, period - index)


@inline
def _pad_row(pixels: Array, lines: Lines, y: int, row: Array) -> None:
    channels, left = lines.channels, lines.pad_x + 1
    source = mirrored(y - lines.pad_y, lines.height) * lines.width * channels
    wanted = min(lines.lanes * lines.step + 2, lines.width + 2 * left)
    inside = max(min(lines.width, wanted - left), 0)
    count = inside * channels
    if count >= 32:
        for start in range(0, count, 32):
            offset = min(start, count - 32)
            store(row, left * channels + offset, load(pixels, source + offset, 32))
    else:
        inside = 0
    for index in range(wanted - inside):
        x = index if index < left else index + inside
        origin = source + mirrored(x - left, lines.width) * channels
        for channel in range(channels):
            put(row, x * channels + channel, at(pixels, origin + channel))


@inline
def _four_words(row: Array, start: int, step: int) -> Lanes:
    low = join(reinterpret(load(row, start, 4), np.int32), reinterpret(load(row, start + step, 4), np.int32))
    start += 2 * step
    high = join(reinterpret(load(row, start, 4), np.int32), reinterpret(load(row, start + step, 4), np.int32))
    return join(low, high)


@inline
def _line_start(lines: Lines, byte: int) -> int:
    if lines.channels == 1:
        return byte * lines.lanes
    return (byte % 3 * (lines.step + 2) + byte // 3) * lines.lanes


@inline
def _levels(words: Lanes, gamma: int) -> Lanes:
    values = convert(words & 255, np.float32)
    return square_root(values) if gamma else values


@routine
def split_row(pixels: Array, lines: Lines, y: int, row: Array, ring: Array) -> None:
    """Put row `y` (from -1 on) of the padded image into a ring of three, as [channel][phase from -1 on][lane]."""
    _pad_row(pixels, lines, y, row)
    step, count = lines.step * lines.channels, (lines.step + 2) * lines.channels
    base = (y + 1) % 3 * count * lines.lanes
    for byte in range(0, count, 4):  # a 32-bit load fetches four lines at once
        first, second = base + _line_start(lines, byte), base + _line_start(lines, byte + 1)
        third, fourth = base + _line_start(lines, byte + 2), base + _line_start(lines, byte + 3)
        for lane in range(0, lines.lanes, 8):
            start = lane * step + byte
            words = join(_four_words(row, start, step), _four_words(row, start + 4 * step, step))
            store(ring, first + lane, _levels(words, lines.gamma))
            if byte + 1 < count:
                store(ring, second + lane, _levels(words >> 8, lines.gamma))
            if byte + 2 < count:
                store(ring, third + lane, _levels(words >> 16, lines.gamma))
            if byte + 3 < count:
                store(ring, fourth + lane, _levels(words >> 24, lines.gamma))


@routine
def plain_row(pixels: Array, lines: Lines, y: int, row: Array, ring: Array) -> None:
    """`split_row` for one lane, which leaves each channel's pixels in order. `step` is a multiple of 8."""
    _pad_row(pixels, lines, y, row)
    length = lines.step + 2
    base = (y + 1) % 3 * lines.channels * length
    for start in range(0, length, 8):
        x = min(start, length - 8)
        if lines.channels == 1:
            store(ring, base + x, _levels(convert(load(row, x, 8), np.int32), lines.gamma))
        else:
            words = eight_colours(row, 3 * x)
            for channel in range(3):
                store(ring, base + channel * length + x, _levels(words >> 8 * channel, lines.gamma))


@inline
def ring_rows(lines: Lines, y: int) -> tuple[int, int, int]:
    """Where the pixels above, left of and below those of row `y` start in the ring."""
    size = lines.channels * (lines.step + 2) * lines.lanes
    return y % 3 * size + lines.lanes, (y + 1) % 3 * size, (y + 2) % 3 * size + lines.lanes


@inline
def gradient(ring: Array, lines: Lines, rows: tuple[int, int, int], index: int) -> Gradients:
    """Eight gradients of one channel."""
    above, left, below = rows
    dx = load(ring, left + 2 * lines.lanes + index, 8) - load(ring, left + index, 8)
    dy = load(ring, below + index, 8) - load(ring, above + index, 8)
    return dx, dy, dx * dx + dy * dy


@inline
def strongest_gradient(
    ring: Array, lines: Lines, rows: tuple[int, int, int], index: int, last_wins: Lanes
) -> Gradients:
    """`gradient` of the strongest of three channels. A tie goes to the first, or the last where `last_wins` is 1."""
    dx, dy, square = gradient(ring, lines, rows, index)
    for channel in range(1, 3):
        new_dx, new_dy, new = gradient(ring, lines, rows, index + channel * (lines.step + 2) * lines.lanes)
        wins = reinterpret(new, np.int32) + last_wins > reinterpret(square, np.int32)  # floats >= 0 sort as integers
        dx, dy, square = select(wins, new_dx, dx), select(wins, new_dy, dy), select(wins, new, square)
    return dx, dy, square
