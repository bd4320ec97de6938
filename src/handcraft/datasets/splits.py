"""A set's own splits: recognising their names, and choosing the one to read."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample

_SPLITS = {"train": "train", "training": "train", "trainval": "train", "test": "test", "testing": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
_FOLDER = re.compile(rf"({'|'.join(_SPLITS)})(?:[-_ ]?(?:set|data|images|labels|annotations|dev))?[-_ ]?\d*")
BACKGROUND_FOLDER = re.compile(r"(neg|negs|negatives?|bg|backgrounds?)([-_ ]?images)?", re.IGNORECASE)
_PRECEDENCE = ("", "train", "val", "test")  # an image in two splits belongs to the later, so that no test leaks


def split_of_folder(name: str) -> str:
    """The split that a name such as `valid` or `train2017` means: "train", "val", "test" or none."""
    found = _FOLDER.fullmatch(name.strip().lower())
    return _SPLITS[found[1]] if found else ""


def split_of_folders(names: Sequence[str]) -> str:
    return next(filter(None, map(split_of_folder, reversed(names))), "")


def split_below(folder: Path, file: Path) -> str:
    """The split that the folders between the two name. Beside `invalid`, `valid` is none."""
    if not file.is_relative_to(folder):
        return ""
    for depth in reversed(range(len(folder.parts), len(file.parts) - 1)):
        name = file.parts[depth]
        if split := split_of_folder(name):
            opposites = (Path(*file.parts[:depth], each) for each in ("invalid", "Invalid", "INVALID"))
            if name.lower() != "valid" or not any(map(Path.is_dir, opposites)):
                return split
    return ""


class Role(NamedTuple):
    """What the path to a folder of images says of them."""

    split: str = ""
    label: str = ""
    split_first: bool = False  # train/cat rather than cat/train


def folder_roles(folder: Path, images: Iterable[Path]) -> dict[Path, Role]:
    """For each folder with images. Whether `train` or `valid` is a split or a class depends on what lies beside it."""
    parents = {parent: parent.parts[len(folder.parts) :] for parent in {image.parent for image in images}}
    inside: dict[tuple[str, ...], set[str]] = {}
    for parts in parents.values():
        for depth, name in enumerate(parts):
            inside.setdefault(parts[:depth], set()).add(name)
    with_splits = {parts for parts, names in inside.items() if _are_splits(names, parts, inside)}
    roles = {}
    for parent, parts in parents.items():
        split, label, first = "", "", False
        for depth, name in enumerate(parts):
            if parts[:depth] in with_splits and split_of_folder(name):
                split, first = split_of_folder(name), first or depth == 0
            elif not label and (name.lower() != "images" or len(inside[parts[:depth]]) > 1):
                label = name
        roles[parent] = Role(split, label, first)
    return roles


def _are_splits(names: set[str], above: tuple[str, ...], inside: dict[tuple[str, ...], set[str]]) -> bool:
    splits = {name: split for name in names if (split := split_of_folder(name))}
    others = {name.lower() for name in names - splits.keys() if not BACKGROUND_FOLDER.fullmatch(name)}
    if any(name.startswith(("invalid", "not", "non")) and name.endswith("valid") for name in others):
        return False
    if above and split_of_folder(above[-1]):  # a split holds classes, or itself again if unpacked into its own name
        return names == {above[-1]} and ((*above, above[-1]) in inside or len(inside[above[:-1]]) == 1)
    return not others or len(set(splits.values())) > 1 or any((*above, name) in inside for name in splits)


def split_of_file(file: Path) -> str:
    """The split in a name such as `instances_val2017.json` or `training.xml`."""
    return split_of_folders(re.findall("[a-z]+", file.stem.lower()))


def stricter(first: str, second: str) -> str:
    return max(first, second, key=_PRECEDENCE.index)


def choose_split(path: Path, records: list[RawSample], wanted: str, notes: Notes) -> tuple[list[RawSample], str]:
    """The records to train or to test on, and the name of that split."""
    present = {record.split for record in records if record.boxes or record.label}  # a test split may lack answers
    if present == {"test"} and wanted == "train" and path.is_dir() and any(record.boxes for record in records):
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
    for record in records:
        if record.split not in present and (record.split or not held_out or len(present) == 1 or wanted == "test"):
            notes.add("Images of a split without annotations, left out", record.image or record.place)
    name = "+".join(name for name in _PRECEDENCE if name and name in chosen)
    return [record for record in records if record.split in chosen], name
