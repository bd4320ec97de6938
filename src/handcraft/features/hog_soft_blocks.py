"""Dalal and Triggs's block histograms: votes shared between bins and cells, under a Gaussian.

A pixel's weight is a row's weight times a column's, so nothing is scattered. The image is cut into strips one block
stride high. For each bin, a strip's votes are summed down into each row of cells that it touches (its targets, four
at a time), and those sums are then filtered across.
"""

import numpy as np

from handcraft.features.hog_gradients import (
    Gradients,
    Lines,
    gradient,
    read_lines,
    ring_rows,
    split_row,
    strongest_gradient,
)
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    floor,
    join,
    load,
    maximum,
    minimum,
    multiply_add,
    select,
    splat,
    square_root,
    store,
)


@inline
def _degrees(dx: Lanes, dy: Lanes) -> Lanes:
    """The angle by the polynomial that OpenCV's descriptors, and so the models trained on them, depend on."""
    wide, high = absolute(dx), absolute(dy)
    tangent = minimum(wide, high) / (maximum(wide, high) + 2.220446e-16)
    square = tangent * tangent
    series = multiply_add(
        multiply_add(multiply_add(square, -2.5397246, 8.9140005), square, -18.667446), square, 57.283627
    )
    angle = series * tangent
    angle = select(high > wide, 90 - angle, angle)
    angle = select(dx < 0, 180 - angle, angle)
    return select(dy < 0, 360 - angle, angle)


@inline
def _share(left: Gradients, right: Gradients, bins: int, per_degree: np.float32, votes: Array, place: int) -> None:
    """Store the lower of two bins, its vote, and the upper one's. Two sets of gradients hide each other's latency."""
    dx, dy, square = join(left[0], right[0]), join(left[1], right[1]), join(left[2], right[2])
    position = multiply_add(_degrees(dx, dy), per_degree, -0.5)
    lower, length = floor(position), square_root(square)
    upper_vote = length * (position - lower)
    lower += select(lower < 0, splat(bins, np.float32, 16), 0)
    store(votes, place, lower - select(lower >= bins, splat(bins, np.float32, 16), 0))
    store(votes, place + 16, length - upper_vote if bins > 1 else length)
    store(votes, place + 32, upper_vote)


@routine
def _vote_row(ring: Array, lines: Lines, layout: Array, y: int, last_wins: Array, votes: Array) -> None:
    """Votes are laid out as [16 lanes][row of the strip][bin, lower vote, upper vote]."""
    strip, bins = at(layout, 8), at(layout, 9)
    per_degree = np.float32(bins / (360 if at(layout, 10) else 180))
    rows, count, start = ring_rows(lines, y), lines.step * lines.lanes, y % strip * 48
    if lines.channels == 1:
        for index in range(0, count, 16):
            left, right = gradient(ring, lines, rows, index), gradient(ring, lines, rows, index + 8)
            _share(left, right, bins, per_degree, votes, start + 3 * index * strip)
    else:
        for index in range(0, count, 16):
            left = strongest_gradient(ring, lines, rows, index, load(last_wins, index, 8))
            right = strongest_gradient(ring, lines, rows, index + 8, load(last_wins, index + 8, 8))
            _share(left, right, bins, per_degree, votes, start + 3 * index * strip)


@routine
def _sum_down(votes: Array, count: int, strip: int, own: int, previous: int, weights: Array, sums: Array) -> None:
    """One bin's votes in `count` columns, weighed for four targets, into four runs of `sums`."""
    for index in range(0, count, 16):
        s0 = s1 = s2 = s3 = splat(0, np.float32, 16)
        for y in range(strip):
            place = 3 * index * strip + 48 * y
            lower = load(votes, place, 16)
            vote = select(lower == previous, load(votes, place + 32, 16), 0)
            vote = select(lower == own, load(votes, place + 16, 16), vote)
            s0 = multiply_add(vote, at(weights, 4 * y), s0)
            s1 = multiply_add(vote, at(weights, 4 * y + 1), s1)
            s2 = multiply_add(vote, at(weights, 4 * y + 2), s2)
            s3 = multiply_add(vote, at(weights, 4 * y + 3), s3)
        store(sums, index, s0)
        store(sums, count + index, s1)
        store(sums, 2 * count + index, s2)
        store(sums, 3 * count + index, s3)


