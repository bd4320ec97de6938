"""Trees of depth 3 on differences of bytes, for 32 samples at once. Scanning and training both run them here."""

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline
from handcraft.kernels.lanes import Lanes, at, convert, join, load, look_up, select, splat

NODES, LEAVES = 7, 8
BATCH = 4  # trees between a soft cascade's checks
UNIT = 1 / 256  # of leaves and sums
WIDTH = 32  # lanes


@inline
def _exceeds(values: Array, base: int, offsets: Array, thresholds: Array, node: int) -> Lanes:
    first, second = at(offsets, 2 * node), at(offsets, 2 * node + 1)
    return load(values, base + first, WIDTH) - load(values, base + second, WIDTH) > at(thresholds, node)


@inline
def _subtree(values: Array, base: int, offsets: Array, thresholds: Array, root: int, side: int) -> Lanes:
    one = splat(1, np.uint8, WIDTH)
    left = select(_exceeds(values, base, offsets, thresholds, root + 3 + 2 * side), one, 0)
    right = select(_exceeds(values, base, offsets, thresholds, root + 4 + 2 * side), one, 0) + 2
    return select(_exceeds(values, base, offsets, thresholds, root + 1 + side), right, left)


@inline
def reached_leaves(values: Array, base: int, offsets: Array, thresholds: Array, tree: int) -> Lanes:
    """The leaf of each of the 32 samples at `values[base:]`. `offsets` lead from there to each node's two cells."""
    root = tree * NODES
    left, right = (
        _subtree(values, base, offsets, thresholds, root, 0),
        _subtree(values, base, offsets, thresholds, root, 1),
    )
    return select(_exceeds(values, base, offsets, thresholds, root), right + 4, left)


@inline
def leaf_values(leaves: Array, tree: int, reached: Lanes) -> Lanes:
    eight = load(leaves, tree * LEAVES, LEAVES)
    return convert(look_up(join(join(eight, eight), join(eight, eight)), reached), np.int16)
