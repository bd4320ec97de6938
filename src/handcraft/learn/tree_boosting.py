"""Real AdaBoost over trees of depth 3, whose nodes test one byte or the difference of two.

There are millions of such tests, so a node screens many on a few hundred samples, 32 to an instruction, and only the
best get a full histogram. Trees grow two at a time from the same weights, so that two threads can share the work.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, aligned, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, at, convert, load, maximum, put, splat, store
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.boosting import BINS, balanced_weights, best_threshold, clear_histogram, log_odds, resample
from handcraft.learn.trees import LEAVES, NODES, UNIT, WIDTH, reached_leaves

_TOGETHER = 2
_SCREENED = 255  # samples of each class; counts must fit a byte
_SHIFTS = 4  # per node: single cells, and differences at this many less one distances
_FINALISTS = 8  # per shift
_DRAWN = 4096  # samples of each class that shape a tree


class BoostedTrees(NamedTuple):
    cells: Array
    thresholds: Array
    leaves: Array


class Samples(NamedTuple):
    """The same bytes in both orders: screening reads whole samples, and all else whole cells."""

    rows: Array  # [sample][cell], padded with zeros
    columns: Array  # [cell][sample], padded with zeros; there is at least one cell of them
    size: int
    cells: int  # that may be chosen
    zero: int  # the first cell of the padding


def arrange(*parts: Array) -> Samples:
    count, cells = sum(map(len, parts)), parts[0][0].size
    rows = aligned((round_up(count, 64), round_up(cells + WIDTH, 64)), np.int8)
    np.concatenate([part.reshape(len(part), cells) for part in parts], out=rows[:count, :cells])
    columns = aligned(rows.shape[::-1], np.int8)
    parallel_map(lambda part: _transpose(rows, part.start, part.stop, columns), chunks(len(rows), 4096))
    return Samples(frozen(rows), frozen(columns), count, cells, cells)


def boost_trees(
    samples: Samples,
    positives: int,
    count: int,
    rate: float,
    preferred: int,
    draw_shifts: Callable[[np.random.Generator, tuple[int, int]], Array],
    random: np.random.Generator,
    report: Callable[[int], None],
) -> BoostedTrees:
    """Boost `count` trees on samples that list the positives first. `draw_shifts` proposes distances between cells.

    Every other tree sees only the first `preferred` cells, so that the forest cannot rest on the others alone.
    """
    trees = BoostedTrees(
        np.zeros((count, NODES, 2), np.int64), np.zeros((count, NODES), np.int8), np.zeros((count, LEAVES), np.int8)
    )
    scores = np.zeros(samples.size, np.float32)
    drawn = min(_DRAWN, round_up(samples.size // 2, 64))

    def grow(job: tuple[int, Array, np.random.Generator]) -> Array:
        tree, weights, own = job
        members = [resample(weights[:positives], drawn, own), positives + resample(weights[positives:], drawn, own)]
        shifts = draw_shifts(own, (NODES, _SHIFTS))
        shifts[:, 0] = 0
        work = _Work(
            scratch("screened", 2 * _SCREENED, np.int64),
            scratch("merits", (_SHIFTS, samples.rows.shape[1]), np.float32),
            scratch("histogram", 2 * BINS, np.int32),
            scratch("members", 2 * drawn, np.int64),
            scratch("bounds", (2 * NODES + 1, 3), np.int64),
        )
        _grow(
            samples._replace(cells=preferred) if tree % 2 else samples,
            np.concatenate(members),
            shifts,
            own.random((NODES, 8)),
            work,
            trees.cells[tree],
            trees.thresholds[tree],
        )
        return find_leaves(samples, trees.cells[tree], trees.thresholds[tree])

    for first in range(0, count, _TOGETHER):
        report(first)
        weights = balanced_weights(scores, positives)
        jobs = [(first + index, weights, own) for index, own in enumerate(random.spawn(_TOGETHER))]
        for tree, reached in enumerate(parallel_map(grow, jobs), first):
            totals = np.zeros((2, LEAVES))
            _weigh_leaves(reached, weights, positives, totals)
            # Bold first steps keep the first trees from repeating each other, and they do most of a scan's work.
            step = rate * (1 + 2.5 / (1 + tree / 12))
            values = step * log_odds(totals[0] / totals[0].sum(), totals[1] / totals[1].sum(), 1e-3)
            trees.leaves[tree] = np.rint(values / UNIT).clip(-127, 127)
            _add_leaves(reached, np.float32(UNIT) * trees.leaves[tree], positives, scores, weights)
    return trees


def find_leaves(samples: Samples, cells: Array, thresholds: Array) -> Array:
    """The leaf that each sample reaches in one tree."""
    reached = np.empty(samples.columns.shape[1], np.uint8)
    _find_leaves(samples.columns, cells.astype(np.int64) * len(reached), frozen(thresholds), reached)
    return reached[: samples.size]


class _Work(NamedTuple):
    screened: Array
    merits: Array
    histogram: Array
    spare: Array
    bounds: Array  # each node's members: the first, the first negative, the end


@kernel
def _transpose(rows: Array, first: int, end: int, columns: Array) -> None:
    height, width = rows.shape
    for top in range(first, end, 64):
        for cell in range(width):
            for sample in range(top, top + 64):
                put(columns, cell * height + sample, at(rows, sample * width + cell))


@kernel
def _find_leaves(columns: Array, offsets: Array, thresholds: Array, reached: Array) -> None:
    for start in range(0, len(reached), WIDTH):
        store(reached, start, reached_leaves(columns, start, offsets, thresholds, 0))


@kernel
def _weigh_leaves(reached: Array, weights: Array, positives: int, totals: Array) -> None:
    for sample in range(len(reached)):
        place = at(reached, sample) + LEAVES * (sample >= positives)
        put(totals, place, at(totals, place) + at(weights, sample))


@kernel
def _add_leaves(reached: Array, values: Array, positives: int, scores: Array, weights: Array) -> None:
    for sample in range(len(reached)):
        value = at(values, at(reached, sample))
        change = -value if sample < positives else value
        scores[sample] += value
        weights[sample] *= 1 + change * (1 + change / 2)  # near enough to exp, until the weights are made afresh


@inline
def _differences(rows: Array, start: int, shift: int) -> Lanes:
    values = load(rows, start, WIDTH)
    return values - load(rows, start + shift, WIDTH) if shift else values


@inline
def _count_above(rows: Array, starts: Array, cell: int, shift: int, marks: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    a = b = c = d = e = splat(0, np.uint8, WIDTH)
    for start in starts:
        values = _differences(rows, start + cell, shift)
        a, b, c = (
            a + convert(values > marks[0], np.uint8),
            b + convert(values > marks[1], np.uint8),
            c + convert(values > marks[2], np.uint8),
        )
        d, e = d + convert(values > marks[3], np.uint8), e + convert(values > marks[4], np.uint8)
    return a, b, c, d, e


@routine
def _screen(samples: Samples, starts: Array, share: float, shifts: Array, chance: Array, merits: Array) -> None:
    """Rate every cell less the one `shift` further on, by chi-squared. Five samples' own values are the thresholds."""
    rows = samples.rows
    for cell in range(0, samples.cells, WIDTH):
        for index, shift in enumerate(shifts):
            best = splat(0, np.float32, WIDTH)
            if cell + shift < samples.cells:
                marks = (
                    _differences(rows, starts[int(chance[0] * _SCREENED)] + cell, shift),
                    _differences(rows, starts[int(chance[1] * _SCREENED)] + cell, shift),
                    _differences(rows, starts[int(chance[2] * 2 * _SCREENED)] + cell, shift),
                    _differences(rows, starts[int(chance[3] * _SCREENED) + _SCREENED] + cell, shift),
                    _differences(rows, starts[int(chance[4] * _SCREENED) + _SCREENED] + cell, shift),
                )
                positive = _count_above(rows, starts[:_SCREENED], cell, shift, marks)
                negative = _count_above(rows, starts[_SCREENED:], cell, shift, marks)
                for mark in range(5):
                    p, n = convert(positive[mark], np.float32), convert(negative[mark], np.float32)
                    above = p * share + n * (1 - share)
                    best = maximum(best, (p - n) * (p - n) / (above * (_SCREENED - above) + _SCREENED))
            store(merits, index * merits.shape[1] + cell, best)


