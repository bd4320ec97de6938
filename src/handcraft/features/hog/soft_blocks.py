"""Dalal and Triggs's block histograms: votes shared between bins and cells, under a Gaussian.

A pixel's weight is a row's weight times a column's. The image is cut into strips one block stride high. A strip's
votes are summed down each column into the rows of cells that it touches (its targets, four at a time): two bins by
four targets make one vector, so a pixel takes one addition. Those sums are then filtered across, eight blocks at a
time, and only the last few columns are kept.
"""

import numpy as np

from handcraft.features.hog.gradients import (
    Gradients,
    Lines,
    gradient,
    plain_row,
    read_lines,
    ring_rows,
    strongest_gradient,
)
from handcraft.features.hog.normalise import transpose_four
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    convert,
    floor,
    interleave,
    join,
    load,
    multiply_add,
    select,
    shuffler,
    splat,
    square_root,
    store,
)

TARGETS = 4
BLOCKS = 8  # filtered at a time
_RUN = 5  # vectors of a column's sums that are filtered at a time
_each_four_times = shuffler(lambda _: [0] * TARGETS + [1] * TARGETS)


def column_floats(bins: int) -> int:
    """A column's sums are [bin][target]. One bin more takes the votes that wrap round to the first."""
    return -(-(bins + 1) // (2 * _RUN)) * 2 * _RUN * TARGETS


@inline
def _polar(left: Gradients, right: Gradients) -> tuple[Lanes, Lanes, Lanes]:
    """The nearest axis in quarter turns, the tangent of the angle from it, and the length."""
    dx, dy, square = join(left[0], right[0]), join(left[1], right[1]), join(left[2], right[2])
    steep = absolute(dy) > absolute(dx)
    along = select(steep, dy, dx)
    axis = convert(steep, np.int32) + select(along < 0, splat(2, np.int32, 16), 0)
    return axis, select(steep, -dx, dy) / (along + 1e-30), square_root(square)


@inline
def _position(axis: Lanes, tangent: Lanes, bins: int, signed: int) -> Lanes:
    """Among the bins' centres. The polynomial is the one that OpenCV's descriptors depend on."""
    per_degree, square = bins / (360 if signed else 180), tangent * tangent
    series = multiply_add(square, -2.5397246 * per_degree, 8.9140005 * per_degree)
    series = multiply_add(multiply_add(series, square, -18.667446 * per_degree), square, 57.283627 * per_degree)
    start = multiply_add(convert(axis & (3 if signed else 1), np.float32), 90 * per_degree, -0.5)
    return multiply_add(series, tangent, start)


@routine
def _vote_row(ring: Array, lines: Lines, layout: Array, y: int, columns: Array, places: Array, votes: Array) -> None:
    """For each pixel, where the lower of two bins lies in the sums, and the two votes. Two short loops are faster.

    `columns` holds where each column's sums start, and then whether its last channel wins ties.
    """
    strip, bins, signed = at(layout, 8), at(layout, 9), at(layout, 10)
    rows, count, start = ring_rows(lines, y), lines.step, y % strip * lines.step
    for x in range(0, count, 16):
        if lines.channels == 1:
            left, right = gradient(ring, lines, rows, x), gradient(ring, lines, rows, x + 8)
        else:
            left = strongest_gradient(ring, lines, rows, x, load(columns, count + x, 8))
            right = strongest_gradient(ring, lines, rows, x + 8, load(columns, count + x + 8, 8))
        axis, tangent, length = _polar(left, right)
        store(places, start + x, axis)
        store(votes, 2 * (start + x), join(tangent, length))
    for x in range(0, count, 16):
        position = _position(load(places, start + x, 16), load(votes, 2 * (start + x), 16), bins, signed)
        lower, length = floor(position), load(votes, 2 * (start + x) + 16, 16)
        upper_vote, whole = length * (position - lower), convert(lower, np.int32)
        store(places, start + x, load(columns, x, 16) + (whole + (whole >> 31 & bins)) * TARGETS)
        store(votes, 2 * (start + x), interleave(length - upper_vote, upper_vote))


@inline
def _add_vote(places: Array, votes: Array, index: int, weights: Lanes, sums: Array) -> None:
    place, pair = at(places, index), load(votes, 2 * index, 2)
    store(sums, place, multiply_add(_each_four_times(pair, pair), weights, load(sums, place, 8)))


@routine
def _sum_down(places: Array, votes: Array, width: int, strip: int, span: range, weights: Array, sums: Array) -> None:
    for y in range(strip):
        four = load(weights, TARGETS * y, TARGETS)
        both = join(four, four)
        for index in range(y * width + span.start, y * width + span.stop, 4):
            for step in range(4):
                _add_vote(places, votes, index + step, both, sums)


@routine
def _sum_across(sums: Array, columns: Array, span: range, step: int, taps: Array, weights: Array, out: Array) -> None:
    """Filter one run of the sums for one column of cells, in the blocks that start at `span`. `out` is [block][40]."""
    for block, x in enumerate(range(span.start, span.stop, 2 * step)):
        zero, beside = splat(0, np.float32, 8), min(x + step, span.stop - 1)
        left = right = (zero, zero, zero, zero, zero)
        for tap in range(taps.size):
            left = _add_column(sums, at(columns, x + at(taps, tap)), at(weights, tap), left)
            right = _add_column(sums, at(columns, beside + at(taps, tap)), at(weights, tap), right)
        for index in range(_RUN):
            store(out, 8 * (2 * _RUN * block + index), left[index])
            store(out, 8 * (2 * _RUN * block + _RUN + index), right[index])


@inline
def _add_column(sums: Array, place: int, weight: float, run: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    return (
        multiply_add(load(sums, place, 8), weight, run[0]),
        multiply_add(load(sums, place + 8, 8), weight, run[1]),
        multiply_add(load(sums, place + 16, 8), weight, run[2]),
        multiply_add(load(sums, place + 24, 8), weight, run[3]),
        multiply_add(load(sums, place + 32, 8), weight, run[4]),
    )


@inline
def _one_bin(filtered: Array, block: int, slot: int) -> Lanes:
    """The four targets of a block, and of the fourth after it."""
    start = 8 * _RUN * block + TARGETS * slot
    return join(load(filtered, start, TARGETS), load(filtered, start + 4 * 8 * _RUN, TARGETS))


@routine
def _add_to_blocks(
    filtered: Array, first: int, bins: int, lanes: int, starts: tuple[int, int, int, int], shift: int, blocks: Array
) -> None:
    """From bin `first` on. Each target goes to `blocks` at its start plus `shift`, unless that start is negative."""
    for slot in range(min(2 * _RUN, bins + 1 - first)):
        a, b = _one_bin(filtered, 0, slot), _one_bin(filtered, 1, slot)
        targets = transpose_four(a, b, _one_bin(filtered, 2, slot), _one_bin(filtered, 3, slot))
        place = shift + (0 if first + slot == bins else first + slot) * lanes
        for target in range(TARGETS):
            if starts[target] >= 0:
                store(blocks, starts[target] + place, load(blocks, starts[target] + place, 8) + targets[target])


@inline
def _target_start(target: int, cells_y: int, depth: int, strip: int, rows: int, row_size: int, cell_size: int) -> int:
    """Where a target's cell starts in the blocks, or -1 if its block row is not wanted."""
    back = target // cells_y
    wanted = back < depth and 0 <= strip - back < rows
    return (strip - back) * row_size + target % cells_y * cell_size if wanted else -1


@inline
def _clear(values: Array, start: int, count: int) -> None:
    for index in range(start, start + count, 8):
        store(values, index, splat(0, np.float32, 8))


def work_floats(lines: Lines, strip: int, bins: int, kept_columns: int) -> int:
    return 8 * _RUN * BLOCKS + kept_columns * column_floats(bins) + 3 * strip * lines.step + lines.ring_floats


@kernel
def count_blocks(
    pixels: Array, tables: tuple[Array, ...], first: int, stop: int, row: Array, work: Array, blocks: Array
) -> None:
    """Fill `blocks`, as [block row][cell column][cell row][bin][lane], for the block rows `first` to `stop`."""
    layout, columns, row_weights, tap_bounds, taps, tap_weights = tables
    lines, height, bins, cells_y, depth = read_lines(layout), layout[8], layout[9], layout[11], layout[12]
    step, block_width, block_count, lanes, size, kept = layout[13:19]
    cells_x, rows, count = tap_bounds.size - 1, stop - first, height * lines.step
    filtered, rest = work[: 8 * _RUN * BLOCKS], work[8 * _RUN * BLOCKS :]
    sums, rest = rest[: kept * size], rest[kept * size :]
    places, votes, ring = rest[:count].view(np.int32), rest[count : 3 * count], rest[3 * count :]
    cell_size = bins * lanes
    row_size = cells_x * cells_y * cell_size
    for y in range(first * height - 1, first * height + 1):
        plain_row(pixels, lines, y, row, ring)
    for strip in range(rows + depth - 1):
        for y in range((first + strip) * height, (first + strip + 1) * height):
            plain_row(pixels, lines, y + 1, row, ring)
            _vote_row(ring, lines, layout, y, columns, places, votes)
        if strip < rows:
            _clear(blocks, strip * row_size, row_size)
        for target in range(0, depth * cells_y, TARGETS):
            starts = (
                _target_start(target, cells_y, depth, strip, rows, row_size, cell_size),
                _target_start(target + 1, cells_y, depth, strip, rows, row_size, cell_size),
                _target_start(target + 2, cells_y, depth, strip, rows, row_size, cell_size),
                _target_start(target + 3, cells_y, depth, strip, rows, row_size, cell_size),
            )
            done = 0
            for block in range(0, block_count, BLOCKS):
                span = range(block * step, (min(block + BLOCKS, block_count) - 1) * step + 1)
                fresh = range(done, (span.stop + block_width + 2) & -4)
                before_wrap = min(len(fresh), kept - done % kept)
                _clear(sums, done % kept * size, before_wrap * size)
                _clear(sums, 0, (len(fresh) - before_wrap) * size)
                _sum_down(places, votes, lines.step, height, fresh, row_weights[target * height :], sums)
                done = fresh.stop
                for cell in range(cells_x):
                    low, high = tap_bounds[cell], tap_bounds[cell + 1]
                    for slot in range(0, bins + 1, 2 * _RUN):
                        run = sums[TARGETS * slot :]
                        _sum_across(run, columns, span, step, taps[low:high], tap_weights[low:high], filtered)
                        _add_to_blocks(filtered, slot, bins, lanes, starts, cell * cells_y * cell_size + block, blocks)
