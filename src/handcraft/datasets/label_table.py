"""A CSV file with an image and its label in each row."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import class_name
from handcraft.datasets.splits import split_of_folder
from handcraft.io.listing import is_image
from handcraft.io.rows import IMAGE_COLUMNS, SPLIT_COLUMNS, Rows, cell, find_columns, plain_names, possible_starts

_NAMES = {  # in order of preference, without case or punctuation
    "image": f"{IMAGE_COLUMNS} id name",
    "label": "classname labelname label class category labels target classid",
    "group": "group source",
    "split": SPLIT_COLUMNS,
}


class Example(NamedTuple):
    name: str  # for messages
    image: Any
    label: str
    group: str = ""
    split: str = ""


def read_label_table(file: Path, notes: Notes) -> list[Example]:
    header, columns, rows = _layout(file)
    finder, examples = ImageFinder(), dict[str, Example]()
    for line, row in rows:
        if row == header:  # it comes again in files that were joined
            continue
        place = f"{file}, line {line}"
        if any(row[len(header or columns) :]):
            raise HandcraftError(f"{place}: more cells than columns; put a label that holds the separator in quotes")
        value = {role: cell(row, at) for role, at in columns.items()}
        record, label = finder.record("CSV", place, file, value["image"]), class_name(value["label"])
        if not label:
            notes.add("Rows without a label, left out", place)
        elif not isinstance(record.image, Path):
            notes.add("Rows whose image was not found, left out", f"{place}: {value['image']}")
        else:
            split = split_of_folder(value.get("split", ""))
            example = Example(str(record.image), record.image, label, value.get("group", ""), split)
            first = examples.setdefault(os.path.normpath(record.image.absolute()), example)
            if first.label != label:
                raise HandcraftError(f"{place}: {value['image']} is {label!r} here and {first.label!r} above")
            if first is not example:
                notes.add("Repeated rows, left out", place)
    return list(examples.values())


def _layout(file: Path) -> tuple[list[str], dict[str, int], Rows]:
    """The header, if there is one, the column of each role, and the rows."""
    for _, row, rows in possible_starts(file):
        columns = find_columns(plain_names(row), _NAMES)
        if {"image", "label"} <= columns.keys():
            return row, columns, rows
        if "image" in columns and len(row) > 1:
            raise HandcraftError(f"{file}: none of the columns {', '.join(row)} is called label or class")
        images = [is_image(Path(text)) for text in row]
        if sorted(images) == [False, True]:  # two columns need no names
            return [], {"image": images.index(True), "label": images.index(False)}, rows
    raise HandcraftError(f"{file}: not a table of labels; it needs the columns image and label")
