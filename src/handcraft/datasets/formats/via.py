"""The VGG Image Annotator, versions 1 and 2: its JSON, which makesense.ai writes too, its projects and its CSV."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import Shape, ellipse, from_corner_and_size, from_outline
from handcraft.io.rows import cell, plain_names, possible_starts
from handcraft.io.text import finite_numbers, is_set

VIA = "VIA"
_Object = dict[str, Any]
_CLASS_ATTRIBUTES = ("class", "classes", "label", "labels", "category", "type", "object", "name", "names")
_FLAGS = ("difficult", "ignore")


def via_entries(content: Any) -> list[_Object]:
    """One for each image. Nothing, if the JSON is not VIA's."""
    folder = ""
    if isinstance(content, dict):
        folder = str(_part(_part(content, "_via_settings"), "core").get("default_filepath") or "")
        content = content.get("_via_img_metadata", content)
    entries = list(content.values()) if isinstance(content, dict) else content
    if not isinstance(entries, list):
        return []
    own = [entry for entry in entries if isinstance(entry, dict) and {"filename", "regions"} <= entry.keys()]
    return [entry | {"filename": f"{folder}{entry['filename']}"} for entry in own]


def via_table_entries(file: Path) -> list[_Object]:
    """As `via_entries`, for the CSV, which has JSON in its cells."""
    for _, header, rows in possible_starts(file):
        names = plain_names(header)
        if {"filename", "regionshapeattributes", "regionattributes"} <= set(names):
            entries: dict[str, _Object] = {}
            for line, row in ((line, row) for line, row in rows if row != header):
                cells = {name: cell(row, column) for column, name in enumerate(names)}
                whole, shape, attributes = (
                    _parsed(f"{file}, line {line}", cells.get(key, ""))
                    for key in ("fileattributes", "regionshapeattributes", "regionattributes")
                )
                name = cells["filename"]
                entry = entries.setdefault(name, {"filename": name, "file_attributes": whole, "regions": []})
                if shape or attributes or cells.get("regioncount", "") not in ("", "0"):
                    entry["regions"].append({"shape_attributes": shape, "region_attributes": attributes})
            return list(entries.values())
    return []


def read_via(file: Path, entries: list[_Object], finder: ImageFinder, notes: Notes) -> list[RawSample]:
    regions = [_regions(file, entry) for entry in entries]
    of_region = _class_attribute(file, [_part(r, "region_attributes") for each in regions for r in each], notes)
    of_image = _class_attribute(file, [_part(entry, "file_attributes") for entry in entries], notes)
    records = []
    for entry, own in zip(entries, regions, strict=True):
        record = finder.record(VIA, f"{file}, image {entry['filename']!s:.255}", file, entry["filename"])
        record.tag(_values(_part(entry, "file_attributes").get(of_image)))
        for number, region in enumerate(own, 1):
            place = f"{record.place}, region {number}"
            shape, attributes = _part(region, "shape_attributes"), _part(region, "region_attributes")
            if shape.get("name") == "point":
                notes.add("Points and lines, skipped", place)
                continue
            for label in _values(attributes.get(of_region)) or [""]:
                record.add(place, label, _shape, shape, ignored=any(is_set(attributes.get(flag)) for flag in _FLAGS))
        records.append(record)
    return records


def _parsed(place: str, text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        raise HandcraftError(f"{place}: {text!r:.60} is not the JSON that VIA writes in this column") from None


def _regions(file: Path, entry: _Object) -> list[_Object]:
    regions = entry["regions"] or []
    regions = list(regions.values()) if isinstance(regions, dict) else regions  # version 1 numbers them
    if not isinstance(regions, list) or not all(isinstance(region, dict | None) for region in regions):
        raise HandcraftError(f'{file}: "regions" must be a list of objects')
    return [region for region in regions if region is not None]


def _part(entry: _Object, key: str) -> _Object:
    return value if isinstance(value := entry.get(key), dict) else {}


def _values(attribute: Any) -> list[Any]:
    if isinstance(attribute, dict):  # check boxes
        return [option for option, checked in attribute.items() if checked]
    return [] if attribute is None or not str(attribute).strip() else [attribute]


def _class_attribute(file: Path, attributes: list[_Object], notes: Notes) -> str:
    """Users name the attributes. The class is the one with a usual name, or else the one most often filled in."""
    filled = Counter(key for each in attributes for key, value in each.items() if _values(value) and key not in _FLAGS)
    usual = (key for name in _CLASS_ATTRIBUTES for key in filled if key.strip().lower() == name)
    chosen = next(usual, filled.most_common(1)[0][0] if filled else "")
    for other in sorted(filled.keys() - {chosen}):
        notes.add(f"Attributes not read, since {chosen!r:.40} was taken for the class", f"{other:.40} in {file}")
    return chosen


def _shape(shape: _Object) -> Shape:
    def values(*names: str) -> list[Any]:
        return [shape.get(name) for name in names]

    match shape.get("name"):
        case "rect":
            return from_corner_and_size(values("x", "y", "width", "height"))
        case "circle":
            return ellipse(values("cx", "cy", "r", "r"))
        case "ellipse":
            return ellipse(values("cx", "cy", "rx", "ry"), math.degrees(finite_numbers([shape.get("theta", 0)])[0]))
        case "polygon" | "polyline":
            across, down = values("all_points_x", "all_points_y")
            if not isinstance(across, list) or not isinstance(down, list) or len(across) != len(down):
                raise HandcraftError("all_points_x and all_points_y must be lists of one length")
            return from_outline(value for point in zip(across, down, strict=True) for value in point)
    raise HandcraftError(f"{shape.get('name')!r:.40} is not a known shape")
