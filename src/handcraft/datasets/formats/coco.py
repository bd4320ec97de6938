"""COCO JSON, also as Roboflow, CVAT and Label Studio export it."""

from pathlib import Path
from typing import Any

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import Shape, from_corner_and_size, from_outline, joined, turned
from handcraft.io.text import is_set, json_objects


def read_coco(file: Path, content: dict[str, Any], finder: ImageFinder, notes: Notes) -> list[RawSample]:
    categories = {_id(entry.get("id")): entry.get("name") for entry in json_objects(file, content, "categories")}
    records: dict[str, RawSample] = {}
    for image in json_objects(file, content, "images"):
        key, name = _id(image.get("id")), image.get("file_name") or image.get("path") or image.get("coco_url")
        place = f"{file}, image {key}"
        if key in records:
            records[key] = RawSample("COCO", place, None, f"{place}: several images have this id")
        else:
            records[key] = finder.record("COCO", place, file, name)
            records[key].size = declared_size(image.get("width"), image.get("height"))
    for number, annotation in enumerate(json_objects(file, content, "annotations"), 1):
        place = f"{file}, annotation {annotation.get('id', f'number {number}')}"
        image_id, category = _id(annotation.get("image_id")), _id(annotation.get("category_id"))
        if image_id not in records:
            notes.add("Annotations of unknown images, skipped", f"{place}: image_id {image_id}")
        elif categories and category not in categories:
            records[image_id].lose(place, f"category_id {category} is not among the categories")
        else:
            label = categories.get(category) or annotation.get("category_id")
            ignored, crowd = is_set(annotation.get("ignore")), is_set(annotation.get("iscrowd"))
            records[image_id].add(place, label, _box, annotation, ignored=ignored, crowd=crowd)
    return list(records.values())


def _id(value: Any) -> str:
    return str(value).removesuffix(".0")  # 7, 7.0 and "7" are one id


def _box(annotation: dict[str, Any]) -> Shape:
    parts, attributes = annotation.get("segmentation"), annotation.get("attributes")
    drawn = None
    if parts and isinstance(parts, list) and any(parts):
        drawn = joined(
            [from_outline(part) for part in (parts if all(isinstance(p, list) for p in parts) else [parts]) if part]
        )
        if not annotation.get("bbox"):
            return drawn
    box = from_corner_and_size(annotation.get("bbox"))
    if drawn:
        return Shape(box.corners, drawn.outline)
    return turned(box, attributes.get("rotation") if isinstance(attributes, dict) else 0)  # CVAT's
