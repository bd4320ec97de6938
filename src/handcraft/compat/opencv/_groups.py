"""`cv2.groupRectangles`, and the same step at the end of a detection."""

from typing import Any

import numpy as np

from handcraft.compat.opencv._arguments import integer, whole_rows
from handcraft.core.arguments import real_number
from handcraft.kernels.buffers import Array
from handcraft.opencv.grouping import Groups, group_boxes, ungrouped


def groupRectangles(rectList: Any, groupThreshold: int, eps: float = 0.2) -> tuple[Any, Any]:
    """The mean box of each group of more than `groupThreshold` similar boxes, and the size of each group."""
    boxes, threshold = whole_rows("rectList", rectList, 4), integer("groupThreshold", groupThreshold)
    groups = grouped(boxes, np.zeros(len(boxes)), threshold, real_number("eps", eps, 0))
    return or_empty(groups.boxes, groups.counts)


def grouped(boxes: Array, scores: Array, threshold: int, eps: float = 0.2, *, single: bool = True) -> Groups:
    return group_boxes(boxes, scores, threshold, eps, single=single) if threshold > 0 else ungrouped(boxes, scores)


def or_empty(*columns: Array) -> Any:
    """OpenCV gives an empty tuple in place of each empty array."""
    return columns if len(columns[0]) else ((),) * len(columns)
