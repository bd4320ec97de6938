"""Searching a window's Haar or LBP features for the next stump.

Each round screens a random share of the features, and the neighbours of the last round's best, on a few hundred samples
drawn by weight. Only the best go on to thousands of samples, and only the winner to all of them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import FIRST, PAIRS, PIECES, UNSIGNED, WEIGHT, WIDE, haar_features, lbp_features
from handcraft.detect.cascade.samples import Packer, Packs, packed_offsets
from handcraft.detect.cascade.values import (
    LANES,
    four,
    lbp_codes,
    narrow_haar,
    narrow_lbp,
    swap_quarters,
    wide_haar,
    wide_lbp,
)
from handcraft.features.haar.shapes import GRIDS, TYPES, count_shapes, shapes_at
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import absolute, at, convert, load, maximum, minimum, put, splat, store, total
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.boosting import (
    BINS,
    WEIGHT_TOTAL,
    best_threshold,
    clear_histogram,
    log_odds,
    resample,
    subset_loss,
)
from handcraft.learn.ranking import best_first

_MOST_FEATURES = 300_000  # a larger window's are a random choice
_DRAWN = 4096  # samples of each class in hand
_ROUNDS_PER_DRAW = 6
_SCREENED = {"haar": 256, "lbp": 1024}  # samples of each class
_FRESH = {"haar": 2400, "lbp": 500}  # features
_FINALISTS = 64
_RUN = 16  # samples of one class in a row, whatever the size of a pack
_RATE = 0.8
_SMOOTH = 0.03
_KEY_UNITS = np.array([1 << 40, 1 << 20, 1 << 30, 1, 1 << 10])  # of a shape's columns
_NUDGES = np.array([-1, 0, 0, 1])


class Pool(NamedTuple):
    """All the features to choose from."""

    method: str
    shapes: Array  # rows of type, x, y, cell width, cell height, in the order of their keys
    keys: Array
    arrays: tuple[Array, Array, Array, Array]  # nodes, pieces, weights and offsets, as the kernels take them


class Stump(NamedTuple):
    rectangles: Array
    weights: Array
    threshold: float
    subset: Array
    leaves: Array  # left, right


def _union(first: Array, second: Array) -> Array:
    """As `np.union1d`, whose hashing takes ten times as long."""
    both = np.sort(np.concatenate([first, second]))
    return both[np.diff(both, prepend=-1) > 0]


def _rectangles(method: str, shapes: Array) -> tuple[Array, Array]:
    """In OpenCV's form: the whole feature weighs -1, and its bright cells enough to make up for it."""
    kind, x, y, w, h = shapes.T
    rectangles, weights = np.zeros((len(shapes), 3, 4), np.int32), np.zeros((len(shapes), 3), np.float32)
    if method == "lbp":
        rectangles[:, 0], weights[:, 0] = shapes[:, 1:], 1
        return rectangles, weights
    columns, rows = GRIDS[kind].T
    four = (columns > 1) & (rows > 1)
    rectangles[:, 0] = np.column_stack([x, y, w * columns, h * rows])
    rectangles[:, 1] = np.column_stack([x + w * (columns > 1), y + h * (columns == 1), w, h])
    rectangles[:, 2] = np.column_stack([x, y + h, w, h]) * four[:, None]
    weights[:] = np.column_stack([np.full(len(x), -1), np.maximum(columns, rows), 2 * four])
    return rectangles, weights


