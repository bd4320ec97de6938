"""A shape detector's points, and the advice that suits it."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw

from handcraft.detect.shape.template import ShapeTemplate
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array
from handcraft.models.shape_detector import ShapeDetector, describe_template
from handcraft.report.panels import Panel, Row

_SIDE, _MARGIN, _MOST_CLASSES = 300, 10, 50


def shape_rows(model: ShapeDetector, images: Iterable[ImageLike]) -> Iterator[Row]:
    for template in model.templates[:_MOST_CLASSES]:
        uses = {"to place it": 0, "to score it": template.score_level, "to seek it": len(template.counts) - 1}
        panels = [Panel(_level_picture(template, level), f"The points {use}") for use, level in uses.items()]
        yield Row(describe_template(template), panels)
    if len(model.templates) > _MOST_CLASSES:
        yield Row(f"and {len(model.templates) - _MOST_CLASSES} more classes")


def draw_points(picture: Image.Image, places: Array, good: Array, radius: float = 2.5) -> None:
    pen = ImageDraw.Draw(picture)
    for (x, y), is_good in zip(places.tolist(), good.tolist(), strict=True):
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), "#00b840" if is_good else "#ff2020")


def _level_picture(template: ShapeTemplate, level: int) -> Image.Image:
    """Each point with a tick towards the lighter side of its edge."""
    zoom, points = _SIDE / max(template.size), template.levels[level]
    picture = Image.new("RGB", (_SIDE + 2 * _MARGIN, round(template.size[1] * zoom) + 2 * _MARGIN), "#f0f0f0")
    places, pen = (points[:, :2] * 2**level + template.origin) * zoom + _MARGIN, ImageDraw.Draw(picture)
    for line in np.hstack([places, places + 6 * points[:, 2:4]]).tolist():
        pen.line(line, "#909090")
    draw_points(picture, places, np.ones(len(places), bool), 1.5)
    return picture


def shape_remedies(model: ShapeDetector) -> dict[str, str]:
    more = "Check --angles and --scales, and make transparent whatever in the example differs between copies."
    return {
        "more": more,
        "background": "Raise --threshold, or take an example that shows more of the part's edges.",
        "misplaced": "Crop the example by the rule that the test boxes were drawn by.",
        "other_class": "Take examples at a size at which the classes' edges differ by several pixels.",
        "weak": f"Lower --threshold if misses cost more than false positives. {more}",
        "unseen": f"{more} If copies differ in shape, train on many labelled examples instead.",
    }
