"""LabelMe: one JSON file for each image."""

import math
from pathlib import Path
from typing import Any

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import Shape, ellipse, from_points, joined
from handcraft.io.text import is_set, json_objects

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(file: Path, content: dict[str, Any], finder: ImageFinder, notes: Notes) -> RawSample:
    record = finder.record("LabelMe", str(file), file, content.get("imagePath"), own_stem=True)
    record.size = declared_size(content.get("imageWidth"), content.get("imageHeight"))
    flags = content.get("flags")
    if isinstance(flags, dict):
        record.tag(name for name, on in flags.items() if on)
    record.empty = True  # it saves a file only for an image that was worked on
    groups: dict[str, list[dict[str, Any]]] = {}
    for number, shape in enumerate(json_objects(file, content, "shapes"), 1):
        if shape.get("shape_type") in _WITHOUT_AREA:
            notes.add("Points and lines, skipped", f"{file}, shape {number}")
            continue
        # Polygons of one group and label are the visible pieces of one object.
        grouped = shape.get("group_id") is not None and shape.get("shape_type") == "polygon"
        key = f"{shape['group_id']} {shape.get('label')}" if grouped else str(number)
        groups.setdefault(key, []).append(shape | {"place": f"{file}, shape {number}"})
    for pieces in groups.values():
        first = pieces[0]
        record.add(first["place"], first.get("label"), _whole, pieces, ignored=is_set(first.get("difficult")))
    return record


def _whole(pieces: list[dict[str, Any]]) -> Shape:
    return joined(list(map(_shape, pieces)))


def _shape(shape: dict[str, Any]) -> Shape:
    drawn, kind = from_points(shape.get("points")), shape.get("shape_type")
    if kind == "circle":  # its centre, and a point on it
        radius = math.dist(drawn.corners[:2], drawn.corners[2:])
        return ellipse([*shape["points"][0], radius, radius])
    return Shape(drawn.corners) if kind == "rectangle" else drawn
