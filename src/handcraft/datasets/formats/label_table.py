"""A CSV file with an image and its class in each row, or a 0 or 1 for each class, as in Roboflow's `_classes.csv`."""

from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample
from handcraft.datasets.splits import split_of_folder
from handcraft.io.listing import is_image
from handcraft.io.rows import IMAGE_COLUMNS, SPLIT_COLUMNS, Rows, cell, find_columns, plain_names, possible_starts
from handcraft.io.text import is_set

_NAMES = {  # in order of preference, without case or punctuation
    "image": f"{IMAGE_COLUMNS} id name",
    "label": "classname labelname label class category labels target classid choice",
    "group": "group source",
    "split": SPLIT_COLUMNS,
}
_FLAGS = ("", "0", "1", "0.0", "1.0", "true", "false")


def read_label_table(file: Path, finder: ImageFinder) -> list[RawSample]:
    header, columns, rows = _layout(file)
    classes = (
        [] if "label" in columns else [at for at, name in enumerate(header) if name and at not in columns.values()]
    )
    records = []
    for line, row in rows:
        if row == header:  # it comes again in files that were joined
            continue
        place = f"{file}, line {line}"
        if any(row[len(header or columns) :]):
            raise HandcraftError(f"{place}: more cells than columns; put a label that holds the separator in quotes")
        if odd := [at for at in classes if cell(row, at).lower() not in _FLAGS]:
            raise HandcraftError(
                f"{place}: {header[odd[0]]} is {cell(row, odd[0])!r:.40}, not the 0 or 1 of a class, "
                f"and none of the columns {', '.join(header)} is called label or class"
            )
        value = {role: cell(row, at) for role, at in columns.items()}
        record = finder.record("CSV", place, file, value["image"])
        marked = [
            header[at] for at in classes if is_set(cell(row, at)) and header[at] != "Unlabeled"
        ]  # Roboflow's word
        record.tag(marked or [value.get("label")])
        record.group, record.split = value.get("group", ""), split_of_folder(value.get("split", ""))
        records.append(record)
    return records


def _layout(file: Path) -> tuple[list[str], dict[str, int], Rows]:
    """The header, if there is one, the column of each role, and the rows."""
    for _, row, rows in possible_starts(file):
        columns = find_columns(plain_names(row), _NAMES)
        if file.name == "_classes.csv" and plain_names(row)[0] == "filename" and len(row) > 2:
            return row, {"image": 0}, rows  # a class may be called anything
        if {"image", "label"} <= columns.keys() or ("image" in columns and len(row) > len(columns) + 1):
            return row, columns, rows
        if "image" in columns and len(row) > 1:
            raise HandcraftError(f"{file}: none of the columns {', '.join(row)} is called label or class")
        images = [is_image(Path(text)) for text in row]
        if sorted(images) == [False, True]:  # two columns need no names
            return [], {"image": images.index(True), "label": images.index(False)}, rows
    raise HandcraftError(f"{file}: not a table of labels; it needs the columns image and label")
