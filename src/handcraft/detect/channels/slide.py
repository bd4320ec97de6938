"""A forest over one band of channels, in groups of 32 neighbouring windows."""

from typing import NamedTuple

import numpy as np

from handcraft.detect.channels.compute import CELL
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, routine
from handcraft.kernels.lanes import add_saturated, at, bits, lane, lowest_bit, put, splat
from handcraft.learn.trees import BATCH, WIDTH, leaf_values, reached_leaves


class PackedTrees(NamedTuple):
    """All the forests end to end."""

    offsets: Array
    thresholds: Array
    leaves: Array
    rejection_thresholds: Array
    forests: Array  # rows of: first batch, end batch, cell columns, cell rows


@inline
def _record(hits: Array, count: int, forest: int, band: Array, x: int, y: int, score: int) -> int:
    if count < len(hits):
        for column, value in enumerate((forest, band[0], band[3] + CELL * x, band[4] + CELL * y, np.int64(score))):
            put(hits, 5 * count + column, value)
    return count + 1


@routine
def slide(cells: Array, band: Array, trees: PackedTrees, forest: int, hits: Array, count: int) -> int:
    offsets, thresholds, leaves, rejection_thresholds, forests = trees
    first, end, width, height = forests[forest]
    columns = min(band[7], band[5] - width + 1)
    for y in range(min(band[8], band[6] - height + 1)):
        for x in range(0, columns, WIDTH):
            base, live = y * cells.shape[1] * cells.shape[2] + x, (1 << min(columns - x, WIDTH)) - 1
            sums, batch = splat(0, np.int16, WIDTH), first
            while batch < end and live:
                added = splat(0, np.int16, WIDTH)
                for tree in range(batch * BATCH, (batch + 1) * BATCH):
                    added += leaf_values(leaves, tree, reached_leaves(cells, base, offsets, thresholds, tree))
                sums = add_saturated(sums, added)
                live &= bits(sums >= at(rejection_thresholds, batch))
                batch += 1
            while live:
                place, live = lowest_bit(live), live & live - 1
                count = _record(hits, count, forest, band, x + place, y, lane(sums, place))
    return count
