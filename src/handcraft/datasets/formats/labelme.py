"""LabelMe: one JSON file for each image."""

import math
from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import Corners, Record, declared_size, from_centre_and_size, from_corners, from_outline
from handcraft.io.text import is_set, json_objects

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(file: Path, content: dict[str, Any], finder: ImageFinder, notes: Notes) -> Record:
    record = finder.record("LabelMe", str(file), file, content.get("imagePath"), own_stem=True)
    record.size = declared_size(content.get("imageWidth"), content.get("imageHeight"))
    groups: dict[str, int] = {}
    for number, shape in enumerate(json_objects(file, content, "shapes"), 1):
        place = f"{file}, shape {number}"
        if shape.get("shape_type") in _WITHOUT_AREA:
            notes.add("Points and lines, skipped", place)
            continue
        record.add(place, shape.get("label"), _box, shape, ignored=is_set(shape.get("difficult")))
        piece = record.boxes[-1]
        if shape.get("group_id") is not None and shape.get("shape_type") == "polygon" and piece.corners:
            # Polygons of one group and label are the visible pieces of one object.
            first = groups.setdefault(f"{shape['group_id']} {piece.label}", len(record.boxes) - 1)
            if first < len(record.boxes) - 1:
                record.boxes.pop()
                whole = from_outline((*(record.boxes[first].corners or ()), *piece.corners))
                record.boxes[first] = record.boxes[first]._replace(corners=whole)
    return record


def _box(shape: dict[str, Any]) -> Corners:
    points = shape.get("points")
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise HandcraftError('"points" must be a list of [x, y] pairs')
    values = [value for point in points for value in point]
    if shape.get("shape_type") != "circle":
        return from_outline(values)  # a rectangle's two corners come in the order that they were clicked
    x, y, *edge = from_corners(values)
    diameter = 2 * math.dist((x, y), edge)
    return from_centre_and_size([x, y, diameter, diameter])
