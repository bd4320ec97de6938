"""Neighbour grouping, as OpenCV does it: similar boxes form a group, and large groups give their mean."""

from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel

_FAR = 1 << 40  # beyond any coordinate
_SORTED_BY = np.array([0, 1, 3, 2])  # the last decides first


class Groups(NamedTuple):
    boxes: Array  # (n, 4) int32 x y w h
    counts: Array  # int32
    scores: Array  # each group's best


NO_GROUPS = Groups(frozen(np.zeros((0, 4)), np.int32), frozen([], np.int32), frozen([]))


def ungrouped(boxes: Array, scores: Array) -> Groups:
    return Groups(boxes, np.ones(len(boxes), np.int32), scores)


def group_boxes(boxes: Array, scores: Array, threshold: int, eps: float = 0.2, *, single: bool = True) -> Groups:
    """Keep the groups of more than `threshold` boxes. `single` takes the means in float32, as cascades do."""
    count = len(boxes)
    if count <= max(threshold, 0):
        return NO_GROUPS
    boxes, scores = np.ascontiguousarray(boxes, np.int32), np.ascontiguousarray(scores, np.float64)
    most, order = count // max(threshold + 1, 1), np.lexsort(boxes.T.take(_SORTED_BY, 0))
    means, members, best = np.empty((most, 4), np.int32), np.empty(most, np.int32), np.empty(most)
    work = np.empty((2, count), np.int64), np.empty((count, 6), np.int64), np.empty(count)
    kept = _group(boxes, scores, order, threshold, eps, single, *work, means, members, best)
    return Groups(means[:kept], members[:kept], best[:kept])


def clip_groups(groups: Groups, size: tuple[int, int]) -> Groups:
    """Cut the boxes to the image, and drop those outside it."""
    if not len(groups.boxes) or _within(groups.boxes, *size):
        return groups
    boxes = groups.boxes.copy()
    boxes[:, 2:] = np.minimum(boxes[:, :2] + boxes[:, 2:], size)
    np.maximum(boxes[:, :2], 0, out=boxes[:, :2])
    boxes[:, 2:] -= boxes[:, :2]
    inside = (boxes[:, 2] > 0) & (boxes[:, 3] > 0)
    return Groups(boxes[inside], groups.counts[inside], groups.scores[inside])


@kernel
def _within(boxes: Array, width: int, height: int) -> bool:
    for x, y, w, h in boxes:  # noqa: SIM110 (a kernel has no generators)
        if not (0 <= x < x + w <= width and 0 <= y < y + h <= height):
            return False
    return True


