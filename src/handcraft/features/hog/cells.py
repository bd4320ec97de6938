"""Cell histograms with hard bins, from byte images.

No angle is computed. A direction's key, its distance round the diamond |dx| + |dy| = 1, grows with its angle, so
comparing keys finds the bin. The lengths at or past each bin edge are summed, and neighbouring sums subtracted.
"""

import numpy as np

from handcraft.features.hog.gradients import Lines, gradient, read_lines, ring_rows, split_row, strongest_gradient
from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, absolute, at, load, select, splat, square_root, store

_EDGES_AT_ONCE = 4  # more would not fit in AVX2's registers
_ROWS_AT_ONCE = 8


def bin_edges(bins: int, signed: bool) -> Array:
    """The `bins` + 1 edges in degrees, rounded as scikit-image rounds them."""
    return np.arange(bins + 1) * ((360 if signed else 180) / bins)


def edge_keys(edges: Array) -> Array:
    cosine, sine = np.cos(np.radians(edges)), np.sin(np.radians(edges))
    across = cosine / (np.abs(cosine) + np.abs(sine))
    return np.where(edges <= 180, 1 - across, 3 + across)


def byte_thresholds(bins: int, signed: bool) -> Array:
    """Keys that part the gradients of byte images exactly as the inner edges do: a vector for each edge.

    Those gradients' keys are fractions with denominators up to 510, which lie much further apart than float32 errs.
    """
    edges = bin_edges(bins, signed)[1:-1]
    just_past_diagonal = (edges % 45 > 0) & (edges % 45 < 1e-9)
    keys = edge_keys(edges) + np.where(just_past_diagonal, 1e-12, -1e-12)
    denominators = np.arange(1, 511)
    thresholds = np.full(round_up(max(bins - 1, 1), _EDGES_AT_ONCE), np.inf)
    thresholds[: bins - 1] = (np.ceil(keys[:, None] * denominators) / denominators).min(axis=1) - 1e-6
    return frozen(thresholds.repeat(8), np.float32)


@inline
def direction_key(dx: Lanes, dy: Lanes, signed: bool) -> Lanes:
    """0 at 0°, 1 at 90°, 2 at 180°, 3 at 270°; opposite directions share a key unless `signed`. NaN for no length."""
    across = dx / (absolute(dx) + absolute(dy))
    return select(select(dy == 0, dx, dy) < 0, across + (3 if signed else 1), 1 - across)


@inline
def _keep(dx: Lanes, dy: Lanes, square: Lanes, signed: bool, votes: Array, place: int) -> None:
    store(votes, place, direction_key(dx, dy, signed))
    store(votes, place + 8, square_root(square))


@routine
def _vote_row(ring: Array, lines: Lines, y: int, signed: bool, votes: Array, start: int) -> None:
    rows, count = ring_rows(lines, y), lines.step * lines.lanes
    if lines.channels == 1:
        for index in range(0, count, 8):
            dx, dy, square = gradient(ring, lines, rows, index)
            _keep(dx, dy, square, signed, votes, start + 2 * index)
    else:
        for index in range(0, count, 8):
            dx, dy, square = strongest_gradient(ring, lines, rows, index, splat(0, np.int32, 8))
            _keep(dx, dy, square, signed, votes, start + 2 * index)


@routine
def _sum_past_edges(votes: Array, count: int, lanes: int, thresholds: Array, first: int, sums: Array) -> None:
    """Sum `count` lines of votes into line 0 of `sums`, and those past edge e into line e + 1, for four edges."""
    for lane in range(0, lanes, 8):
        whole = s0 = s1 = s2 = s3 = splat(0, np.float32, 8)
        for line in range(count):
            place = 2 * (line * lanes + lane)
            key, length = load(votes, place, 8), load(votes, place + 8, 8)
            whole += length
            s0 += select(key >= load(thresholds, 8 * first, 8), length, 0)
            s1 += select(key >= load(thresholds, 8 * first + 8, 8), length, 0)
            s2 += select(key >= load(thresholds, 8 * first + 16, 8), length, 0)
            s3 += select(key >= load(thresholds, 8 * first + 24, 8), length, 0)
        store(sums, lane, whole)
        place = (first + 1) * lanes + lane
        store(sums, place, s0)
        store(sums, place + lanes, s1)
        store(sums, place + 2 * lanes, s2)
        store(sums, place + 3 * lanes, s3)


def work_floats(lines: Lines, bins: int) -> int:
    return lines.ring_floats + (2 * _ROWS_AT_ONCE * lines.step + bins + _EDGES_AT_ONCE) * lines.lanes


@kernel
def count_cells(
    pixels: Array, layout: Array, thresholds: Array, first: int, stop: int, row: Array, work: Array, cells: Array
) -> None:
    """Fill `cells`, as [cell row][bin][lane], with the mean votes of the cell rows `first` to `stop`.

    `layout` holds the `Lines`, then the cell height, the bins and whether they are signed.
    """
    lines = read_lines(layout)
    height, bins, signed = at(layout, 8), at(layout, 9), at(layout, 10) != 0
    lanes, row_votes = lines.lanes, 2 * lines.step * lines.lanes
    ring_end = 3 * lines.channels * (lines.step + 2) * lanes
    votes_end = ring_end + _ROWS_AT_ONCE * row_votes
    ring, votes, sums = work[:ring_end], work[ring_end:votes_end], work[votes_end:]
    share = np.float32(1 / (height * lines.step))
    for y in range(first * height - 1, first * height + 1):
        split_row(pixels, lines, y, row, ring)
    for cell_row in range(first, stop):
        for top in range(0, height, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, height - top)
            for index in range(count):
                y = cell_row * height + top + index
                split_row(pixels, lines, y + 1, row, ring)
                _vote_row(ring, lines, y, signed, votes, index * row_votes)
            for edge in range(0, thresholds.size // 8, _EDGES_AT_ONCE):
                _sum_past_edges(votes, count * lines.step, lanes, thresholds, edge, sums)
            start = (cell_row - first) * bins * lanes
            for index in range(0, bins * lanes, 8):
                value = load(sums, index, 8)
                if index < (bins - 1) * lanes:
                    value -= load(sums, index + lanes, 8)
                value *= share
                store(cells, start + index, value + load(cells, start + index, 8) if top else value)
