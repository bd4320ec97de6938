"""COCO JSON, also as Roboflow, CVAT and Label Studio export it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.formats.rle import from_coco_runs
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import Shape, from_corner_and_size, from_outline, joined, turned
from handcraft.io.text import is_set, json_objects


def read_coco(file: Path, content: dict[str, Any], finder: ImageFinder, notes: Notes) -> list[RawSample]:
    categories = {_id(entry.get("id")): entry.get("name") for entry in json_objects(file, content, "categories")}
    annotations, info = json_objects(file, content, "annotations"), content.get("info")
    if annotations and all("caption" in annotation and "bbox" not in annotation for annotation in annotations):
        return []
    upright = isinstance(info, dict) and info.get("contributor") == "Label Studio"
    scored = all("score" in annotation for annotation in annotations)
    only_masks = all(is_set(each.get("iscrowd")) and _is_mask(each) for each in annotations)
    records: dict[str, RawSample] = {}
    for image in json_objects(file, content, "images"):
        key, name = _id(image.get("id")), image.get("file_name") or image.get("path") or image.get("coco_url")
        place = f"{file}, image {key}"
        if key in records:
            records[key] = RawSample("COCO", place, None, f"{place}: several images have this id")
        else:
            records[key] = finder.record("COCO", place, file, name)
            records[key].size = declared_size(image.get("width"), image.get("height"))
            records[key].upright, records[key].scored = upright, scored
            records[key].empty = is_set(image.get("verified"))
    for number, annotation in enumerate(annotations, 1):
        place = f"{file}, annotation {annotation.get('id', f'number {number}')}"
        image_id, category = _id(annotation.get("image_id")), _id(annotation.get("category_id"))
        if image_id not in records:
            notes.add("Annotations of unknown images, skipped", f"{place}: image_id {image_id}")
        elif categories and category not in categories:
            records[image_id].lose(place, f"category_id {category} is not among the categories")
        else:
            label = categories.get(category) or annotation.get("category_id")
            ignored, crowd = is_set(annotation.get("ignore")), is_set(annotation.get("iscrowd"))
            attributes = _attributes(annotation)
            if _is_mask(annotation) and (only_masks or "occluded" in attributes):  # CVAT calls every mask a crowd
                crowd = is_set(attributes.get("is_crowd"))
            ignored = ignored or is_set(attributes.get("difficult"))
            records[image_id].add(place, label, _box, annotation, ignored=ignored, crowd=crowd)
    return list(records.values())


def _id(value: Any) -> str:
    return str(value).removesuffix(".0")  # 7, 7.0 and "7" are one id


def _is_mask(annotation: dict[str, Any]) -> bool:
    return isinstance(annotation.get("segmentation"), dict)


def _attributes(annotation: dict[str, Any]) -> dict[str, Any]:
    """CVAT's."""
    return attributes if isinstance(attributes := annotation.get("attributes"), dict) else {}


def _box(annotation: dict[str, Any]) -> Shape:
    bbox, drawn = annotation.get("bbox"), annotation.get("segmentation")
    if drawn and (not bbox or bbox == [0, 0, 0, 0]):
        return _segmentation(drawn)
    box = turned(from_corner_and_size(bbox), _attributes(annotation).get("rotation"))
    if drawn and box.outline is None:
        with suppress(HandcraftError):  # the box is still good
            return Shape(box.corners, _segmentation(drawn).outline)
    return box


def _segmentation(drawn: Any) -> Shape:
    if isinstance(drawn, dict):
        return from_coco_runs(drawn)
    if not isinstance(drawn, list):
        raise HandcraftError('"segmentation" is neither polygons nor a mask')
    parts = drawn if all(isinstance(part, list) for part in drawn) else [drawn]
    return joined([from_outline(part) for part in list(filter(None, parts)) or [[]]])
