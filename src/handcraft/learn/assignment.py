"""Giving points to words, and summing what each word gets. Fitting and encoding both stand on this one step."""

import math

import numpy as np

from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import at, bits, lane, load, lowest_bit, maximum, multiply_add, part, put, store
from handcraft.kernels.threads import chunks
from handcraft.learn.affine import Affine

_REACH = 7.0  # a Gaussian whose share is under exp(-7) of the best one's gets nothing
_CACHED_SCORES = 1 << 16


class Assigner:
    """Scores words by an affine map of a point's terms: its values, and for Gaussians their squares too."""

    def __init__(self, scores: Affine, *, soft: bool) -> None:
        self._scores, self._soft = scores, soft

    @classmethod
    def nearest(cls, centres: Array) -> "Assigner":
        """Each point goes to the nearest centre."""
        return cls(Affine(centres.T, -0.5 * np.square(centres, dtype=float).sum(axis=1)), soft=False)

    @classmethod
    def mixture(cls, weights: Array, means: Array, variances: Array) -> "Assigner":
        """Each point is shared between diagonal Gaussians by their posterior probabilities."""
        precisions = 1 / variances.astype(float)
        bias = np.log(weights) + 0.5 * (np.log(precisions) - means**2 * precisions).sum(axis=1)
        return cls(Affine(np.hstack([means * precisions, -0.5 * precisions]).T, bias), soft=True)

    def words(self, points: Array) -> Array:
        """The best word of each point."""
        best = [self._scores.padded(self._terms(points[rows])).argmax(axis=1) for rows in self._chunks(points)]
        return np.concatenate(best) if best else np.empty(0, np.intp)

    def tally(
        self, points: Array, cells: Array | None = None, cell_count: int = 1, *, moments: bool = True
    ) -> tuple[Array, Array]:
        """The counts (cells, words), and the sums of terms (cells, words, terms), which is empty without `moments`.

        `cells` (n, k) lists the k cells, each below `cell_count`, in which a point counts.
        """
        cells = np.zeros((len(points), 1), np.int32) if cells is None else cells
        counts = np.zeros((cell_count, self._scores.outputs))
        sums = np.zeros((*counts.shape, self._scores.inputs if moments else 0), np.float32)
        chosen, shares = np.empty(self._scores.outputs, np.int64), np.empty(self._scores.outputs, np.float32)
        for rows in self._chunks(points):
            terms = self._terms(points[rows])
            scores = self._scores.padded(terms)
            _tally(terms, scores, self._soft, frozen(cells[rows], np.int32), chosen, shares, counts, sums)
        return counts, sums

    def _chunks(self, points: Array) -> list[slice]:
        return chunks(len(points), max(_CACHED_SCORES // self._scores.outputs, 48))

    def _terms(self, points: Array) -> Array:
        """Soft ones lie in a buffer that this thread's next call reuses."""
        if not self._soft:
            return frozen(points, np.float32)
        terms = scratch("terms", (len(points), 2 * points.shape[1]), np.float32)
        _with_squares(frozen(points, np.float32), terms)
        return frozen(terms)


@kernel
def _with_squares(points: Array, terms: Array) -> None:
    count, length = points.shape
    for row in range(count):
        source, target = row * length, 2 * row * length
        for k in range(0, length - 7, 8):
            values = load(points, source + k, 8)
            store(terms, target + k, values)
            store(terms, target + length + k, values * values)
        for k in range(length & -8, length):
            put(terms, target + k, at(points, source + k))
            put(terms, target + length + k, at(points, source + k) * at(points, source + k))


@inline
def _choose(scores: Array, row: int, soft: bool, chosen: Array, shares: Array) -> int:
    """List the words of one point with their shares, and return their number."""
    width = scores.shape[1]
    wide = load(scores, row * width, 16)
    for word in range(16, width, 16):
        wide = maximum(wide, load(scores, row * width + word, 16))
    eight = maximum(part(wide, 0, 8, 1), part(wide, 8, 8, 1))
    four = maximum(part(eight, 0, 4, 1), part(eight, 4, 4, 1))
    best = max(max(lane(four, 0), lane(four, 1)), max(lane(four, 2), lane(four, 3)))
    lowest, count = best - np.float32(_REACH if soft else 0), 0
    for start in range(0, width, 64):
        close = 0  # one mask for 64 words: fewer branches to guess
        for word in range(start, min(start + 64, width), 16):
            close |= bits(load(scores, row * width + word, 16) >= lowest) << (word - start)
        while close and start + lowest_bit(close) < len(chosen):
            put(chosen, count, start + lowest_bit(close))
            if not soft:
                put(shares, 0, 1)
                return 1
            close &= close - 1
            count += 1
    mass = np.float32(0)
    for number in range(count):
        put(shares, number, math.exp(at(scores, row * width + at(chosen, number)) - best))
        mass += at(shares, number)
    for number in range(count):
        put(shares, number, at(shares, number) / mass)
    return count


@kernel
def _tally(
    terms: Array, scores: Array, soft: bool, cells: Array, chosen: Array, shares: Array, counts: Array, sums: Array
) -> None:
    _, words, length = sums.shape
    for row in range(len(terms)):
        source = row * terms.shape[1]
        for number in range(_choose(scores, row, soft, chosen, shares)):
            share = at(shares, number)
            for level in range(row * cells.shape[1], (row + 1) * cells.shape[1]):
                slot = at(cells, level) * words + at(chosen, number)
                put(counts, slot, at(counts, slot) + share)
                target = slot * length
                for k in range(0, length - 15, 16):
                    store(
                        sums, target + k, multiply_add(load(terms, source + k, 16), share, load(sums, target + k, 16))
                    )
                for k in range(length & -16, length - 3, 4):
                    store(sums, target + k, load(terms, source + k, 4) * share + load(sums, target + k, 4))
                for k in range(length & -4, length):
                    put(sums, target + k, at(sums, target + k) + share * at(terms, source + k))