@inline
def _root(parents: Array, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@inline
def _seek(boxes: Array, order: Array, low: int, end: int, wanted: tuple[int, int, int, int]) -> int:
    """The first place from `low` on whose (w, h, y, x) is not less than `wanted`. It is usually near."""
    high, stride = end, 1
    while low < high:
        middle = min(low + stride - 1, (low + high) >> 1)
        box = order[middle]
        if (boxes[box, 2], boxes[box, 3], boxes[box, 1], boxes[box, 0]) < wanted:
            low, stride = middle + 1, min(2 * stride, end)
        else:
            high = middle
    return low


@inline
def _link_box(
    boxes: Array, order: Array, first: int, place: int, end: int, reach: int, parents: Array, chains: Array
) -> int:
    """Join a box to the similar ones from `place` to `end`, which have one size. Gives the first row in reach.

    In each row those are one run. `chains` leads past the part of a run that is joined already.
    """
    x, y, w, h = boxes[first]
    w2, h2 = boxes[order[place], 2], boxes[order[place], 3]
    left, right = x - reach + max(w - w2, 0), x + reach + min(w - w2, 0)
    top, bottom = y - reach + max(h - h2, 0), y + reach + min(h - h2, 0)
    start = place = _seek(boxes, order, place, end, (w2, h2, top, -_FAR))
    joined = -1
    while place < end and boxes[order[place], 1] <= bottom:
        column, row = boxes[order[place], 0], boxes[order[place], 1]
        if left <= column <= right:
            one, other = _root(parents, first), _root(parents, order[place])
            parents[max(one, other)] = min(one, other)
            if joined >= 0:
                chains[joined] = place
            joined = _root(chains, place)
            place = joined + 1
        else:
            place, joined = _seek(boxes, order, place, end, (w2, h2, row + (column > right), left)), -1
    return start


@inline
def _link(boxes: Array, order: Array, eps: float, parents: Array, chains: Array) -> None:
    """Join all similar boxes. `order` sorts them by (w, h, y, x), so that no pair that is far apart is tried."""
    count, start = len(order), 0
    while start < count:
        w, h = boxes[order[start], 2], boxes[order[start], 3]
        end, other = _seek(boxes, order, start, count, (w, h, _FAR, _FAR)), start
        while other < count and boxes[order[other], 2] - w <= eps * (w + h):
            w2, h2 = boxes[order[other], 2], boxes[order[other], 3]
            last = _seek(boxes, order, other, count, (w2, h2, _FAR, _FAR))
            reach = int(np.floor(min(max(eps * (w + min(h, h2)) * 0.5, -1.0), _FAR / 4)))
            if max(w2 - w, abs(h2 - h)) <= 2 * reach:
                for first in order[start:end]:
                    if other < last:
                        other = _link_box(boxes, order, first, other, last, reach, parents, chains)
            other = last
        start = end


@kernel
def _group(
    boxes: Array,
    scores: Array,
    order: Array,
    threshold: int,
    eps: float,
    single: bool,
    links: Array,
    groups: Array,
    highest: Array,
    means: Array,
    members: Array,
    best: Array,
) -> int:
    """Fill the last three arrays, in the order of the groups' first members, and count the groups."""
    parents, chains = links[0], links[1]
    for index in range(len(boxes)):
        parents[index], chains[index], highest[index] = index, index, -np.inf
        for column in range(6):
            groups[index, column] = 0
    _link(boxes, order, eps, parents, chains)
    count = _average(boxes, scores, threshold, single, parents, groups, highest)
    _drop_inner(groups, count, eps)
    kept = 0
    for index in range(count):
        if groups[index, 5]:
            for side in range(4):
                means[kept, side] = groups[index, side]
            members[kept], best[kept], kept = groups[index, 4], highest[index], kept + 1
    return kept


@inline
def _average(
    boxes: Array, scores: Array, threshold: int, single: bool, parents: Array, groups: Array, best: Array
) -> int:
    """Fill `groups` with a row (x, y, w, h, members, kept) for each that is large enough, and count them."""
    for index in range(len(boxes)):
        root = _root(parents, index)
        for side in range(4):
            groups[root, side] += boxes[index, side]
        groups[root, 4] += 1
        best[root] = max(best[root], scores[index])
    count = 0
    for root in range(len(boxes)):
        members = groups[root, 4]
        if members > threshold:
            for side in range(4):
                summed = groups[root, side]
                mean = np.float32(summed) * (np.float32(1) / np.float32(members)) if single else summed * (1 / members)
                groups[count, side] = np.rint(mean)
            groups[count, 4], groups[count, 5], best[count] = members, 1, best[root]
            count += 1
    return count


@inline
def _drop_inner(groups: Array, count: int, eps: float) -> None:
    for outer in range(count):
        x, y, w, h, members, _ = groups[outer]
        dx, dy = np.rint(w * eps), np.rint(h * eps)
        for index in range(count):
            inner = groups[index]
            if (
                index == outer
                or inner[0] < x - dx
                or inner[1] < y - dy
                or (inner[4] >= 3 and members <= max(3, inner[4]))
            ):
                continue
            if inner[0] + inner[2] <= x + w + dx and inner[1] + inner[3] <= y + h + dy:
                inner[5] = 0
