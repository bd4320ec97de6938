"""The labelled objects' turned rectangles, and how far detections' angles are from theirs."""

from collections.abc import Sequence

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.geometry import tightest_rectangle, wrapped
from handcraft.kernels.buffers import Array

_NEARLY_SQUARE = 1.2  # the longer side over the shorter
_ROUND = 0.87  # of its rectangle that an outline fills, at most: a disc has 0.79, and an octagon 0.83
_UPRIGHT = 0.01  # degrees


def object_rectangles(samples: Sequence[Sample]) -> list[Array] | None:
    """(objects, 5) for each sample, with NaN where there is no outline or a round one. None if no object is turned."""
    found = [np.full((len(sample.boxes), 5), np.nan) for sample in samples]
    for rectangles, sample in zip(found, samples, strict=True):
        for index, outline in enumerate(sample.outlines):
            if outline is not None:
                width, height = (rectangle := tightest_rectangle(outline))[2:4]
                if width > _NEARLY_SQUARE * height or _area(outline) > _ROUND * width * height:
                    rectangles[index] = rectangle
    # Some formats write upright boxes as four corners, which says nothing of the objects' angles.
    return found if any((np.abs(wrapped(each[:, 4], 90)) > _UPRIGHT).any() for each in found) else None


def angle_errors(found: Array, objects: Array) -> Array:
    """Degrees between the long sides of paired rectangles, or any sides if the object is nearly square."""
    found, objects = (each[~np.isnan(objects[:, 4])] for each in (found, objects))
    turns = found[:, 4] + 90 * (found[:, 3] > found[:, 2]) - objects[:, 4]
    return np.abs(np.where(objects[:, 2] > _NEARLY_SQUARE * objects[:, 3], wrapped(turns, 180), wrapped(turns, 90)))


def _area(outline: Array) -> float:
    x, y = outline.T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
