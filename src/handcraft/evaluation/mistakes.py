"""A detector's false positives and misses at its threshold, each with its likely cause."""

from enum import Enum
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.evaluation.boxes import DetectorEvaluation
from handcraft.evaluation.matching import box_flags
from handcraft.kernels.buffers import Array

_TOUCHING = 0.2  # IoU


class Cause(Enum):
    BACKGROUND = "on background"
    MISPLACED = "badly placed"
    DUPLICATE = "found twice"
    OTHER_CLASS = "on another class"
    WEAK = "below the threshold"
    UNSEEN = "not seen"


class Case(NamedTuple):
    sample: Sample
    box: Array
    label: str
    score: float
    cause: Cause
    size: float  # its shorter side, which for a turned object is less than its box's


class Sorted(NamedTuple):
    false: list[Case]  # the most confident first
    missed: list[Case]  # the lowest score first, and then the largest
    found_sizes: list[float]


def sort_out(result: DetectorEvaluation) -> Sorted:
    false, missed, sizes = [], [], []
    images = zip_longest(result.samples, result.found, result.pairs, result.matches, result.rectangles or ())
    for sample, found, pairs, matches, rectangles in images:
        sides, found_sides = _shorter_sides(sample.boxes, rectangles), _shorter_sides(found.boxes, found.rectangles)
        kept, objects = found.scores >= result.threshold, len(sample.boxes)
        own = pairs.overlap * pairs.same_class
        best_own, best = (_largest(pairs.detection, overlaps, len(found)) for overlaps in (own, pairs.overlap))
        for index in np.flatnonzero(matches.false & kept & np.isin(found.labels, list(result.classes))):
            cause = _false_cause(best_own[index], best[index], result.iou)
            label, score = str(found.labels[index]), float(found.scores[index])
            false.append(Case(sample, found.boxes[index], label, score, cause, found_sides[index]))
        near = _largest(pairs.box, own * (kept & matches.false)[pairs.detection], objects) >= _TOUCHING
        scores = _largest(matches.box[matches.true], found.scores[matches.true], objects)
        for index in np.flatnonzero(~box_flags(sample)[0] & np.isin(sample.labels, list(result.classes))):
            if scores[index] >= result.threshold:
                sizes.append(sides[index])
                continue
            cause = Cause.MISPLACED if near[index] else Cause.WEAK if scores[index] >= 0 else Cause.UNSEEN
            score = max(float(scores[index]), 0)
            missed.append(Case(sample, sample.boxes[index], sample.labels[index], score, cause, sides[index]))
    false.sort(key=lambda case: -case.score)
    missed.sort(key=lambda case: (case.score, -case.size))
    return Sorted(false, missed, sizes)


def _largest(owners: Array, values: Array, count: int) -> Array:
    """Of each owner's values, or -1 if it has none."""
    largest = np.full(count, -1.0)
    np.maximum.at(largest, owners, values)
    return largest


def _false_cause(own_overlap: float, any_overlap: float, needed: float) -> Cause:
    if own_overlap >= needed:
        return Cause.DUPLICATE
    if any_overlap >= needed:
        return Cause.OTHER_CLASS
    return Cause.MISPLACED if own_overlap >= _TOUCHING else Cause.BACKGROUND


def _shorter_sides(boxes: Array, rectangles: Array | None) -> list[float]:
    upright = (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
    return list(upright if rectangles is None else np.fmin(upright, rectangles[:, 2:4].min(axis=1)))
