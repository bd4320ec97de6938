"""Apple's Create ML, also as labelImg and Roboflow write it: a list of images, with boxes given by their centres."""

from pathlib import Path
from typing import Any

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import Shape, from_centre_and_size
from handcraft.io.text import is_set, json_objects

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename")


def is_createml(entry: dict[str, Any]) -> bool:
    boxes = entry.get("annotations", entry.get("annotation"))
    if not isinstance(boxes, list) or not entry.keys() & _IMAGE_KEYS:
        return False
    return not boxes or any(isinstance(box, dict) and "coordinates" in box for box in boxes)


def read_createml(file: Path, entries: list[dict[str, Any]], finder: ImageFinder) -> list[RawSample]:
    records = []
    for entry in entries:
        name = next(filter(None, map(entry.get, _IMAGE_KEYS)), "")
        alone = len(entries) == 1 and Path(str(name)).stem == file.stem  # labelImg writes a file for each image
        place = str(file) if alone else f"{file}, image {name!s:.255}"
        record = finder.record("Create ML", place, file, name, own_stem=alone)
        record.empty = is_set(entry.get("verified"))
        boxes = json_objects(file, entry, "annotations" if "annotations" in entry else "annotation")
        for number, box in enumerate(boxes, 1):
            record.add(f"{place}, box {number}", box.get("label"), _box, box.get("coordinates"))
        records.append(record)
    return records


def _box(values: Any) -> Shape:
    keys = ("x", "y", "width", "height")
    return from_centre_and_size([values.get(key) for key in keys] if isinstance(values, dict) else None)
