"""Non-maximum suppression: by IoU, and by one box lying mostly within another."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import bits, load, lowest_bit, maximum, minimum

CONTAINED = 0.75  # of the smaller box's area
SAME_OBJECT = 0.6  # the IoU at which boxes of different classes are rivals


def suppress(boxes: Array, overlap: float, classes: Array | None = None) -> Array:
    """For boxes in order of falling score: the index of the kept box that suppresses each, or its own if it is kept."""
    count = len(boxes)
    table = np.zeros((count, 5), np.float32)
    table[:, :4], table[:, 4] = boxes, 0 if classes is None else classes
    leaders = np.empty(count, np.int64)
    _suppress(frozen(table), overlap, np.zeros((5, round_up(count, 8)), np.float32), np.empty(count, np.int64), leaders)
    return leaders


@kernel
def _suppress(boxes: Array, overlap: float, kept: Array, origins: Array, leaders: Array) -> None:
    count, size = 0, kept.shape[1]
    for index in range(len(boxes)):
        x1, y1, x2, y2, kind = boxes[index]
        area = (x2 - x1) * (y2 - y1)
        leaders[index] = index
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
                leaders[index] = origins[start + lowest_bit(rivals)]
                break
        if leaders[index] == index:
            for column in range(5):
                kept[column, count] = boxes[index, column]
            origins[count] = index
            count += 1
