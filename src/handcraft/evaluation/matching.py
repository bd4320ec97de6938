"""Which detections in one image are right. The rules are those of the COCO benchmark."""

from typing import NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import Detections, areas
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners
from handcraft.evaluation.overlaps import paired_rectangle_overlaps, touching_pairs
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import kernel


class Pairs(NamedTuple):
    """Each detection and labelled object that touch, in the order of `in_matching_order`."""

    detection: Array
    box: Array
    same_class: Array
    upright: Array  # their boxes' IoU; for a crowd, the share of the detection that lies within it
    overlap: Array  # that of their turned rectangles, where both have one


class Matches(NamedTuple):
    """One entry for each detection, in the order given. Exactly one of the three masks is set."""

    true: Array
    false: Array
    ignored: Array  # it lies on an ignored box or in a crowd
    box: Array  # the index of the sample's box that it matched, or -1


def pair_up(found: Detections, sample: Sample, rectangles: Array | None = None) -> Pairs:
    """`rectangles` are the objects' own, with NaN for those that have none."""
    reaches = [found.boxes, sample.boxes]
    if found.rectangles is not None and rectangles is not None:  # they may reach past the boxes, which are clipped
        for side, turned in enumerate((found.rectangles, rectangles)):
            around = enclosing_boxes(rectangle_corners(turned))
            reaches[side] = np.hstack([np.fmin(reaches[side], around)[:, :2], np.fmax(reaches[side], around)[:, 2:]])
    detection, box = touching_pairs(*reaches)
    first, second, crowd = found.boxes[detection], sample.boxes[box], box_flags(sample)[1][box]
    shared = (np.minimum(first, second)[:, 2:] - np.maximum(first, second)[:, :2]).clip(0).prod(axis=1)
    upright = shared / np.maximum(np.where(crowd, areas(first), areas(first) + areas(second) - shared), 1e-12)
    overlap = upright.copy()
    if found.rectangles is not None and rectangles is not None:
        both = ~np.isnan(rectangles[box, 0]) & ~crowd
        overlap[both] = paired_rectangle_overlaps(found.rectangles[detection[both]], rectangles[box[both]])
    same_class = found.labels[detection] == np.array(sample.labels, np.str_)[box]
    return in_matching_order(Pairs(detection, box, same_class, upright, overlap), found, sample)


def in_matching_order(pairs: Pairs, found: Detections, sample: Sample) -> Pairs:
    """The best detection first, each from its best box on. The last of equal overlaps wins, as in pycocotools."""
    ignored = box_flags(sample)[0][pairs.box]
    order = np.lexsort((-pairs.box, -pairs.overlap, ignored, pairs.detection, -found.scores[pairs.detection]))
    return Pairs(*(column[order] for column in pairs))


def match_detections(found: Detections, sample: Sample, *, iou: float = 0.5, pairs: Pairs | None = None) -> Matches:
    """From the best score down, each detection takes the free box of its class that it overlaps most.

    Ignored boxes take any number of the detections that are left. Without `pairs`, upright boxes are compared.
    """
    pairs, ignored = pairs or pair_up(found, sample), box_flags(sample)[0]
    allowed = pairs.same_class & (pairs.overlap >= min(iou, 1 - 1e-10))
    matched = np.full(len(found), -1)
    _take_boxes(pairs.detection[allowed], pairs.box[allowed], ignored, np.zeros_like(ignored), matched)
    spared = np.append(ignored, False)[matched]
    return Matches((matched >= 0) & ~spared, matched < 0, spared, matched)


@kernel
def _take_boxes(detections: Array, boxes: Array, shared: Array, taken: Array, matched: Array) -> None:
    for pair, box in enumerate(boxes):
        if matched[detections[pair]] < 0 and (shared[box] or not taken[box]):
            matched[detections[pair]], taken[box] = box, True


def box_flags(sample: Sample) -> tuple[Array, Array]:
    """Which boxes are ignored and which are crowds, also for a sample that was built without these flags."""
    ignored, crowds = (
        np.asarray(flags, bool) if len(flags) else np.zeros(len(sample.boxes), bool)
        for flags in (sample.ignored, sample.crowds)
    )
    return ignored | crowds, crowds
