"""A detector's evidence: the strongest window behind a detection, taken apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.core.arguments import require
from handcraft.core.registry import dispatch
from handcraft.detect.detections import checked_corners, iou
from handcraft.detect.pyramid import Hits, Level, Pyramid, hit_boxes, level_at
from handcraft.detect.template import MIN_SCALE, Template
from handcraft.explanation.result import Explanation
from handcraft.kernels.buffers import Array
from handcraft.models.window_detector import WindowDetector

SAME_PLACE = 0.4  # IoU


class Window(NamedTuple):
    template: Template
    levels: Sequence[Level]
    hit: Hits


def explain_detection(
    model: WindowDetector, pixels: Array, label: str | None, box: Sequence[float] | None
) -> Explanation:
    pyramid, found = model.pyramid(pixels), model.detect(pixels, threshold=0)
    if label is not None:
        found = found[found.labels == label]
    if box is not None:
        place = checked_place(box, pyramid.size)
        found = found[iou(found.boxes, place)[:, 0] >= SAME_PLACE]
    elif not len(found):
        place = np.array([[0.0, 0.0, *pyramid.size]])
    if len(found):
        place, label = found.boxes[:1], str(found.labels[0])
    window = strongest_window(model, pyramid, place, label) or _window_at(model, pyramid, place, label)
    name, scorer = window.template.label, window.template.scorer
    votes = dispatch(
        "split_score", scorer, lambda margin: pyramid.cut(window.levels, window.hit, scorer.window, margin)[0]
    )
    score = float(found.scores[0]) if len(found) else 0.0
    if len(found):
        side = "reaches" if score >= model.threshold else "is below"
        verdict = f"{name} scores {score:.3f}, which {side} the threshold of {model.threshold:.3g}"
    else:
        where = "anywhere. For the image as one window" if box is None else "here"
        verdict = f"No {name} {where}: {votes.rejection or 'the window passes, but the scan keeps no such box'}"
    region = hit_boxes(window.hit, window.levels, (0, 0, *scorer.window))[0]
    return Explanation(name, score, verdict, votes.total, votes.base, tuple(region.tolist()), votes.heat, pixels)


def strongest_window(model: WindowDetector, pyramid: Pyramid, place: Array, label: str | None) -> Window | None:
    """Of the windows that the model's own scan accepts at `place`, the one furthest above its floor."""
    levels, found = model.hits(pyramid)
    windows = []
    for template, hits in zip(model.templates, found, strict=True):
        near = hits.take(iou(hit_boxes(hits, levels, template.frame.box), place)[:, 0] >= SAME_PLACE)
        if len(near.x) and label in (None, template.label):
            windows.append(Window(template, levels, near.take([near.scores.argmax()])))
    return max(windows, key=lambda window: window.hit.scores[0] - window.template.scorer.floor, default=None)


def _window_at(model: WindowDetector, pyramid: Pyramid, place: Array, label: str | None) -> Window:
    """The window centred on `place`, of the template whose shape suits it best."""
    templates = [each for each in model.templates if label in (None, each.label)]
    template = max(templates, key=lambda each: iou(each.frame.fitted(place), place)[0, 0])
    level = level_at(pyramid.size, max(float(template.frame.scales(place)[0]), MIN_SCALE), (0, 0))
    x, y = np.rint((place[0, :2] + place[0, 2:]) / 2 / level.scale - np.array(template.frame.window) / 2).astype(int)
    return Window(template, [level], Hits(np.array([0]), np.array([x]), np.array([y]), np.zeros(1)))


def checked_place(box: Sequence[float], size: tuple[int, int]) -> Array:
    place = checked_corners(box)[None].clip(0, size * 2)
    require((place[0, 2:] - place[0, :2] >= 1).all(), f"the box covers none of this image of {size[0]}x{size[1]}")
    return place
