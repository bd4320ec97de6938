"""A set's own splits: recognising their names, and choosing the one to read."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample

_SPLITS = {"train": "train", "training": "train", "trainval": "train", "test": "test", "testing": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
_FOLDER = re.compile(rf"({'|'.join(_SPLITS)})(?:[-_ ]?(?:set|data|images|labels|annotations|dev))?[-_ ]?\d*")
_PRECEDENCE = ("", "train", "val", "test")  # an image in two splits belongs to the later, so that no test leaks


def split_of_folder(name: str) -> str:
    """The split that a name such as `valid` or `train2017` means: "train", "val", "test" or none."""
    found = _FOLDER.fullmatch(name.strip().lower())
    return _SPLITS[found[1]] if found else ""


def split_of_folders(names: Sequence[str]) -> str:
    return next(filter(None, map(split_of_folder, reversed(names))), "")


def split_of_file(file: Path) -> str:
    """The split in a name such as `instances_val2017.json` or `training.xml`."""
    return split_of_folders(re.findall("[a-z]+", file.stem.lower()))


def stricter(first: str, second: str) -> str:
    return max(first, second, key=_PRECEDENCE.index)


def merge_repeats(records: list[RawSample]) -> list[RawSample]:
    """One record for each image, with the boxes of all the lines and files that mention it."""
    merged: dict[object, RawSample] = {}
    known: dict[object, set[object]] = {}
    for record in records:
        key = os.path.normpath(record.image.absolute()) if isinstance(record.image, Path) else id(record)
        first = merged.setdefault(key, record)
        if first is not record:
            if key not in known:
                known[key] = {(box.label, box.corners) for box in first.boxes}
            for box in record.boxes:
                if (box.label, box.corners) not in known[key]:
                    first.append(box)
            known[key].update((box.label, box.corners) for box in record.boxes)
            first.split = stricter(first.split, record.split)
    return list(merged.values())


def choose_split(path: Path, records: list[RawSample], wanted: str, notes: Notes) -> tuple[list[RawSample], str]:
    """The records to train or to test on, and the name of that split."""
    present = {record.split for record in records if record.boxes}  # a test split often comes without its answers
    if present == {"test"} and wanted == "train" and path.is_dir():
        raise notes.error(
            f"{path}: only its test split is annotated ({next(r.place for r in records if r.boxes)}); "
            "name the file or folder to train on"
        )
    if not any(record.split for record in records) or not present:
        return records, ""
    held_out = next((name for name in ("test", "val") if name in present), None)
    if len(present) == 1:
        chosen = present
    elif wanted == "test":
        chosen = {held_out} if held_out else present
    else:
        chosen = present - {held_out}
        if held_out and {"train", ""} <= chosen:
            chosen.remove("")
            for record in records:
                if not record.split:
                    notes.add("Images in none of the set's splits, left out", record.place)
    name = "+".join(name for name in _PRECEDENCE if name and name in chosen)
    return [record for record in records if record.split in chosen], name
