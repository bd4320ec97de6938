"""Turning held-out scores into probabilities, and into the levels that keep a costly class from being missed."""

from statistics import NormalDist

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import softmax


def class_weights(classes: Array) -> Array:
    """Weights that sum to 1, and to the same for each class that is present."""
    weights = 1 / np.bincount(classes)[classes]
    return weights / weights.sum()


def fit_inverse_temperature(scores: Array, classes: Array) -> float:
    """The factor of `scores` (images, views, classes) whose softmax has the least log loss.

    As in Platt's method the truth is doubted by one image, or a set without errors would give certainty.
    """
    centred = scores.astype(float) - scores.mean(axis=2, keepdims=True)
    doubt = 1 / (len(classes) + 2)
    wanted = (1 - doubt) * centred[np.arange(len(classes)), :, classes]
    weights, spread = class_weights(classes), max(float(centred.std()), 1e-9)
    low, high = -6.0, 6.0
    for _ in range(14):  # the loss is convex, so halve on the sign of its slope
        middle = (low + high) / 2
        expected = (softmax(centred * (np.exp(middle) / spread)) * centred).sum(axis=2)
        low, high = (middle, high) if weights @ (wanted - expected).sum(axis=1) > 0 else (low, middle)
    return float(np.exp(low) / spread)


def class_threshold(probabilities: Array, recall: float) -> float:
    """The level that a share `recall` of new images should reach, from held-out probabilities of their own class."""
    ordered = np.sort(probabilities).clip(1e-12, 1 - 1e-12)
    if rank := int((1 - recall) * (len(ordered) + 1) + 1e-9):
        return min(float(ordered[min(rank, len(ordered)) - 1]), 0.5)
    # Too few images to have seen so rare a case: extend the tail of their log odds.
    odds = np.log(ordered / (1 - ordered))
    tail = odds.mean() - odds.std(ddof=1) * NormalDist().inv_cdf(min(recall, 0.999))
    return float(np.clip(1 / (1 + np.exp(-tail)), 1e-12, min(ordered[0], 0.5)))
