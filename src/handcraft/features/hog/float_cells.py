"""Cell histograms with hard bins, from floats or square roots.

With hard bins the last bit of a gradient can move a whole vote, so this works in float64, and hands the few
pixels that lie within rounding of a bin edge, or of a tie between channels, to the maths library.
"""

import math

import numpy as np

from handcraft.features.hog.cells import direction_key
from handcraft.features.hog.gradients import Lines, mirrored, read_lines
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    bits,
    convert,
    load,
    lowest_bit,
    minimum,
    put,
    select,
    splat,
    square_root,
    store,
)

LARGEST_GRADIENT = 1e15  # blocks are normalised in float32, where the squares must fit
_DOUBT = 1e-12


@inline
def _pitch(lines: Lines) -> int:
    return lines.lanes * lines.step + 8


@inline
def _rounded(values: Lanes, single: bool) -> Lanes:
    return convert(convert(values, np.float32), np.float64) if single else values


@inline
def _fetch_row(pixels: Array, lines: Lines, y: int, single: bool, ring: Array) -> None:
    channels, pitch = lines.channels, _pitch(lines)
    count = min(lines.width, pitch - 7)
    for channel in range(channels):
        source = mirrored(y, lines.height) * lines.width * channels + channel
        start = ((y + 1) % 3 * channels + channel) * pitch
        whole = count - count % 8 if channels == 1 else 0
        for x in range(0, whole, 8):
            store(ring, start + 1 + x, convert(load(pixels, source + x, 8), np.float64))
        for x in range(whole, count):
            put(ring, start + 1 + x, at(pixels, source + x * channels))
        put(ring, start, at(pixels, source + mirrored(-1, lines.width) * channels))
        for x in range(count, min(count + 9, pitch - 1)):
            put(ring, start + 1 + x, at(pixels, source + mirrored(x, lines.width) * channels))
        if lines.gamma:
            for place in range(start, start + min(count + 10, pitch), 8):
                store(ring, place, _rounded(square_root(load(ring, place, 8)), single))


@inline
def _gradient(ring: Array, rows: tuple[int, int, int], x: int, single: bool) -> tuple[Lanes, Lanes, Lanes]:
    above, left, below = rows
    dx = _rounded(load(ring, left + x + 2, 8) - load(ring, left + x, 8), single)
    dy = _rounded(load(ring, below + x, 8) - load(ring, above + x, 8), single)
    return dx, dy, _rounded(square_root(dx * dx + dy * dy), single)


@routine
def _exact_bin(ring: Array, lines: Lines, rows: tuple[int, int, int], x: int, single: bool, edges: Array) -> int:
    """The bin of one pixel. An angle that rounds to the full turn is in none, and gets the number of bins."""
    above, left, below = rows
    best, best_dx, best_dy = -1.0, 0.0, 0.0
    for place in range(x, x + lines.channels * _pitch(lines), _pitch(lines)):
        dx = at(ring, left + place + 2) - at(ring, left + place)
        dy = at(ring, below + place) - at(ring, above + place)
        if single:
            dx, dy = np.float64(np.float32(dx)), np.float64(np.float32(dy))
        length = math.hypot(dx, dy) if lines.channels > 1 else 0.0
        if single:
            length = np.float64(np.float32(length))
        if length > best:
            best, best_dx, best_dy = length, dx, dy
    turn = 360.0 if at(edges, edges.size - 1) > 270 else 180.0
    angle = math.atan2(best_dy, best_dx) * (180 / math.pi)
    angle = angle + turn if angle < 0 else 0.0 if angle == turn else angle
    found = 0
    for edge in range(1, edges.size):
        found += angle >= at(edges, edge)
    return found


@routine
def _bin_row(ring: Array, lines: Lines, y: int, single: bool, edges: Array, keys: Array, votes: Array) -> bool:
    """Write a row's lengths to `votes`, and its bins one pitch on. False if a gradient is NaN or too large."""
    pitch, bins = _pitch(lines), keys.size - 1
    size, signed = lines.channels * pitch, at(keys, bins) > 3
    rows = y % 3 * size + 1, (y + 1) % 3 * size, (y + 2) % 3 * size + 1
    unsound = 0
    for x in range(0, lines.width // lines.step * lines.step, 8):
        dx, dy, length = _gradient(ring, rows, x, single)
        lengths, doubts = length, 0
        for channel in range(1, lines.channels):
            new_dx, new_dy, new = _gradient(ring, rows, x + channel * pitch, single)
            if not single:
                differs = absolute(new_dx - dx) + absolute(new_dy - dy) > length * (_DOUBT / 8)
                doubts |= bits((absolute(new - length) < length * 1e-15) & (differs | ((dy == 0) ^ (new_dy == 0))))
            wins = new > length
            dx, dy, length = select(wins, new_dx, dx), select(wins, new_dy, dy), select(wins, new, length)
            lengths += new
        unsound |= bits(~(lengths < LARGEST_GRADIENT))
        key = direction_key(dx, dy, signed)
        found = splat(0, np.float64, 8)
        nearest = select(dy == 0, 1, minimum(key, at(keys, bins) - key))
        for edge in range(1, bins):
            past = key - at(keys, edge)
            found += select(past >= 0, splat(1, np.float64, 8), 0)
            nearest = minimum(nearest, absolute(past))
        store(votes, x, length)
        store(votes, pitch + x, found)
        doubts |= bits((nearest < _DOUBT) & (length > 0))
        while doubts:
            place = x + lowest_bit(doubts)
            put(votes, pitch + place, _exact_bin(ring, lines, rows, place, single, edges))
            doubts &= doubts - 1
    return unsound == 0


def work_doubles(lines: Lines, bins: int) -> int:
    return (3 * lines.channels + 2) * (lines.lanes * lines.step + 8) + (bins + 1) * lines.lanes


@kernel
def count_float_cells(
    pixels: Array, layout: Array, edges: Array, keys: Array, first: int, stop: int, work: Array, cells: Array
) -> bool:
    """As `count_cells`, for any number of channels. False if the image holds NaN, infinity or enormous values."""
    lines, height, bins = read_lines(layout), at(layout, 8), at(layout, 9)
    pitch, lanes, single = _pitch(lines), lines.lanes, pixels.itemsize == 4
    ring_end = 3 * lines.channels * pitch
    ring, votes, sums = work[:ring_end], work[ring_end : ring_end + 2 * pitch], work[ring_end + 2 * pitch :]
    columns, share, sound = lines.width // lines.step, 1 / (height * lines.step), True
    for index in range(0, sums.size, 8):
        store(sums, index, splat(0, np.float64, 8))
    for y in range(first * height - 2, stop * height):
        _fetch_row(pixels, lines, y + 1, single, ring)
        if y < first * height:
            continue
        sound &= _bin_row(ring, lines, y, single, edges, keys, votes)
        for phase in range(lines.step):  # in this order, no addition waits for the one before
            for column in range(columns):
                x = column * lines.step + phase
                place = np.int64(at(votes, pitch + x)) * lanes + column
                put(sums, place, at(sums, place) + at(votes, x))
        if (y + 1) % height == 0:
            start = (y // height - first) * bins * lanes
            for index in range(0, bins * lanes, 8):
                store(cells, start + index, convert(load(sums, index, 8) * share, np.float32))
                store(sums, index, splat(0, np.float64, 8))
    return sound
