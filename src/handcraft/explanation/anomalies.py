"""Why an image is anomalous: its worst place, beside the most alike place of a good image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from handcraft.anomaly.bank import grid_places
from handcraft.anomaly.cells import PATCH, patches
from handcraft.anomaly.columns import PLACE
from handcraft.anomaly.examples import decode_example
from handcraft.anomaly.result import LABEL, Inspection, to_scores
from handcraft.core.arguments import require
from handcraft.detect.detections import checked_corners, intersections
from handcraft.detect.geometry import box_corners
from handcraft.explanation.result import Explanation
from handcraft.kernels.buffers import Array
from handcraft.models.anomaly_detector import AnomalyDetector
from handcraft.report.anomalies import draw_inspection, planes_to_pixels
from handcraft.report.draw import draw_outline
from handcraft.report.panels import Panel, Row, fitted, lay_out

_REACH = 4  # places on each side of the one that is explained


@dataclass(frozen=True, eq=False, kw_only=True)
class AnomalyExplanation(Explanation):
    """`total` is how far the place lies above the trained threshold, and `heat` shares that out as the map does."""

    result: Inspection = field(repr=False)
    place: tuple[float, ...]  # x1 y1 x2 y2 of `patch` in the image
    patch: Array = field(repr=False)  # as the model saw it
    nearest: Array = field(repr=False)  # the most alike patch of the good images that the model keeps

    def describe(self) -> list[str]:
        return [self.verdict]

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"anomalous": self.result.anomalous, "place": self.place}

    def draw(self) -> Image.Image:
        """The image with its map, the place, and the nearest good patch."""
        whole = draw_inspection(self.result, fitted(self.image, 480))
        outline = box_corners(np.array([self.place]))[0] * max(whole.size) / max(self.result.size)
        draw_outline(ImageDraw.Draw(whole), outline, "white", 1)
        pair = (
            Panel(fitted(self.patch, 300), "in the white frame"),
            Panel(fitted(self.nearest, 300), "the nearest good patch"),
        )
        return lay_out([Row(self.verdict, [Panel(whole, "red: unlike the good images"), *pair])])


def explain_anomaly(
    model: AnomalyDetector, pixels: Array, label: str | None, box: Sequence[float] | None
) -> Explanation:
    require(model.examples, "the model keeps no good examples to compare with")
    result, planes = model.detect(pixels), model.framing.view(pixels).planes
    levels = result.levels
    row, column = _worst_place(result, box)
    window = _around(row, column, levels.shape)
    in_view = PLACE * np.array([[window[1].start, window[0].start, window[1].stop, window[0].stop]], float)
    x, y = result.to_image @ (PLACE * (column + 0.5), PLACE * (row + 0.5), 1)
    total, base = float(levels[row, column]), float(levels.min())
    heat, score = np.square(levels - base, dtype=float) + 1e-12, float(to_scores(total))
    place = "The worst place" + " in the box" * (box is not None)
    verdict = (
        f"{'Anomalous' if result.anomalous else 'Good'}. {place}, at ({x:.0f}, {y:.0f}), scores {score:.2f}; "
        f"the threshold is {result.threshold:g}."
    )
    whole = np.array([[0, 0, planes.shape[2], planes.shape[1]]], float)
    return AnomalyExplanation(
        LABEL,
        score,
        verdict,
        total,
        base,
        tuple(result.in_image(whole)[0].tolist()),
        heat * (total - base) / heat.sum(),
        pixels,
        corners=box_corners(whole)[0] @ result.to_image[:, :2].T + result.to_image[:, 2]
        if model.framing.alignment
        else None,
        result=result,
        place=tuple(result.in_image(in_view)[0].tolist()),
        patch=_cut(planes, window),
        nearest=_nearest(model, _points(model, planes)[window]),
    )


def _worst_place(result: Inspection, box: Sequence[float] | None) -> tuple[int, int]:
    levels = result.levels
    if box is not None:
        y, x = np.indices(levels.shape).reshape(2, -1)
        places = result.in_image(PLACE * np.stack([x, y, x + 1.0, y + 1.0], axis=1))
        inside = intersections(places, checked_corners(box)[None]).reshape(levels.shape) > 0
        require(inside.any(), "the box lies outside what the model judges")
        levels = np.where(inside, levels, -np.inf)
    return divmod(int(levels.argmax()), levels.shape[1])


def _around(row: int, column: int, shape: tuple[int, ...]) -> tuple[slice, slice]:
    side = 2 * _REACH + 1
    top, left = (max(min(at - _REACH, size - side), 0) for at, size in zip((row, column), shape, strict=True))
    return slice(top, min(top + side, shape[0])), slice(left, min(left + side, shape[1]))


def _cut(planes: Array, window: tuple[slice, slice]) -> Array:
    return planes_to_pixels(planes[:, *(slice(PLACE * part.start, PLACE * part.stop) for part in window)])


def _points(model: AnomalyDetector, planes: Array) -> Array:
    """(rows, columns, length): each place, as the second octave's bank compares it."""
    grid = patches(model.framing.cells(planes), 1)
    points = model.banks[1].projection(grid.reshape(-1, PATCH), grid_places(*grid.shape[:2]))
    return points.reshape(*grid.shape[:2], -1).astype(np.float32)


def _nearest(model: AnomalyDetector, wanted: Array) -> Array:
    """By the sum of the places' distances, not of their squares, so that the flaw itself does not decide."""
    found = []
    for file in model.examples:
        planes = decode_example(file, colour=model.framing.colour)
        points = _points(model, planes)
        height, width = np.minimum(wanted.shape[:2], points.shape[:2])
        rows, columns = len(points) - height + 1, points.shape[1] - width + 1
        costs = np.zeros((rows, columns))
        for y, x in np.ndindex(height, width):
            costs += np.linalg.norm(points[y : y + rows, x : x + columns] - wanted[y, x], axis=2)
        top, left = divmod(int(costs.argmin()), columns)
        found.append(
            (costs.min() / (height * width), _cut(planes, (slice(top, top + height), slice(left, left + width))))
        )
    return min(found, key=lambda each: each[0])[1]
