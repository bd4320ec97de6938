"""Picking the best of many scores without sorting them all."""

import numpy as np

from handcraft.kernels.buffers import Array


def best_first(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores, in order. Of equal ones, the first comes first."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    above = np.flatnonzero(scores >= least)
    return above[np.argsort(-scores[above], kind="stable")[:count]]
