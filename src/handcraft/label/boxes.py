"""One box, as the page sends it and as COCO holds it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import one_of, require
from handcraft.datasets.records import class_name
from handcraft.datasets.shapes import from_corner_and_size, from_outline
from handcraft.detect.geometry import rectangle_corners, tightest_rectangle, wrapped
from handcraft.io.text import finite_numbers, is_set
from handcraft.kernels.buffers import Array

OBJECT, IGNORED, CROWD, REJECTED = KINDS = "object", "ignored", "crowd", "rejected"
PROPOSED = "p-"  # begins the id of a proposal, and of the box that it becomes
_LONGEST_ID = 64
_FARTHEST = 1e7


class Box(NamedTuple):
    id: str  # unique in its photo, so that two tabs can edit that at once
    label: str
    rectangle: tuple[float, ...]  # see `detect.geometry`
    kind: str = OBJECT  # a rejected proposal is remembered, so as not to be made again
    outline: tuple[float, ...] = ()  # x, y, x, y, ... from another tool; it goes when the box is moved

    @property
    def turned(self) -> bool:
        return self.rectangle[4] != 0

    @property
    def points(self) -> Array:
        return np.reshape(self.outline, (-1, 2)) if self.outline else rectangle_corners(np.array([self.rectangle]))[0]


def rectangles_of(boxes: Iterable[Box]) -> Array:
    return np.array([box.rectangle for box in boxes], np.float64).reshape(-1, 5)


def checked_label(name: Any) -> str:
    require(isinstance(name, str) and class_name(name), f"a class needs a name, not {name!r:.40}")
    return class_name(name.encode(errors="replace").decode())


def checked_box(fields: Any, size: Sequence[int]) -> Box:
    """From the page, for a photo of (width, height)."""
    require(isinstance(fields, dict), "a box must be an object")
    id, values, outline = fields.get("id"), fields.get("rectangle"), fields.get("outline", [])
    require(isinstance(id, str) and 0 < len(id) <= _LONGEST_ID, "a box needs a short text as its id")
    require(isinstance(values, list) and len(values) == 5, "a rectangle is its centre, width, height and angle")
    require(isinstance(outline, list) and len(outline) not in (2, 4) and not len(outline) % 2, "an outline is damaged")
    values, outline, kind = finite_numbers(values), finite_numbers(outline), fields.get("kind", OBJECT)
    one_of("a box's kind", kind, KINDS)
    require(min(values[2:4]) >= 0.01 and max(map(abs, values + outline)) < _FARTHEST, "a box's size is out of range")
    box = Box(id, checked_label(fields.get("label")), rounded(values), kind, tuple(outline))
    require((_clipped_bounds(box, size)[2:] > 0).all(), "a box lies outside the photo")
    return box


def rounded(rectangle: Sequence[float] | Array) -> tuple[float, ...]:
    return tuple(round(float(value), 2) + 0.0 for value in (*rectangle[:4], wrapped(np.array(rectangle[4]))))


def from_shape(id: str, label: str, corners: Sequence[float], outline: Array | None, kind: str) -> Box:
    """From another tool's upright box (x1, y1, x2, y2) and outline."""
    x1, y1, x2, y2 = corners
    if outline is None or not np.ptp(outline, axis=0).all():
        return Box(id, label, rounded(((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, 0)), kind)
    if len(outline) == 4:
        width, height = math.dist(*outline[:2]), math.dist(*outline[1:3])
        run, fall = outline[1] - outline[0]
        own = Box(
            id, label, rounded((*outline.mean(axis=0), width, height, math.degrees(math.atan2(-fall, run)))), kind
        )
        if np.abs(own.points - outline).max() < 0.1 + 2e-4 * max(width, height):  # a rectangle, but for rounding
            return own
    return Box(id, label, rounded(tightest_rectangle(outline)), kind, tuple(outline.ravel().tolist()))


def from_coco(annotation: dict[str, Any], label: str) -> Box:
    drawn = annotation.get("segmentation")
    corners, outline = from_outline(drawn[0]) if drawn else from_corner_and_size(annotation["bbox"])
    kind = CROWD if is_set(annotation.get("iscrowd")) else IGNORED if is_set(annotation.get("ignore")) else OBJECT
    return from_shape(str(annotation.get("key", f"coco-{annotation['id']}")), label, corners, outline, kind)


def to_coco(box: Box, size: Sequence[int]) -> dict[str, Any]:
    """An annotation without its ids. `bbox` is upright; a turned box is the four points of its `segmentation`."""
    bbox, area = _clipped_bounds(box, size).tolist(), round(box.rectangle[2] * box.rectangle[3], 2)
    fields = {"bbox": bbox, "area": area, "iscrowd": int(box.kind == CROWD), "key": box.id}
    if box.outline or box.turned:
        fields["segmentation"] = [box.points.round(3).ravel().tolist()]
    return fields | {"ignore": 1} if box.kind == IGNORED else fields


def _clipped_bounds(box: Box, size: Sequence[int]) -> Array:
    points = box.points.clip(0, size)
    return np.concatenate([points.min(axis=0), np.ptp(points, axis=0)]).round(3)
