"""The file of `handcraft label`, which has the last word on each photo that it names.

It is COCO whose `images` and `annotations` hold only finished photos, so that no tool learns from half a photo's
boxes. The others are under `unfinished`, in the same form.
"""

import os
from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.formats.coco import read_coco
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.datasets.splits import split_below, stricter
from handcraft.datasets.versions import guessed_origins
from handcraft.io.text import read_json

REVISIONS = "handcraft-labels.json"
UNFINISHED = "unfinished"
DEFAULT_LABEL = "object"
_NOT_DONE = "Photos not marked as done in `handcraft label`, left out"


class _ExactFinder(ImageFinder):
    """These paths are never stale, so the namesake of a deleted photo must not get its boxes."""

    def record(self, format: str, place: str, file: Path, name: object, *, own_stem: bool = False) -> RawSample:
        image = file.parent / str(name)
        exists = os.path.isfile(image)  # noqa: PTH113 (a Path raises if its name is too long)
        found, fault = (image, "") if exists else (None, f"{place}: cannot find the image {name}")
        return RawSample(format, place, found, fault, file=file, origin=file)


def read_revisions(file: Path, notes: Notes) -> list[RawSample]:
    content = read_json(file)
    if not isinstance(content, dict) or not isinstance(drafts := content.get(UNFINISHED, {}), dict):
        raise HandcraftError(f"{file}: not a file of `handcraft label`; give it another name")
    begun = read_coco(file, {"images": drafts.get("images")}, _ExactFinder(), notes)
    for record in begun:
        record.unfinished, record.remark = True, _NOT_DONE
    return read_coco(file, content, _ExactFinder(), notes) + begun


def revised(folder: Path, older: list[RawSample], revisions: list[RawSample]) -> list[RawSample]:
    """The last of `revisions` for each photo, and the `older` records of the rest.

    Those count as finished if a person gave them boxes, or vouched that they are empty.
    """
    guessed, nameless = guessed_origins(older), not any(box.label for record in older for box in record.boxes)
    splits: dict[str, str] = {}
    for record in older:
        splits[record.key] = stricter(splits.get(record.key, ""), record.split)
        if record.origin in guessed or not (record.boxes or record.empty or record.unfinished):
            record.unfinished, record.remark = True, _NOT_DONE
        if nameless:
            record.boxes = [box._replace(label=DEFAULT_LABEL) if box.corners else box for box in record.boxes]
    latest = {record.key: record for record in revisions}
    for key, record in latest.items():
        record.split = splits.get(key) or (split_below(folder, record.image) if isinstance(record.image, Path) else "")
    if "train" in {*splits.values(), *(record.split for record in latest.values())}:
        for record in latest.values():
            record.split = record.split or "train"
    return [record for record in older if record.key not in latest] + list(latest.values())
