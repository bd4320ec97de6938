"""Label Studio's JSON, with every annotation of each task, and its JSON-MIN, with one annotation in each entry."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.formats.rle import from_brush
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import Shape, around, ellipse, four_numbers, from_corner_and_size, from_points, turned
from handcraft.io.listing import is_image
from handcraft.io.text import json_objects

LABEL_STUDIO = "Label Studio"
_Object = dict[str, Any]
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "state"}
_CHOICE = re.compile(r"choices?|labels?|class(es)?|category", re.IGNORECASE)
_WITH_AREA = {"width", "points", "radiusX", "rle"}


def is_label_studio(entry: _Object) -> bool:
    if isinstance(entry.get("data"), dict):
        return bool(entry.keys() & {"annotations", "completions", "predictions"})
    return "annotation_id" in entry or {"annotator", "id"} <= entry.keys()


def read_label_studio(file: Path, tasks: list[_Object], finder: ImageFinder, notes: Notes) -> list[RawSample]:
    records: dict[str, RawSample] = {}
    for number, task in enumerate(tasks, 1):
        place, full = f"{file}, task {task.get('id', number)!s:.40}", isinstance(task.get("data"), dict)
        name = _image_name(task["data"] if full else task)
        record = finder.record(LABEL_STUDIO, place, file, name)
        answer = _full_answer(file, task, place, notes) if full else _short_answer(task, name, place, notes)
        if answer is None:
            record.unfinished = True
        else:
            _fill(record, *answer, notes)
        key = name or place
        if key in records and not records[key].unfinished:
            if record.unfinished:
                continue
            notes.add("Tasks with several annotations, of which the last was read", place)
        records[key] = record
    return list(records.values())


def _image_name(data: _Object) -> str:
    """The labelling template chooses the key."""
    texts = [value for value in (data.get("image"), *data.values()) if isinstance(value, str)]
    named = (text for text in texts if any(is_image(Path(part)) for part in text.split("?")))
    return next(named, texts[0] if texts else "")


def _full_answer(file: Path, task: _Object, place: str, notes: Notes) -> tuple[list[_Object], list[Any]] | None:
    """Its regions, and the choices for the whole image. Predictions and drafts are not answers."""
    given = json_objects(file, task, "annotations" if "annotations" in task else "completions")
    given = [each for each in given if not each.get("was_cancelled") and not each.get("skipped")]
    given = [each for each in given if each.get("ground_truth")] or given
    if not given:
        return None
    if len(given) > 1:
        notes.add("Tasks with several annotations, of which the last was read", place)
    last = max(reversed(given), key=lambda each: str(each.get("updated_at") or ""))
    regions: dict[str, _Object] = {}
    choices = []
    for number, result in enumerate(json_objects(file, last, "result")):
        if not isinstance(value := result.get("value"), dict):
            continue  # a relation
        if value.keys() & {"x", *_WITH_AREA}:  # a shape and its label may be two results of one id
            regions.setdefault(str(result.get("id", number)), {}).update(result | value)
        else:
            choices += _listed(value.get("choices"))
    return list(regions.values()), choices


def _short_answer(task: _Object, name: str, place: str, notes: Notes) -> tuple[list[_Object], list[Any]] | None:
    if task.get("was_cancelled") or all(task.get(key) in (None, "") for key in ("annotation_id", "annotator")):
        return None
    fields = {key: value for key, value in task.items() if key not in _BOOKKEEPING and value != name}
    regions: dict[str, _Object] = {}
    for region in (each for value in fields.values() for each in _listed(value) if isinstance(each, dict)):
        if geometry := [region[key] for key in ("x", "y", "height", *sorted(_WITH_AREA)) if key in region]:
            regions.setdefault(str(geometry), {}).update(region)
    answers = {
        key: _listed(value.get("choices") if isinstance(value, dict) else value)
        for key, value in fields.items()
        if isinstance(value, str | dict)
    }
    keys = list(filter(_CHOICE.fullmatch, answers)) or list(answers)
    return list(regions.values()), [choice for key in keys for choice in answers[key]]


def _fill(record: RawSample, regions: list[_Object], choices: list[Any], notes: Notes) -> None:
    record.fractions, record.empty = True, not regions
    record.tag(choices)
    for number, region in enumerate(regions, 1):
        place = f"{record.place}, region {number}"
        if "keypointlabels" in region or ("width" in region and "height" not in region):
            notes.add("Points and lines, skipped", place)
            continue
        labels = [label for key, value in region.items() if key.endswith("labels") for label in _listed(value)]
        for label in labels or _listed(region.get("choices"))[:1] or [""]:
            record.add(place, label, _shape, region)


def _shape(region: _Object) -> Shape:
    """In fractions. Label Studio writes percentages, but turns a box in pixels, and about its top left corner."""
    size = declared_size(region.get("original_width"), region.get("original_height"))
    if size is None and (region.get("rotation") or "rle" in region):
        raise HandcraftError("a turned box or a mask needs original_width and original_height")
    width, height = size or (1, 1)
    if "points" in region:
        return _scaled(from_points(region["points"]), 0.01, 0.01)
    if "rle" in region:
        return _scaled(from_brush(region["rle"], width, height), 1 / width, 1 / height)
    keys = ("x", "y", "radiusX", "radiusY") if "radiusX" in region else ("x", "y", "width", "height")
    values = (np.array(four_numbers([region.get(key) for key in keys])) / 100 * (width, height, width, height)).tolist()
    if "radiusX" in region:
        shape = ellipse(values, region.get("rotation"))
    else:
        shape = turned(from_corner_and_size(values), region.get("rotation"), values[:2])
    return _scaled(shape, 1 / width, 1 / height)


def _scaled(shape: Shape, across: float, down: float) -> Shape:
    corners = around(np.reshape(shape.corners, (2, 2)) * (across, down)).corners
    return Shape(corners, None if shape.outline is None else shape.outline * (across, down))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]
