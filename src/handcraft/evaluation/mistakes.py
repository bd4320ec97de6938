"""A detector's false positives and misses at its threshold, each with its likely cause."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import iou
from handcraft.evaluation.boxes import DetectorEvaluation
from handcraft.evaluation.matching import box_flags, match_detections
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

    @property
    def size(self) -> float:
        return float(_shorter_sides(self.box))


class Sorted(NamedTuple):
    false: list[Case]  # the most confident first
    missed: list[Case]  # the lowest score first, and then the largest
    found_sizes: list[float]


def sort_out(result: DetectorEvaluation) -> Sorted:
    false, missed, sizes = [], [], []
    for sample, found in zip(result.samples, result.found, strict=True):
        found = found[np.isin(found.labels, list(result.classes))]
        matches, kept = match_detections(found, sample, iou=result.iou), found.scores >= result.threshold
        overlaps = iou(found.boxes, sample.boxes)
        own = overlaps * (found.labels[:, None] == np.array(sample.labels, np.str_))
        for index in np.flatnonzero(matches.false & kept):
            cause = _false_cause(own[index].max(initial=0), overlaps[index].max(initial=0), result.iou)
            false.append(Case(sample, found.boxes[index], str(found.labels[index]), float(found.scores[index]), cause))
        for index in np.flatnonzero(~box_flags(sample)[0] & np.isin(sample.labels, list(result.classes))):
            mine = matches.box == index
            if (mine & kept).any():
                sizes.append(float(_shorter_sides(sample.boxes[index])))
                continue
            near = (own[kept & matches.false, index] >= _TOUCHING).any()
            cause = Cause.MISPLACED if near else Cause.WEAK if mine.any() else Cause.UNSEEN
            score = float(found.scores[mine].max(initial=0))
            missed.append(Case(sample, sample.boxes[index], sample.labels[index], score, cause))
    false.sort(key=lambda case: -case.score)
    missed.sort(key=lambda case: (case.score, -case.size))
    return Sorted(false, missed, sizes)


def _false_cause(own_overlap: float, any_overlap: float, needed: float) -> Cause:
    if own_overlap >= needed:
        return Cause.DUPLICATE
    if any_overlap >= needed:
        return Cause.OTHER_CLASS
    return Cause.MISPLACED if own_overlap >= _TOUCHING else Cause.BACKGROUND


def _shorter_sides(boxes: Array) -> Array:
    return (boxes[..., 2:] - boxes[..., :2]).min(axis=-1)
