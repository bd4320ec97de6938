"""Which detections in one image are right. The rules are those of the COCO benchmark."""

from typing import NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect import detections
from handcraft.detect.detections import Detections, areas, intersections
from handcraft.kernels.buffers import Array


class Matches(NamedTuple):
    """One entry for each detection, in the order given. Exactly one of the three masks is set."""

    true: Array
    false: Array
    ignored: Array  # it lies on an ignored box or in a crowd
    box: Array  # the index of the sample's box that it matched, or -1


def match_detections(found: Detections, sample: Sample, *, iou: float = 0.5) -> Matches:
    """From the best score down, each detection takes the free box of its class that it overlaps most.

    Ignored boxes take any number of the detections that are left. A crowd's overlap is the share of the detection
    that lies within it.
    """
    ignored, crowds = box_flags(sample)
    overlaps = detections.iou(found.boxes, sample.boxes)
    if crowds.any():
        shared = intersections(found.boxes, sample.boxes[crowds])
        overlaps[:, crowds] = shared / np.maximum(areas(found.boxes), 1e-12)[:, None]
    allowed = (overlaps >= min(iou, 1 - 1e-10)) & (found.labels[:, None] == np.array(sample.labels, np.str_))
    box, true = np.full(len(found), -1), np.zeros(len(found), bool)
    free = ~ignored
    order = np.argsort(-found.scores, kind="stable")
    for index in order[allowed.any(1)[order]]:
        candidates = np.flatnonzero(allowed[index] & free)
        true[index] = len(candidates) > 0
        if not true[index]:
            candidates = np.flatnonzero(allowed[index] & ignored)
        if len(candidates):
            candidates = candidates[::-1]  # the last of equal overlaps wins, as in pycocotools
            box[index] = candidates[overlaps[index, candidates].argmax()]
            free[box[index]] = False
    return Matches(true, box < 0, ~true & (box >= 0), box)


def box_flags(sample: Sample) -> tuple[Array, Array]:
    """Which boxes are ignored and which are crowds, also for a sample that was built without these flags."""
    ignored, crowds = (
        np.asarray(flags, bool) if len(flags) else np.zeros(len(sample.boxes), bool)
        for flags in (sample.ignored, sample.crowds)
    )
    return ignored | crowds, crowds
