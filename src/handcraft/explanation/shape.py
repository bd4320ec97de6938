"""A shape match's evidence: which of its points found their edge."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from handcraft.core.arguments import require
from handcraft.detect.detections import checked_corners, iou
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners, rotations
from handcraft.detect.shape.match import evidence_at
from handcraft.explanation.result import Explanation
from handcraft.kernels.buffers import Array
from handcraft.models.shape_detector import ShapeDetector
from handcraft.report.learned_shape import draw_points
from handcraft.report.panels import Panel, Row, cropped, fitted, lay_out

_SAME_PLACE = 0.4  # IoU
_CELLS = 32  # of the heat map, along its longer side
_SIDE = 480


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeExplanation(Explanation):
    """The base is a half. Each point adds its part of the other half if it was seen, and takes it away if not."""

    points: Array = field(repr=False)  # (n, 2) in the image
    seen: Array = field(repr=False)  # (n,) from 0 to 1

    def describe(self) -> list[str]:
        """The decision and its evidence, as lines of text."""
        count = f"{(self.seen >= 0.5).sum()} of {len(self.seen)} points have their edge"
        return [self.verdict, f"{count}: {self.total:.0%} of the outline by its contrast, before chance is taken off"]

    def draw(self) -> Image.Image:
        """The image, and the part with its points: green if they were seen, and red if not."""
        whole, (x1, y1, x2, y2) = fitted(self.image, _SIDE), self.region
        if self.corners is not None:
            outline = self.corners * whole.width / self.image.shape[1]
            ImageDraw.Draw(whole).polygon(outline.ravel().tolist(), outline="#00c8ff", width=2)
        box = np.rint(np.array(self.region) + max(x2 - x1, y2 - y1) * np.array([-0.05, -0.05, 0.05, 0.05]))
        part = fitted(cropped(self.image, box.tolist()), _SIDE)
        draw_points(part, (self.points - box[:2]) * part.size / (box[2:] - box[:2]), self.seen >= 0.5)
        verdict, evidence = self.describe()
        return lay_out([Row(verdict), Row(evidence, [Panel(whole), Panel(part, "Green: seen. Red: not seen.")])])


def explain_shape(model: ShapeDetector, pixels: Array, label: str | None, box: Sequence[float] | None) -> Explanation:
    found, size = model.detect(pixels, threshold=0), pixels.shape[1::-1]
    place = np.array([0.0, 0.0, *size]) if box is None else checked_corners(box).clip(0, size * 2)
    require((place[2:] - place[:2] >= 1).all(), f"the box covers none of this image of {size[0]}x{size[1]}")
    if label is not None:
        found = found[found.labels == label]
    if box is not None:
        found = found[iou(found.boxes, place[None])[:, 0] >= _SAME_PLACE]
    name = str(found.labels[0]) if len(found) else label or model.labels[0]
    template = next(each for each in model.templates if each.label == name)
    if len(found) and found.rectangles is not None:
        score, rectangle = float(found.scores[0]), found.rectangles[0]
        side = "reaches" if score >= model.threshold else "is below"
        verdict = (
            f"{name} at {rectangle[4]:.1f}° scores {score:.3f}, which {side} the threshold of {model.threshold:.3g}"
        )
    else:
        score, rectangle = 0.0, np.array([*(place[:2] + place[2:]) / 2, *template.size, 0])
        verdict = f"No {name} {'anywhere' if box is None else 'here'}. For the example laid upright on the middle:"
    points, seen, shares = evidence_at(template, pixels, rectangle)
    upright = (points - rectangle[:2]) @ rotations(rectangle[4:])[0] / rectangle[2:4] + 0.5
    cells = np.ceil(rectangle[2:4] * _CELLS / rectangle[2:4].max()).astype(int)
    votes = (seen - 0.5) * shares.astype(np.float64)
    heat = np.histogramdd(upright.clip(0, 1), cells.tolist(), [(0, 1), (0, 1)], weights=votes)[0].T
    corners = rectangle_corners(rectangle[None])
    region, total = tuple(enclosing_boxes(corners)[0].tolist()), float(heat.sum() + 0.5)
    return ShapeExplanation(
        name, score, verdict, total, 0.5, region, heat, pixels, corners=corners[0], points=points, seen=seen
    )
