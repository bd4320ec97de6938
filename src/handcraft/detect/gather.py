"""Collecting a scan's hits in bounded memory, even from a scorer that accepts every window."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.ranking import best_first

T = TypeVar("T")

MOST_GATHERED = 1_000_000  # for each scorer: more than suppression looks at
_JOBS_IN_HAND = 32  # before their hits are thinned out


def gather_hits(run: Callable[[T], Array], jobs: Sequence[T], empty: Array, most: int | None) -> Array:
    """The rows that the jobs give, in order, on all cores. Each ends with its score, and the best `most` are kept."""
    parts = [empty]
    for some in chunks(len(jobs), _JOBS_IN_HAND):
        parts += parallel_map(run, jobs[some])
        if most is not None and sum(map(len, parts)) > most:
            parts = [best_hits(np.concatenate(parts), most)]
    return np.concatenate(parts)


def join_hits(parts: Sequence[Array], empty: Array) -> Array:
    """A small image mostly gives one part or none, which needs no copy."""
    if len(parts) > 1:
        return np.concatenate(parts)
    return parts[0] if parts else empty


def best_hits(rows: Array, most: int | None) -> Array:
    """In their own order. Of equal ones, the first are kept."""
    return rows if most is None or len(rows) <= most else rows[np.sort(best_first(rows[:, -1], most))]
