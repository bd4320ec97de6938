"""Non-maximum suppression: by IoU, and by one box lying mostly within another."""

import numpy as np

from handcraft.detect.geometry import shared_area, with_axes
from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import bits, load, lowest_bit, maximum, minimum

CONTAINED = 0.75  # of the smaller box's area
SAME_OBJECT = 0.6  # the IoU at which boxes of different classes are rivals
NEIGHBOURS = 0.5  # the IoU with a kept box from which others vote for it


def suppress(boxes: Array, overlap: float, classes: Array) -> Array:
    """For boxes in order of falling score: the index of the kept box that suppresses each, or its own if it is kept."""
    leaders = np.zeros(len(boxes), np.int64)
    if len(boxes) > 1:
        _suppress(frozen(boxes, np.float64), frozen(classes, np.int64), overlap, *_workspace(len(boxes)), leaders)
    return leaders


def vote(boxes: Array, votes: Array, overlap: float) -> tuple[Array, Array]:
    """Suppress boxes of one class. Gives each kept box as the mean of its neighbours by their votes, and their sum."""
    count = len(boxes)
    sums = np.zeros((count, 5))
    kept = _vote(frozen(boxes, np.float64), frozen(votes, np.float64), overlap, *_workspace(count), sums)
    return sums[:kept, :4], sums[:kept, 4]


def suppress_rectangles(rectangles: Array, overlap: float, contained: float = 1.0, most: int | None = None) -> Array:
    """For turned rectangles in order of falling score: the indices of the first `most` that are kept.

    One goes if its IoU with a kept one exceeds `overlap`, or if they share more than `contained` of the smaller.
    """
    kept = np.empty(len(rectangles) if most is None else min(most, len(rectangles)), np.int64)
    circles = np.zeros((3, round_up(len(kept), 16)), np.float32)
    return kept[: _suppress_rectangles(with_axes(rectangles), float(overlap), float(contained), circles, kept)]


@kernel
def _suppress_rectangles(rectangles: Array, overlap: float, contained: float, circles: Array, kept: Array) -> int:
    count = 0
    for index in range(len(rectangles)):
        if count == len(kept):
            break
        if not _is_suppressed(rectangles, index, overlap, contained, circles, kept[:count]):
            circles[0, count], circles[1, count] = rectangles[index, 0], rectangles[index, 1]
            circles[2, count], kept[count], count = rectangles[index, 6], index, count + 1
    return count


@inline
def _is_suppressed(
    rectangles: Array, index: int, overlap: float, contained: float, circles: Array, kept: Array
) -> bool:
    """Only those whose circles touch its own can overlap it."""
    area, size = 4 * rectangles[index, 2] * rectangles[index, 3], circles.shape[1]
    for start in range(0, len(kept), 16):
        across, down = (
            load(circles, start, 16) - rectangles[index, 0],
            load(circles, size + start, 16) - rectangles[index, 1],
        )
        reach = load(circles, 2 * size + start, 16) + rectangles[index, 6]
        touching = bits(across * across + down * down < reach * reach) & (1 << min(len(kept) - start, 16)) - 1
        while touching:
            other, touching = kept[start + lowest_bit(touching)], touching & touching - 1
            others = 4 * rectangles[other, 2] * rectangles[other, 3]
            limit = min((area + others) * overlap / (1 + overlap), 1.000001 * contained * min(area, others))
            if limit < min(area, others) and shared_area(rectangles, other, rectangles, index) > limit:
                return True
    return False


def _workspace(count: int) -> tuple[Array, Array]:
    return np.zeros((5, round_up(count, 8)), np.float32), np.empty(count, np.int64)


@kernel
def _suppress(boxes: Array, classes: Array, overlap: float, kept: Array, origins: Array, leaders: Array) -> None:
    count = 0
    for index in range(len(boxes)):
        place = _lead(boxes[index], np.float32(classes[index]), overlap, kept, count)
        if place == count:
            origins[count], count = index, count + 1
        leaders[index] = origins[place]


@kernel
def _vote(boxes: Array, votes: Array, overlap: float, kept: Array, origins: Array, sums: Array) -> int:
    count = 0
    for index in range(len(boxes)):
        place = _lead(boxes[index], np.float32(0), overlap, kept, count)
        if place == count:
            origins[count], count = index, count + 1
        x1, y1, x2, y2 = boxes[index]
        left, top, right, bottom = boxes[origins[place]]
        shared = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        if shared >= NEIGHBOURS * ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared):
            for column, value in enumerate((x1, y1, x2, y2, 1.0)):
                sums[place, column] += votes[index] * value
    for place in range(count):
        for column in range(4):
            sums[place, column] /= sums[place, 4]
    return count


@inline
def _lead(box: Array, kind: np.float32, overlap: float, kept: Array, count: int) -> int:
    """The place of the first of the `count` kept boxes that suppresses `box`. If none does, it takes the next place."""
    x1, y1, x2, y2 = np.float32(box[0]), np.float32(box[1]), np.float32(box[2]), np.float32(box[3])
    area, size = (x2 - x1) * (y2 - y1), kept.shape[1]
    for start in range(0, count, 8):
        left, top = load(kept, start, 8), load(kept, size + start, 8)
        right, bottom = load(kept, 2 * size + start, 8), load(kept, 3 * size + start, 8)
        width, height = minimum(right, x2) - maximum(left, x1), minimum(bottom, y2) - maximum(top, y1)
        if not bits((width > 0) & (height > 0)):
            continue
        shared, areas = maximum(width, 0) * maximum(height, 0), (right - left) * (bottom - top)
        union, same = areas + area - shared, load(kept, 4 * size + start, 8) == kind
        close = (shared > union * overlap) | (shared > minimum(areas, area) * CONTAINED)
        rivals = bits((same & close) | (~same & (shared > union * SAME_OBJECT)))
        if rivals:
            return start + lowest_bit(rivals)
    kept[0, count], kept[1, count], kept[2, count], kept[3, count], kept[4, count] = x1, y1, x2, y2, kind
    return count
