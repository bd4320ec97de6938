"""A two-stage detector's evidence: what each cell of the straightened patch adds to the judge's odds."""

from collections.abc import Sequence

import numpy as np

from handcraft.detect.detections import iou
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners, shape_boxes, upright_rectangles
from handcraft.detect.two_stage.heads import straighten
from handcraft.explanation.detection import SAME_PLACE, checked_place
from handcraft.explanation.result import Explanation
from handcraft.kernels.buffers import Array
from handcraft.models.two_stage_detector import TwoStageDetector


def explain_two_stage(
    model: TwoStageDetector, pixels: Array, label: str | None, box: Sequence[float] | None
) -> Explanation:
    pyramid = model.pyramid(pixels)
    judged = model.judged(pyramid)
    found, origins = model.named(pyramid, judged, 0)
    place = checked_place((0, 0, *pyramid.size) if box is None else box, pyramid.size)
    wanted = (label is None or found.labels == label) & (box is None or iou(found.boxes, place)[:, 0] >= SAME_PLACE)
    if len(chosen := np.flatnonzero(np.broadcast_to(wanted, len(found)))):
        best, rectangle = found[chosen[0]], judged.rectangles[origins[chosen[:1]]]
        name, score = str(best.labels[0]), float(best.scores[0])
        side = "reaches" if score >= model.threshold else "is below"
        verdict = f"{name} scores {score:.3f}, which {side} the threshold of {model.threshold:.3g}"
    else:
        name, score, rectangle = label or " or ".join(model.labels), 0.0, upright_rectangles(place)
        if model.turns and box is not None:  # an upright box does not say which way its object lies
            moved = straighten(model.straightener, pyramid, rectangle, [-np.inf] * 3, turns=True)[0]
            rectangle = moved if iou(shape_boxes(moved, 1.5), place).item() > 0.5 else rectangle
        where = "anywhere. For the image as one patch" if box is None else "here"
        other = found[iou(found.boxes, place)[:, 0] >= SAME_PLACE]
        cause = (
            f"it is taken for {other.labels[0]}, at {other.scores[0]:.3f}" if len(other) else "no proposal ends there"
        )
        verdict = f"No {name} {where}: {cause}"

    layout, perceptron = model.judge.layout, model.judge.perceptron
    row = layout(pyramid, rectangle)[0].astype(float)
    cells = int(np.prod(layout.shape))
    # Against a patch that has the same amount of each channel, spread evenly.
    contrasts = row[:cells].reshape(layout.shape) - row[:cells].reshape(layout.shape).mean(axis=(1, 2), keepdims=True)
    heat = (perceptron.slopes(row, np.ones(1))[:cells].reshape(layout.shape) * contrasts).sum(axis=0)
    total = float(perceptron(row[None])[0, 0])
    corners = rectangle_corners(np.column_stack([rectangle[:, :2], layout.extents(rectangle), rectangle[:, 4]]))
    region, turned = tuple(enclosing_boxes(corners)[0].tolist()), corners[0] if model.turns else None
    return Explanation(name, score, verdict, total, total - float(heat.sum()), region, heat, pixels, corners=turned)