@inline
def _add(blocks: Array, start: int, lane: int, values: Lanes) -> None:
    if start >= 0:
        store(blocks, start + lane, load(blocks, start + lane, 8) + values)


@routine
def _sum_across(
    sums: Array, lines: Lines, taps: Array, weights: Array, starts: tuple[int, int, int, int], blocks: Array
) -> None:
    """Filter the four runs of `sums` for one column of cells, and add them to `blocks` at `starts`, unless negative."""
    count = lines.step * lines.lanes
    for lane in range(0, lines.lanes, 8):
        s0 = s1 = s2 = s3 = splat(0, np.float32, 8)
        for tap in range(taps.size):
            place, weight = at(taps, tap) + lane, at(weights, tap)
            s0 = multiply_add(load(sums, place, 8), weight, s0)
            s1 = multiply_add(load(sums, count + place, 8), weight, s1)
            s2 = multiply_add(load(sums, 2 * count + place, 8), weight, s2)
            s3 = multiply_add(load(sums, 3 * count + place, 8), weight, s3)
        _add(blocks, starts[0], lane, s0)
        _add(blocks, starts[1], lane, s1)
        _add(blocks, starts[2], lane, s2)
        _add(blocks, starts[3], lane, s3)


@inline
def _target_start(target: int, cells_y: int, depth: int, strip: int, rows: int, row_size: int, cell_size: int) -> int:
    """Where a target's cell starts in the blocks, or a whole row below zero if its block row is not wanted."""
    back = target // cells_y
    wanted = back < depth and 0 <= strip - back < rows
    return (strip - back) * row_size + target % cells_y * cell_size if wanted else -row_size


def work_floats(lines: Lines, strip: int) -> int:
    return lines.ring_floats + (3 * strip + 4) * lines.step * lines.lanes + lines.lanes


@kernel
def count_blocks(
    pixels: Array, tables: tuple[Array, ...], first: int, stop: int, row: Array, work: Array, blocks: Array
) -> None:
    """Fill `blocks`, as [block row][cell column][cell row][bin][lane], for the block rows `first` to `stop`."""
    layout, last_wins, row_weights, tap_bounds, taps, tap_weights = tables
    lines, height, bins, cells_y, depth = read_lines(layout), layout[8], layout[9], layout[11], layout[12]
    count, cells_x, rows = lines.step * lines.lanes, tap_bounds.size - 1, stop - first
    ring_end = 3 * lines.channels * (lines.step + 2) * lines.lanes
    votes_end = ring_end + 3 * height * count
    ring, votes, sums = work[:ring_end], work[ring_end:votes_end], work[votes_end:]
    cell_size = bins * lines.lanes
    row_size = cells_x * cells_y * cell_size
    for y in range(first * height - 1, first * height + 1):
        split_row(pixels, lines, y, row, ring)
    for strip in range(rows + depth - 1):
        for y in range((first + strip) * height, (first + strip + 1) * height):
            split_row(pixels, lines, y + 1, row, ring)
            _vote_row(ring, lines, layout, y, last_wins, votes)
        if strip < rows:
            for index in range(strip * row_size, (strip + 1) * row_size, 8):
                store(blocks, index, splat(0, np.float32, 8))
        for target in range(0, depth * cells_y, 4):
            t0 = _target_start(target, cells_y, depth, strip, rows, row_size, cell_size)
            t1 = _target_start(target + 1, cells_y, depth, strip, rows, row_size, cell_size)
            t2 = _target_start(target + 2, cells_y, depth, strip, rows, row_size, cell_size)
            t3 = _target_start(target + 3, cells_y, depth, strip, rows, row_size, cell_size)
            for own in range(bins):
                _sum_down(votes, count, height, own, (own or bins) - 1, row_weights[target * height :], sums)
                for column in range(cells_x):
                    low, high = tap_bounds[column], tap_bounds[column + 1]
                    shift = column * cells_y * cell_size + own * lines.lanes
                    starts = t0 + shift, t1 + shift, t2 + shift, t3 + shift
                    _sum_across(sums, lines, taps[low:high], tap_weights[low:high], starts, blocks)