@lru_cache(maxsize=2)
def feature_pool(method: str, window: tuple[int, int]) -> Pool:
    width, height = window
    if method == "haar":
        count = count_shapes(width, height)
        ranks = np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_FEATURES), replace=False))
        shapes = shapes_at(ranks, width, height, list(range(len(TYPES))))
    else:
        y, x, h, w = np.indices((height, width, height // 3, width // 3), np.int32).reshape(4, -1)
        shapes = np.column_stack([0 * x, x, y, w + 1, h + 1])[(x + 3 * w + 3 <= width) & (y + 3 * h + 3 <= height)]
        shapes = shapes[:: -(-len(shapes) // _MOST_FEATURES)]
    rectangles, weights = _rectangles(method, shapes)
    upright = np.zeros(len(shapes), bool)
    nodes, pieces, corners = (
        haar_features(rectangles, weights, upright) if method == "haar" else lbp_features(shapes[:, 1:])
    )
    return Pool(
        method, shapes, shapes @ _KEY_UNITS, (frozen(nodes), pieces, frozen(weights), packed_offsets(corners, window))
    )


def feature_values(pool: Pool, feature: int, packs: Packs) -> Array:
    """Normalised Haar values, or LBP codes, as float32."""
    values = np.empty(len(packs.gains), np.float32)
    _all_values(packs, pool.arrays, pool.method == "lbp", feature, values)
    return values


def goes_left(stump: Stump, values: Array) -> Array:
    if len(stump.subset):
        return np.unpackbits(stump.subset, bitorder="little").view(bool)[values.astype(np.intp)]
    return values < np.float32(stump.threshold)


class StumpSearch:
    def __init__(self, pool: Pool, random: np.random.Generator) -> None:
        self.pool, self.random = pool, random
        self._best, self._pack = np.zeros(0, np.int64), Packer()

    def use(self, patches: Array, places: Array, positives: int) -> None:
        """Search on `patches[places]` from now on. The positives come first."""
        self._patches, self._places, self._positives, self._round = patches, places, positives, 0

    def best_feature(self, weights: Array) -> int:
        method, positives = self.pool.method, self._positives
        if self._round % _ROUNDS_PER_DRAW == 0:
            drawn = (
                resample(weights[:positives], _DRAWN, self.random),
                positives + resample(weights[positives:], _DRAWN, self.random),
            )
            # Runs of the two classes take turns, so that any stretch is a fair sample.
            self._drawn = np.stack([self.random.permutation(part).reshape(-1, _RUN) for part in drawn], axis=1).ravel()
            self._packs, self._drawn_weights = (
                self._pack(self._patches, self._places[self._drawn]),
                weights[self._drawn],
            )
        change = (weights[self._drawn] / self._drawn_weights).reshape(-1, 2, _RUN)
        counts = frozen(change * (WEIGHT_TOTAL / change.sum(axis=(0, 2), keepdims=True)), np.int32)
        screened = 2 * _SCREENED[method] // LANES
        first = self._round * screened % len(self._packs.tables)
        self._round += 1
        fresh = self.random.integers(len(self.pool.keys), size=_FRESH[method])
        candidates = _union(fresh, self._neighbours(self._best, len(fresh) // 3))
        finalists = self._ranked(candidates, counts, first, first + screened, 64, _FINALISTS)
        finalists = _union(finalists, self._best[1:17])
        self._best = self._ranked(finalists, counts, 0, len(self._packs.tables), BINS, 32)
        finalists = _union(self._best[:1], self._neighbours(self._best[:2], 24))
        return int(self._ranked(finalists, counts, 0, len(self._packs.tables), BINS, 1)[0])

    def fit(self, feature: int, values: Array, weights: Array) -> Stump:
        """The feature's best stump on all samples."""
        positives, lbp = self._positives, self.pool.method == "lbp"
        threshold, subset = 0.0, np.zeros(0, np.uint8)
        if lbp:
            codes = values.astype(np.intp)
            surplus = np.bincount(codes[:positives], weights[:positives], BINS) - np.bincount(
                codes[positives:], weights[positives:], BINS
            )
            # A rare code goes the way of the codes one bit from it.
            surplus += _SMOOTH * surplus[np.arange(BINS)[:, None] ^ 1 << np.arange(8)].sum(axis=1)
            subset = np.packbits(surplus < 0, bitorder="little")
        else:
            threshold = _threshold(values, frozen(weights), positives, scratch("histogram", 2 * BINS, np.int32))
        rectangles, rectangle_weights = _rectangles(self.pool.method, self.pool.shapes[feature : feature + 1])
        stump = Stump(rectangles[0], rectangle_weights[0], threshold, subset, np.zeros(2))
        left = weights * goes_left(stump, values)
        positive, negative = (
            np.array([part.sum(), 1 - part.sum()]).clip(0) for part in (left[:positives], left[positives:])
        )
        return stump._replace(leaves=(_RATE * log_odds(positive, negative, 1e-3)).astype(np.float32))

    def _neighbours(self, features: Array, count: int) -> Array:
        if not len(features):
            return features
        keys = self.pool.keys[features[self.random.integers(len(features), size=count)]]
        keys += _NUDGES[self.random.integers(4, size=(count, 4))] @ _KEY_UNITS[1:]
        keys.sort()  # which makes the search quick
        return np.minimum(self.pool.keys.searchsorted(keys), len(self.pool.keys) - 1)

    def _ranked(self, candidates: Array, counts: Array, first: int, end: int, bins: int, kept: int) -> Array:
        losses = np.empty(len(candidates), np.float32)
        packs = Packs(self._packs.tables[first:end], self._packs.gains[first * LANES : end * LANES])
        counts = counts.reshape(-1)[first * LANES : end * LANES]

        def rate(part: slice) -> None:
            work = (
                scratch("values", len(counts), np.float32),
                scratch("bins", len(counts), np.int32),
                scratch("histogram", 2 * BINS, np.int32),
            )
            _rate(
                packs, self.pool.arrays, self.pool.method == "lbp", candidates[part], counts, bins, work, losses[part]
            )

        parallel_map(rate, chunks(len(candidates), -(-len(candidates) // 2)))
        return candidates[best_first(-losses, kept)]


@kernel
def _all_values(packs: Packs, arrays: tuple[Array, ...], lbp: bool, feature: int, values: Array) -> None:
    nodes, pieces, weights, offsets = arrays
    tables, pairs, first = packs.tables, nodes[feature, PAIRS], nodes[feature, FIRST]
    weight, counts = nodes[feature, WEIGHT], pieces[nodes[feature, PIECES] :]
    columns, down = four(offsets, first), at(offsets, first + 4) - at(offsets, first)
    corners = (
        (columns, columns, columns)
        if lbp or pairs == WIDE
        else (columns, four(offsets, first + 4), four(offsets, first + 8))
    )
    for pack in range(len(tables)):
        base = pack * tables.shape[1]
        if lbp:
            fields = (
                narrow_lbp(tables, base, columns, down, pairs == UNSIGNED)
                if pairs
                else wide_lbp(tables, base, offsets, first, counts[0])
            )
            store(values, pack * LANES, convert(lbp_codes(fields), np.float32))
            continue
        if pairs == WIDE:
            sums = wide_haar(tables, base, offsets, first, (counts[0], counts[1], counts[2]), weights[feature])
        else:
            sums = narrow_haar(tables, base, corners, pairs, weight)
        store(values, pack * LANES, swap_quarters(sums) * load(packs.gains, pack * LANES, LANES))


@inline
def _spread(values: Array, count: int, bins: int) -> tuple[float, float]:
    """Where the first bin starts, and the bins to a unit, so that they span all but the tails of the first values."""
    sums = splat(0, np.float32, _RUN)
    for start in range(0, count, _RUN):
        sums += load(values, start, _RUN)
    mean, sums = total(sums) / count, splat(0, np.float32, _RUN)
    for start in range(0, count, _RUN):
        sums += absolute(load(values, start, _RUN) - mean)
    reach = 3.5 * total(sums) / count + 1e-6
    return mean - reach, bins / (2 * reach)


@kernel
def _rate(
    packs: Packs,
    arrays: tuple[Array, ...],
    lbp: bool,
    candidates: Array,
    counts: Array,
    bins: int,
    work: tuple[Array, ...],
    losses: Array,
) -> None:
    values, places, histogram = work
    bins = BINS if lbp else bins
    for index, feature in enumerate(candidates):
        _all_values(packs, arrays, lbp, feature, values)
        low, density = (0.0, 1.0) if lbp else _spread(values, min(len(values), 256), bins)
        for start in range(0, len(values), _RUN):
            place = minimum(maximum((load(values, start, _RUN) - low) * density, 0), bins - 1)
            store(places, start, convert(place, np.int32) + (start // _RUN & 1) * BINS)
        clear_histogram(histogram, bins)
        for sample in range(len(values)):
            put(histogram, at(places, sample), at(histogram, at(places, sample)) + at(counts, sample))
        losses[index] = subset_loss(histogram) if lbp else best_threshold(histogram, bins)[0]


@kernel
def _threshold(values: Array, weights: Array, positives: int, histogram: Array) -> float:
    low, density = _spread(values, len(values) & -_RUN, BINS)
    clear_histogram(histogram, BINS)
    for sample in range(len(values)):
        place = int(min(max((values[sample] - low) * density, 0), BINS - 1)) + BINS * (sample >= positives)
        put(histogram, place, at(histogram, place) + int(weights[sample] * WEIGHT_TOTAL))
    return low + (best_threshold(histogram, BINS)[1] + 1) / density
