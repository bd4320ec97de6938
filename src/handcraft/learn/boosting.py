"""What the boosted learners share: sample weights, resampling, and splits found from histograms of bytes.

A histogram holds the positives' weights in its first 256 bins and the negatives' in the next. Weights are integers,
so that no sum depends on its order. A split's loss is Real AdaBoost's: the sum over its sides of sqrt(P × N).
"""

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline
from handcraft.kernels.lanes import at, convert, lane, load, minimum, running_total, select, splat, square_root, store

BINS = 256
WEIGHT_TOTAL = 2**29  # of each class
_HEAVIEST = 30  # times the mean weight, so that a wrong label cannot take over


def balanced_weights(scores: Array, positives: int) -> Array:
    """AdaBoost's weights for scores that list the positives first, scaled so that each class sums to 1."""
    weights = scores.astype(np.float32)
    for part, sign in ((weights[:positives], -1), (weights[positives:], 1)):
        part *= sign
        np.exp(np.maximum(part - part.max(), -60), out=part)
        np.minimum(part, _HEAVIEST * part.mean(), out=part)
        part /= part.sum()
    return weights


def resample(weights: Array, count: int, random: np.random.Generator) -> Array:
    """`count` indices in ascending order, each as often as its weight deserves, give or take one."""
    running = np.cumsum(weights, dtype=np.float64)
    marks = (np.arange(count) + random.random()) * (running[-1] / count)
    return np.minimum(running.searchsorted(marks, "right"), len(weights) - 1)


def log_odds(positive: Array, negative: Array, prior: float) -> Array:
    """A leaf's value from the weights that reach it. `prior` tames leaves that few samples reach."""
    return 0.5 * np.log((positive + prior) / (negative + prior))


@inline
def clear_histogram(histogram: Array, bins: int) -> None:
    for start in range(0, bins, 8):
        store(histogram, start, splat(0, np.int32, 8))
        store(histogram, BINS + start, splat(0, np.int32, 8))


@inline
def best_threshold(histogram: Array, bins: int) -> tuple[float, int]:
    """The least loss of a split between neighbouring bins, and the last bin on its left. Leaves running totals."""
    for first in (0, BINS):
        carry = splat(0, np.int32, 8)
        for start in range(first, first + bins, 8):
            sums = running_total(load(histogram, start, 8))
            store(histogram, start, sums + carry)
            carry += lane(sums, 7)
    positive, negative = at(histogram, bins - 1), at(histogram, BINS + bins - 1)
    least, places = splat(np.inf, np.float32, 8), splat(0, np.int32, 8)
    for start in range(0, bins, 8):
        left, others = load(histogram, start, 8), load(histogram, BINS + start, 8)
        losses = square_root(convert(left, np.float32) * convert(others, np.float32))
        losses += square_root(convert(positive - left, np.float32) * convert(negative - others, np.float32))
        places, least = select(losses < least, start, places), minimum(losses, least)
    best = 0
    for index in range(1, 8):
        if lane(least, index) < lane(least, best):
            best = index
    return lane(least, best), lane(places, best) + best


@inline
def subset_loss(histogram: Array) -> float:
    """The loss of sending each bin to the side of its heavier class."""
    right = wrong = missed = rejected = 0
    for index in range(BINS):
        positive, negative = at(histogram, index), at(histogram, BINS + index)
        accepted = positive > negative
        right, wrong = right + positive * accepted, wrong + negative * accepted
        missed, rejected = missed + positive, rejected + negative
    return np.sqrt(float(right) * wrong) + np.sqrt(float(missed - right) * (rejected - wrong))
