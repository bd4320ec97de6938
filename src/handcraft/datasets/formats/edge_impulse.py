"""Edge Impulse: `bounding_boxes.labels`, with boxes by file name, and `info.labels`, with splits and classes too."""

from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import from_corner_and_size
from handcraft.datasets.splits import split_of_folder
from handcraft.io.text import json_objects


def is_edge_impulse(content: dict[str, Any]) -> bool:
    files = content.get("files")
    listed = isinstance(files, list) and any(isinstance(f, dict) and {"path", "category"} <= f.keys() for f in files)
    return listed or "boundingBoxes" in content


def read_edge_impulse(file: Path, content: dict[str, Any], finder: ImageFinder) -> list[RawSample]:
    by_name = content.get("boundingBoxes", {})
    if not isinstance(by_name, dict):
        raise HandcraftError(f'{file}: "boundingBoxes" must map file names to boxes')
    entries = [{"path": name, "boundingBoxes": boxes} for name, boxes in by_name.items()]
    records = []
    for entry in entries or json_objects(file, content, "files"):
        place = f"{file}, image {entry.get('path')!s:.255}"
        record = finder.record("Edge Impulse", place, file, entry.get("path"))
        record.split = split_of_folder(str(entry.get("category")))
        boxes = json_objects(file, entry, "boundingBoxes")
        if isinstance(label := entry.get("label"), dict) and label.get("type") == "label":
            record.tag([label.get("label")])
        for number, box in enumerate(boxes, 1):
            values = [box.get(key) for key in ("x", "y", "width", "height")]
            record.add(f"{place}, box {number}", box.get("label"), from_corner_and_size, values)
        records.append(record)
    return records