@routine
def _best_test(samples: Samples, members: Array, middle: int, shifts: Array, work: _Work) -> tuple[int, int, int]:
    """The two cells and the threshold of the best of each shift's finalists."""
    columns, histogram, length = samples.columns, work.histogram, samples.columns.shape[1]
    least, best = np.inf, (samples.zero, samples.zero, 0)
    for index, shift in enumerate(shifts):
        merits = work.merits[index, : max(samples.cells - shift, 0)]
        for _ in range(min(_FINALISTS, len(merits))):
            first, most = 0, np.float32(-1)
            for cell in range(len(merits)):
                if at(merits, cell) > most:
                    first, most = cell, at(merits, cell)
            merits[first] = 0
            second = first + shift if shift else samples.zero
            clear_histogram(histogram, BINS)
            for place in range(len(members)):
                value = at(columns, first * length + members[place]) - at(columns, second * length + members[place])
                value += 128 + BINS * (place >= middle)
                put(histogram, value, at(histogram, value) + 1)
            loss, last = best_threshold(histogram, BINS)
            if loss < least:
                gap = last  # where no sample lies between the two sides, split half way
                while (
                    gap < BINS - 1
                    and histogram[gap + 1] + histogram[BINS + gap + 1] == histogram[last] + histogram[BINS + last]
                ):
                    gap += 1
                least, best = loss, (first, second, (last + gap) // 2 - 128)
    return best


@kernel
def _grow(
    samples: Samples, members: Array, shifts: Array, chance: Array, work: _Work, cells: Array, thresholds: Array
) -> None:
    bounds, columns = work.bounds, samples.columns
    bounds[0, 0], bounds[0, 1], bounds[0, 2] = 0, len(members) // 2, len(members)
    for node in range(NODES):
        start, middle, end = bounds[node]
        first, second, threshold = samples.zero, samples.zero, 0
        if start < middle < end:
            for index in range(_SCREENED):
                along = (index + chance[node, 7]) / _SCREENED
                work.screened[index] = members[start + int(along * (middle - start))] * samples.rows.shape[1]
                work.screened[_SCREENED + index] = members[middle + int(along * (end - middle))] * samples.rows.shape[1]
            _screen(samples, work.screened, (middle - start) / (end - start), shifts[node], chance[node], work.merits)
            first, second, threshold = _best_test(samples, members[start:end], middle - start, shifts[node], work)
        cells[node, 0], cells[node, 1], thresholds[node] = first, second, threshold
        left = right = left_positives = 0
        for place in range(start, end):
            sample = members[place]
            if columns[first, sample] - columns[second, sample] > threshold:
                work.spare[right] = sample
                right += 1
            else:
                members[start + left] = sample
                left += 1
                left_positives += place < middle
        for place in range(right):
            members[start + left + place] = work.spare[place]
        lower, upper = bounds[2 * node + 1], bounds[2 * node + 2]
        lower[0], lower[1], lower[2] = start, start + left_positives, start + left
        upper[0], upper[1], upper[2] = start + left, left + middle - left_positives, end
