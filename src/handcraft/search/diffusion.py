"""Spreading a query's similarity along the graph of its candidates' nearest neighbours (Zhou et al., 2003).

An image that is far from the query, but joined to it by a chain of close ones, probably shows the same kind of thing.
The graph is made for each query from a shortlist, so an index stores none and building it stays linear.
"""

import numpy as np

from handcraft.kernels.buffers import Array

_NEIGHBOURS = 8
_PERSISTENCE = 0.9  # the share that moves on at each step
_STEPS = 20


def diffuse(similarities: Array, start: Array) -> Array:
    """What reaches each node from the amounts in `start`. `similarities` is square, with more than one row."""
    count = len(start)
    others = np.where(np.eye(count, dtype=bool), -np.inf, similarities)
    kept = min(_NEIGHBOURS, count - 1)
    sources, targets = np.arange(count).repeat(kept), np.argpartition(-others, kept - 1)[:, :kept].ravel()
    sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    weights = np.maximum(others[sources, targets], 0) ** 3
    scales = 1 / np.sqrt(np.bincount(sources, weights, count) + 1e-12)
    weights = weights * _PERSISTENCE * scales[sources] * scales[targets]
    reached = start
    for _ in range(_STEPS):
        reached = start + np.bincount(targets, weights * reached[sources], count)
    return reached
