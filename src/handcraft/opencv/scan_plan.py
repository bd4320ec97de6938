"""OpenCV's way through the pyramid, as a plan for our scanner: its scales, steps, rounding and lost rows."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.scan import CascadeScan
from handcraft.detect.pyramid import Level, Pyramid
from handcraft.kernels.buffers import Array, frozen

MAX_SCALES = 10_000
_NO_BOXES = frozen(np.zeros((0, 4)), np.int32)
Size = tuple[int, int]


class _Plan(NamedTuple):
    scan: CascadeScan
    scales: Array


def opencv_hits(
    pyramid: Pyramid, cascade: Cascade, factor: float, smallest: Size, largest: Size, most: int | None = None
) -> tuple[Array, Array]:
    """The int32 boxes (x, y, w, h) that OpenCV would go on to group, and their last stage's sums; the best `most`."""
    plan = _plan(pyramid.size, cascade, factor, smallest, largest)
    hits = plan.scan(pyramid, most)
    if not len(hits.x):
        return _NO_BOXES, hits.scores
    windows = np.empty((len(hits.x), 4), np.float32)
    windows[:, 0], windows[:, 1], windows[:, 2:] = hits.x, hits.y, cascade.window
    return np.rint(windows * plan.scales[hits.levels, None]).astype(np.int32), hits.scores


@lru_cache(maxsize=256)
def _plan(size: Size, cascade: Cascade, factor: float, smallest: Size, largest: Size) -> _Plan:
    window, fitting, scale = cascade.window, [], 1.0
    while scale < 2**31 and round(window[0] * scale) <= size[0] and round(window[1] * scale) <= size[1]:
        fitting.append(scale)
        scale *= factor
        if len(fitting) > MAX_SCALES:
            raise HandcraftError(f"scaleFactor {factor!r} would give more than {MAX_SCALES:,} scales")
    scales = np.array(fitting, np.float32)
    if not fitting:
        return _Plan(CascadeScan((), cascade), scales)
    boxes = np.rint(np.array(window, np.float32) * scales[:, None]).astype(np.float64)
    kept = ((boxes >= smallest) & (boxes <= (largest if all(largest) else size))).all(axis=1)
    scales = scales[kept] if kept.any() else scales[[((boxes - smallest) ** 2).sum(axis=1).argmin()]]
    sizes = np.rint(np.array(size, np.float32) / scales[:, None]).astype(int).tolist()
    stripes = max(1, -(-(sizes[0][0] - window[0] + 1) // 32))
    levels = []
    for scale, (width, height) in zip(scales.tolist(), sizes, strict=True):
        step, positions = 2 if scale < 2 else 1, height - window[1] + 1
        positions = min(positions, stripes * step * max(1, -(-(positions // step) // stripes)))
        levels.append(Level(0, (width, height), (0, 0, width, positions + window[1] - 1), (scale, scale), step))
    return _Plan(CascadeScan(tuple(levels), cascade, skip=True), scales)
