"""Adding up a stage for a list of groups of sixteen windows: feature by feature, each over all the groups."""

from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import FIRST, LAST, LEFT, NAME, NODE, PAIRS, PIECES, RIGHT, WEIGHT, WIDE
from handcraft.detect.cascade.program import Program
from handcraft.detect.cascade.values import LANES, four, lbp_in_subset, narrow_haar, narrow_lbp, wide_haar, wide_lbp
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, routine
from handcraft.kernels.lanes import Lanes, at, bits, join, load, select, splat, store

GROUPS = 128  # at most, in a list
# The sections of `Groups.numbers`: two with a value for each lane, one for each group, and two lists. An item of a
# list is a pair: the group's slot, which is its first lane, and where its windows lie in the table.
SUMS, STARTS, LIVES = (index * (GROUPS + 3) * LANES for index in range(3))
LISTED, WAITING, SECTIONS = (LIVES + index * GROUPS for index in (1, 3, 5))


class Groups(NamedTuple):
    numbers: Array
    gains: Array


@inline
def _decide(
    numbers: Array, reached: Array | None, slot: int, left: Lanes, outcomes: tuple[Lanes, Lanes], name: int
) -> None:
    """A stump adds to the sum. In a tree, the lanes that have reached this node move on."""
    if reached is None:
        store(numbers, SUMS + slot, load(numbers, SUMS + slot, LANES) + (left & outcomes[0]))
    else:
        chosen = select(left < 0, outcomes[0], outcomes[1])
        if name > 1:
            chosen = select(load(reached, slot, LANES) == name, chosen, load(reached, slot, LANES))
        store(reached, slot, chosen)


@inline
def _below(values: Lanes, gains: Array, slot: int, threshold: float) -> Lanes:
    return select(values * load(gains, slot, LANES) < threshold, splat(-1, np.int32, LANES), 0)


@inline
def _haar_node(
    program: Program,
    table: Array,
    offsets: Array,
    groups: Groups,
    reached: Array | None,
    node: int,
    listed: range,
    pairs: int,
) -> None:
    nodes, numbers, row = program.nodes, groups.numbers, node * NODE
    first, weight, name = at(nodes, row + FIRST), at(nodes, row + WEIGHT), at(nodes, row + NAME)
    outcomes = splat(at(nodes, row + LEFT), np.int32, LANES), splat(at(nodes, row + RIGHT), np.int32, LANES)
    threshold = at(program.thresholds, node)
    if pairs == WIDE:
        counts, weights = program.pieces[at(nodes, row + PIECES) :], program.weights[node]
        pieces, factors = (at(counts, 0), at(counts, 1), at(counts, 2)), (weights[0], weights[1], weights[2])
        for index in listed:
            slot = at(numbers, index)
            values = wide_haar(table, at(numbers, index + 1), offsets, first, pieces, factors)
            _decide(numbers, reached, slot, _below(values, groups.gains, slot, threshold), outcomes, name)
        return
    corners = four(offsets, first), four(offsets, first + 4), four(offsets, first + 8)
    for index in listed:
        slot = at(numbers, index)
        values = narrow_haar(table, at(numbers, index + 1), corners, pairs, weight)
        _decide(numbers, reached, slot, _below(values, groups.gains, slot, threshold), outcomes, name)


@inline
def _lbp_node(
    program: Program,
    subsets: Array,
    table: Array,
    offsets: Array,
    numbers: Array,
    reached: Array | None,
    node: int,
    listed: range,
) -> None:
    nodes, row = program.nodes, node * NODE
    first, name = at(nodes, row + FIRST), at(nodes, row + NAME)
    outcomes = splat(at(nodes, row + LEFT), np.int32, LANES), splat(at(nodes, row + RIGHT), np.int32, LANES)
    low, high = load(subsets, 32 * node, 16), load(subsets, 32 * node + 16, 16)
    subset = join(low, low), join(high, high)
    if at(nodes, row + PAIRS) == WIDE:
        for index in listed:
            slot = at(numbers, index)
            fields = wide_lbp(
                table, at(numbers, index + 1), offsets, first, at(program.pieces, at(nodes, row + PIECES))
            )
            _decide(numbers, reached, slot, lbp_in_subset(fields, subset), outcomes, name)
        return
    columns, down = four(offsets, first), at(offsets, first + 4) - at(offsets, first)
    for index in listed:
        slot = at(numbers, index)
        fields = narrow_lbp(table, at(numbers, index + 1), columns, down)
        _decide(numbers, reached, slot, lbp_in_subset(fields, subset), outcomes, name)


@inline
def _at_node(numbers: Array, reached: Array, listed: range, name: int) -> range:
    """Deep in a tree, many groups have no live lane at a node."""
    if name <= 5:
        return listed
    end = WAITING
    for index in listed:
        slot = at(numbers, index)
        store(numbers, end, load(numbers, index, 2))
        end += 2 * (bits(load(reached, slot, LANES) == name) & at(numbers, LIVES + (slot >> 4)) != 0)
    return range(WAITING, end, 2)


@routine
def add_nodes(
    program: Program,
    subsets: Array | None,
    table: Array,
    offsets: Array,
    groups: Groups,
    reached: Array | None,
    nodes: range,
    count: int,
) -> None:
    """Add the leaves of `nodes` to the sums of the first `count` groups in the list.

    `reached` has a value for each lane. It is None if all the trees are stumps, which compiles their branches away.
    """
    numbers = groups.numbers
    for node in nodes:
        name, listed = at(program.nodes, node * NODE + NAME), range(LISTED, LISTED + 2 * count, 2)
        if reached is not None:
            listed = _at_node(numbers, reached, listed, name)
        if subsets is None:
            pairs = at(program.nodes, node * NODE + PAIRS)
            if pairs == 1:  # with a constant, each gets a loop of its own
                _haar_node(program, table, offsets, groups, reached, node, listed, np.int32(1))  # type: ignore[arg-type]
            elif pairs == 2:
                _haar_node(program, table, offsets, groups, reached, node, listed, np.int32(2))  # type: ignore[arg-type]
            else:
                _haar_node(program, table, offsets, groups, reached, node, listed, pairs)
        else:
            _lbp_node(program, subsets, table, offsets, numbers, reached, node, listed)
        if reached is not None:
            for index in range(LISTED, LISTED + 2 * count * at(program.nodes, node * NODE + LAST), 2):
                slot = at(numbers, index)
                store(numbers, SUMS + slot, load(numbers, SUMS + slot, LANES) + load(reached, slot, LANES))
