"""Neighbour grouping, as OpenCV does it: similar boxes form a group, and large groups give their mean."""

from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel


class Groups(NamedTuple):
    boxes: Array  # (n, 4) int32 x y w h
    counts: Array  # int32
    scores: Array  # each group's best


def ungrouped(boxes: Array, scores: Array) -> Groups:
    return Groups(boxes, np.ones(len(boxes), np.int32), scores)


def group_boxes(boxes: Array, scores: Array, threshold: int, eps: float = 0.2, *, single: bool = True) -> Groups:
    """Keep the groups of more than `threshold` boxes. `single` takes the means in float32, as cascades do."""
    count = len(boxes)
    if not count:
        return ungrouped(boxes, scores)
    wide = frozen(boxes, np.int64)
    groups, best = np.zeros((count, 6), np.int64), np.full(count, -np.inf)
    count = _group(
        wide, frozen(scores, np.float64), wide[:, 0].argsort(), threshold, eps, single, np.arange(count), groups, best
    )
    kept = groups[:count, 5].nonzero()[0]
    return Groups(groups[kept, :4].astype(np.int32), groups[kept, 4].astype(np.int32), best[kept])


def clip_groups(groups: Groups, size: tuple[int, int]) -> Groups:
    """Cut the boxes to the image, and drop those outside it."""
    boxes = groups.boxes.copy()
    boxes[:, 2:] = np.minimum(boxes[:, :2] + boxes[:, 2:], size)
    np.maximum(boxes[:, :2], 0, out=boxes[:, :2])
    boxes[:, 2:] -= boxes[:, :2]
    inside = (boxes[:, 2] > 0) & (boxes[:, 3] > 0)
    return Groups(boxes[inside], groups.counts[inside], groups.scores[inside])


@inline
def _root(parents: Array, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@inline
def _link(boxes: Array, from_left: Array, eps: float, parents: Array) -> None:
    for place, first in enumerate(from_left):
        x, y, w, h = boxes[first]
        for second in from_left[place + 1 :]:
            if boxes[second, 0] - x > eps * (w + h) * 0.5:
                break
            if abs(boxes[second, 1] - y) > eps * (w + h) * 0.5:
                continue
            dx, dy, w2, h2 = boxes[second, 0] - x, boxes[second, 1] - y, boxes[second, 2], boxes[second, 3]
            if max(dx, abs(dy), abs(dx + w2 - w), abs(dy + h2 - h)) <= eps * (min(w, w2) + min(h, h2)) * 0.5:
                one, other = _root(parents, first), _root(parents, second)
                parents[max(one, other)] = min(one, other)


@kernel
def _group(
    boxes: Array,
    scores: Array,
    from_left: Array,
    threshold: int,
    eps: float,
    single: bool,
    parents: Array,
    groups: Array,
    best: Array,
) -> int:
    """Fill `groups` with rows (x, y, w, h, members, kept) in the order of their first members, and count them."""
    _link(boxes, from_left, eps, parents)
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
    return count
