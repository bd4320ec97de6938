"""OpenCV's way through the pyramid, as a plan for our scanner: its scales, steps, rounding and lost rows."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import accumulate, repeat
from operator import mul
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.scan import CascadeScan
from handcraft.detect.pyramid import Level, Pyramid
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import kernel
from handcraft.opencv.grouping import NO_GROUPS

MAX_SCALES = 10_000
Size = tuple[int, int]


class _Plan(NamedTuple):
    scan: CascadeScan
    scales: Array


def opencv_hits(
    pyramid: Pyramid, cascade: Cascade, factor: float, smallest: Size, largest: Size, most: int | None = None
) -> tuple[Array, Array]:
    """The int32 boxes (x, y, w, h) that OpenCV would go on to group, and their last stage's sums; the best `most`."""
    plan = _planner(cascade)(pyramid.size, factor, smallest, largest)
    if not len(hits := plan.scan.rows(pyramid, most)):
        return NO_GROUPS.boxes, NO_GROUPS.scores
    boxes, scores = np.empty((len(hits), 4), np.int32), np.empty(len(hits))
    _place(hits, plan.scales, *cascade.window, plan.scan.unit, boxes, scores)
    return boxes, scores


@kernel
def _place(hits: Array, scales: Array, width: int, height: int, unit: float, boxes: Array, scores: Array) -> None:
    for index, (level, x, y, summed) in enumerate(hits):
        for side, value in enumerate((x, y, width, height)):
            boxes[index, side] = np.rint(np.float32(value) * scales[level])
        scores[index] = summed * unit


@lru_cache(maxsize=256)
def _scales(window: Size, factor: float, count: int, smallest: Size, largest: Size) -> Array:
    """Those of the first `count` whose windows are within the limits, or else the nearest to `smallest`."""
    scales = np.array(list(accumulate(repeat(factor, count - 1), mul, initial=1.0)), np.float32)
    boxes = np.rint(np.array(window, np.float32) * scales[:, None]).astype(np.float64)
    kept = ((boxes >= smallest) & (boxes <= largest)).all(axis=1)
    return scales[kept] if kept.any() else scales[[((boxes - smallest) ** 2).sum(axis=1).argmin()]]


@lru_cache(maxsize=32)
def _planner(cascade: Cascade) -> Callable[[Size, float, Size, Size], _Plan]:
    """Many plans are kept, but few cascades: some programs load theirs again for each image."""
    return lru_cache(maxsize=1024)(partial(_plan, cascade))


def _plan(cascade: Cascade, size: Size, factor: float, smallest: Size, largest: Size) -> _Plan:
    window, count, scale, last = cascade.window, 0, 1.0, 1.0
    while scale < 2**31 and round(window[0] * scale) <= size[0] and round(window[1] * scale) <= size[1]:
        count, last, scale = count + 1, scale, scale * factor
        if count > MAX_SCALES:
            raise HandcraftError(f"scaleFactor {factor!r} would give more than {MAX_SCALES:,} scales")
    if not count:
        return _Plan(CascadeScan((), cascade), np.zeros(0, np.float32))
    if not all(largest):  # the image's size; cut to what can matter, so that many sizes share their scales
        largest = min(size[0], int(window[0] * last) + 2), min(size[1], int(window[1] * last) + 2)
    scales = _scales(window, factor, count, smallest, largest)
    sizes = np.rint(np.array(size, np.float32) / scales[:, None]).astype(int).tolist()
    stripes = max(1, -(-(sizes[0][0] - window[0] + 1) // 32))
    levels = []
    for scale, (width, height) in zip(scales.tolist(), sizes, strict=True):
        step, positions = 2 if scale < 2 else 1, height - window[1] + 1
        positions = min(positions, stripes * step * max(1, -(-(positions // step) // stripes)))
        levels.append(Level(0, (width, height), (0, 0, width, positions + window[1] - 1), (scale, scale), step))
    return _Plan(CascadeScan(tuple(levels), cascade, skip=True), scales)
