"""Adding up a stage for a list of groups of windows: feature by feature, each over all the groups."""

from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import FIRST, LAST, LEFT, NAME, NODE, PAIRS, PIECES, RIGHT, UNSIGNED, WEIGHT, WIDE
from handcraft.detect.cascade.program import Program
from handcraft.detect.cascade.values import (
    LANES,
    four,
    lbp_in_subset,
    narrow_haar,
    narrow_lbp,
    reaching,
    subset_halves,
    swap_quarters,
    wide_haar,
    wide_lbp,
)
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline
from handcraft.kernels.lanes import Lanes, at, bits, convert, load, lowest_bit, put, select, splat, store

GROUPS = 64  # at most, in a list: a word has a bit for each
# The sections of `Groups.numbers`: each lane's sum; where the pack's windows came from; for each group, a bit for each
# live window; and two lists. An item of a list is a group's slot, which is its first lane, and its table position.
SUMS, STARTS, LIVES = 0, GROUPS * LANES, (GROUPS + 1) * LANES
LISTED, WAITING, SECTIONS = (LIVES + index * GROUPS for index in (1, 3, 5))
_LANE_BITS = LANES.bit_length() - 1


class Groups(NamedTuple):
    numbers: Array
    gains: Array
    visitors: Array  # for each node of a deep tree, and last for the current one: a bit for each group that goes there


@inline
def lives(numbers: Array, slot: int) -> int:
    """A bit for each live window of a group."""
    return at(numbers, LIVES + (slot >> _LANE_BITS)) & 0xFFFF_FFFF


@inline
def set_lives(numbers: Array, slot: int, live: int) -> None:
    put(numbers, LIVES + (slot >> _LANE_BITS), live)


@inline
def _decide(
    numbers: Array, reached: Array | None, slot: int, left: Lanes, outcomes: tuple[Lanes, Lanes], name: int
) -> None:
    """A stump adds to the sum. In a tree, the lanes that have reached this node move on."""
    if reached is None:
        store(numbers, SUMS + slot, load(numbers, SUMS + slot, LANES) + (left & outcomes[0]))
    else:
        chosen = select(left < 0, outcomes[0], outcomes[1])
        if name:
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
    form: int,
) -> None:
    nodes, row = program.nodes, node * NODE
    first, name = at(nodes, row + FIRST), at(nodes, row + NAME)
    outcomes = splat(at(nodes, row + LEFT), np.int32, LANES), splat(at(nodes, row + RIGHT), np.int32, LANES)
    subset = subset_halves(subsets, node)
    if form == WIDE:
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
        fields = narrow_lbp(table, at(numbers, index + 1), columns, down, form == UNSIGNED)
        _decide(numbers, reached, slot, lbp_in_subset(fields, subset), outcomes, name)


@inline
def _enter_tree(groups: Groups, reached: Array, count: int, hopeless: int, sure: int) -> None:
    """Send to a deep tree's root only the windows whose fate in this stage is still open."""
    numbers, visitors = groups.numbers, 0
    for index in range(count):
        slot = at(numbers, LISTED + 2 * index)
        sums = load(numbers, SUMS + slot, LANES)
        live = lives(numbers, slot) & reaching(sums, hopeless + 1)
        set_lives(numbers, slot, live)
        store(reached, slot, convert(sums < sure, np.int32))
        visitors |= 1 << index if live & ~reaching(sums, sure) else 0
    put(groups.visitors, 0, visitors)


@inline
def _list_visitors(groups: Groups, place: int) -> range:
    """Deep in a tree, most groups have no live window at a node."""
    numbers, visitors, end = groups.numbers, at(groups.visitors, place), WAITING
    put(groups.visitors, place, 0)
    put(groups.visitors, len(groups.visitors) - 1, visitors)
    while visitors:
        store(numbers, end, load(numbers, LISTED + 2 * lowest_bit(visitors), 2))
        visitors, end = visitors & visitors - 1, end + 2
    return range(WAITING, end, 2)


@inline
def _send_to_children(groups: Groups, reached: Array, left: int, right: int) -> None:
    """Tell each child of the current node which of its visitors go on there."""
    numbers, visitors, leftward, rightward = groups.numbers, groups.visitors[-1], 0, 0
    while visitors:
        slot, own = at(numbers, LISTED + 2 * lowest_bit(visitors)), visitors & -visitors
        names, live = swap_quarters(load(reached, slot, LANES)), lives(numbers, slot)
        leftward |= own if bits(names == left) & live else 0
        rightward |= own if bits(names == right) & live else 0
        visitors ^= own
    for name, arriving in ((left, leftward), (right, rightward)):
        if name & 1:
            groups.visitors[name >> 1] |= arriving


@inline
def _add_leaves(numbers: Array, reached: Array, count: int) -> None:
    for index in range(LISTED, LISTED + 2 * count, 2):
        slot = at(numbers, index)
        store(numbers, SUMS + slot, load(numbers, SUMS + slot, LANES) + load(reached, slot, LANES))


@inline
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
        if reached is not None and program.deep:
            if name == 1:
                _enter_tree(groups, reached, count, at(program.bounds, 2 * node), at(program.bounds, 2 * node + 1))
            listed = _list_visitors(groups, name >> 1)
        pairs = at(program.nodes, node * NODE + PAIRS)
        if subsets is None:
            if pairs == 1:  # with a constant, each gets a loop of its own
                _haar_node(program, table, offsets, groups, reached, node, listed, np.int32(1))  # type: ignore[arg-type]
            elif pairs == 2:
                _haar_node(program, table, offsets, groups, reached, node, listed, np.int32(2))  # type: ignore[arg-type]
            else:
                _haar_node(program, table, offsets, groups, reached, node, listed, pairs)
        elif pairs == 1:
            _lbp_node(program, subsets, table, offsets, numbers, reached, node, listed, np.int32(1))  # type: ignore[arg-type]
        else:
            _lbp_node(program, subsets, table, offsets, numbers, reached, node, listed, pairs)
        left, right = at(program.nodes, node * NODE + LEFT), at(program.nodes, node * NODE + RIGHT)
        if reached is not None and program.deep and (left | right) & 1:
            _send_to_children(groups, reached, left, right)
        if reached is not None and at(program.nodes, node * NODE + LAST):
            _add_leaves(numbers, reached, count)
