"""A CSV file with an image and its label in each row."""

import csv
import io
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.data.finder import ImageFinder
from handcraft.data.listing import is_image
from handcraft.data.notes import Notes
from handcraft.data.records import class_name
from handcraft.data.splits import split_of_folder
from handcraft.data.text import read_text
from handcraft.errors import HandcraftError

_NAMES = {  # in order of preference, without case or punctuation
    "image": "filename imagepath filepath path imagename imagefile file image imgpath img photo imageid id name",
    "label": "classname labelname label class category labels target classid",
    "group": "group source",
    "split": "split subset set",
}
_TITLE_LINES = 10

_Rows = list[tuple[int, list[str]]]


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
        if row == header:  # files that were joined
            continue
        place = f"{file}, line {line}"
        if any(row[len(header or rows[0][1]) :]):
            raise HandcraftError(f"{place}: more cells than columns; put a label that holds the separator in quotes")
        value = {role: row[at] if at < len(row) else "" for role, at in columns.items()}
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


def _layout(file: Path) -> tuple[list[str], dict[str, int], _Rows]:
    """The header, if there is one, the column of each role, and the rows below."""
    text = read_text(file)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, list(map(str.strip, cells))) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise HandcraftError(f"{file}, line {reader.line_num}: {error}") from None
        for index, (_, row) in enumerate(rows[:_TITLE_LINES]):
            names = [re.sub("[^a-z]", "", name.lower()) for name in row]
            found = {role: [names.index(n) for n in known.split() if n in names] for role, known in _NAMES.items()}
            if found["image"] and found["label"]:
                return row, {role: at[0] for role, at in found.items() if at}, rows[index + 1 :]
            if found["image"] and len(row) > 1:
                raise HandcraftError(f"{file}: none of the columns {', '.join(row)} is called label or class")
            images = [is_image(Path(cell)) for cell in row]
            if sorted(images) == [False, True]:  # two columns need no names
                return [], {"image": images.index(True), "label": images.index(False)}, rows[index:]
    raise HandcraftError(f"{file}: not a table of labels; it needs the columns image and label")
