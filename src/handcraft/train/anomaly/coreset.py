"""Choosing the good patches to keep: greedy k-centre selection (Sener and Savarese, 2018), in batches."""

import numpy as np

from handcraft.anomaly.products import Nearest
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, load, multiply_pairs, put, splat, total
from handcraft.kernels.threads import chunks, parallel_map

_BATCH, _POOL = 128, 1024
_ROWS = 1 << 15


def choose_coreset(rows: Array, count: int, random: np.random.Generator, typical: float = 0.25) -> Array:
    """The numbers of up to `count` int16 rows, whose length is a multiple of 16.

    A `typical` share is drawn at random, so that common patches have close neighbours. The rest cover the rare ones.
    """
    if len(rows) <= count:
        return np.arange(len(rows))
    chosen = [random.choice(len(rows), max(int(count * typical), 1), replace=False)]
    distances = np.full(len(rows), np.iinfo(np.int32).max, np.int32)
    while (left := count - sum(map(len, chosen))) > 0:
        _approach(rows, Nearest(rows[chosen[-1]]), distances)
        distances[chosen[-1]] = -1
        pool = np.sort(np.argsort(distances, kind="stable")[-_POOL:]) if len(rows) < 4 * _POOL else _largest(distances)
        picked = np.empty(min(left, _BATCH), np.int64)
        _farthest_first(frozen(rows[pool]), distances[pool], picked)
        chosen.append(pool[picked])
    return np.unique(np.concatenate(chosen))


def _largest(distances: Array) -> Array:
    return np.flatnonzero(distances >= np.partition(distances, -_POOL)[-_POOL])[: 2 * _POOL]


def _approach(rows: Array, nearest: Nearest, distances: Array) -> None:
    def approach(part: slice) -> None:
        np.minimum(distances[part], nearest(rows[part])[1], out=distances[part])

    parallel_map(approach, chunks(len(rows), _ROWS))


@kernel
def _farthest_first(rows: Array, distances: Array, picked: Array) -> None:
    count, length = rows.shape
    for number in range(len(picked)):
        best = 0
        for row in range(count):
            if at(distances, row) > at(distances, best):
                best = row
        put(picked, number, best)
        for row in range(count):
            sums = splat(0, np.int32, 8)
            for k in range(0, length, 16):
                difference = load(rows, row * length + k, 16) - load(rows, best * length + k, 16)
                sums += multiply_pairs(difference, difference)
            put(distances, row, min(at(distances, row), total(sums)))
