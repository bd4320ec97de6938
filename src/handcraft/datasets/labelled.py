"""Listing images that each have one label: in class folders, in a table, or in memory."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.datasets.label_table import Example, read_label_table
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import class_name
from handcraft.datasets.splits import split_of_folder
from handcraft.features.base import is_batch
from handcraft.io.images import load_image, read_values
from handcraft.io.listing import is_hidden, is_image, list_images
from handcraft.kernels.buffers import Array

_TABLES = (".csv", ".tsv")


class Labelled(NamedTuple):
    name: str
    examples: list[Example]
    split: str = ""  # which of the set's own splits this is, if it has any


def list_labelled(data: Any, labels: Iterable[Any] | None, split: str, notes: Notes) -> Labelled:
    """The examples to "train" or to "test" on. `data` is a path, images that have `labels`, or a pair of both."""
    if not isinstance(data, str | os.PathLike):
        if labels is None and isinstance(data, tuple) and len(data) == 2:
            data, labels = data
        return Labelled("memory", _given(data, labels))
    path = Path(data)
    if labels is not None:
        raise HandcraftError(f"labels are for a list of images; {path} has its own")
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise MissingFileError(f"{path}: no such file or folder")
    if is_image(path) and not path.is_dir():
        raise HandcraftError(f"{path}: is one image; give a folder with a folder for each class, or a CSV file")
    examples = _in_folder(path, notes) if path.is_dir() else read_label_table(path, notes)
    if not examples:
        raise notes.error(f"{path}: no labelled images; put each class in a folder of its own, or give a CSV file")
    present = {example.split for example in examples}
    held_out = next((name for name in ("test", "val") if name in present), None)
    if held_out is None or len(present) == 1:
        return Labelled(str(path), examples)
    chosen = [example for example in examples if (example.split == held_out) == (split == "test")]
    return Labelled(str(path), chosen, held_out if split == "test" else "train")


def own_values(example: Example) -> Array | str:
    """An example's pixels, or why its file cannot be read. 16 bits are kept, since the whole set tells their depth."""
    try:
        return _values(example)
    except HandcraftError as error:
        if isinstance(example.image, str | os.PathLike):
            return str(error)
        raise


def _values(example: Example) -> Array:
    image = example.image
    values = read_values(image) if isinstance(image, str | os.PathLike) else image
    if getattr(values, "mode", "").startswith("I"):
        values = np.asarray(values).astype(np.uint16)
    try:
        pixels = load_image(values)
    except HandcraftError as error:
        raise HandcraftError(f"{example.name}: {error}") from None
    if not pixels.size:
        raise HandcraftError(f"{example.name}: the image has no pixels")
    return values if isinstance(values, np.ndarray) and values.dtype == np.uint16 else pixels


def fingerprint(values: Array) -> np.uint64:
    return np.frombuffer(hashlib.sha256(np.ascontiguousarray(values).data).digest(), "<u8")[0]


def _given(images: Any, labels: Any) -> list[Example]:
    if not is_batch(images) or not isinstance(labels, Iterable) or isinstance(labels, str):
        raise HandcraftError("the data must be a folder, a CSV file, or a list of images with a list of labels")
    images, names = list(images), [class_name(label) for label in labels]
    if len(images) != len(names) or not names:
        raise HandcraftError(f"there are {len(images)} images and {len(names)} labels; each image needs one")
    if "" in names:
        raise HandcraftError(f"image {names.index('')} has no label")
    return [
        Example(str(image) if isinstance(image, str | os.PathLike) else f"image {index}", image, label)
        for index, (image, label) in enumerate(zip(images, names, strict=True))
    ]


def _in_folder(folder: Path, notes: Notes, split: str = "") -> list[Example]:
    entries = sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))
    folders = [entry for entry in entries if entry.is_dir()]
    splits = {entry: name for entry in folders if (name := split_of_folder(entry.name))}
    tables = [entry for entry in entries if entry.suffix.lower() in _TABLES]
    # A class may be called "train": a split holds class folders.
    if not split and any(child.is_dir() and not is_hidden(child.name) for part in splits for child in part.iterdir()):
        for other in folders:
            if other not in splits:
                notes.add("Folders in none of the set's splits, left out", other)
        return [example for part, name in splits.items() for example in _in_folder(part, notes, name)]
    if len(tables) == 1 and (len(folders) < 2 or len(splits) == len(folders)):
        return [example._replace(split=split or example.split) for example in read_label_table(tables[0], notes)]
    if {"train", "test"} <= set(splits.values()):
        raise HandcraftError(f"{folder}: its train and test folders need a folder for each class")
    examples = []
    for entry in entries:
        if entry.is_dir():
            images = list_images(entry)
            examples += [Example(str(image), image, class_name(entry.name), split=split) for image in images]
            if not images:
                notes.add("Folders without images, left out", entry)
        elif is_image(entry):
            notes.add("Images outside the class folders, left out", entry)
    return examples
