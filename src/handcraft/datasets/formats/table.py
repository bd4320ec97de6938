"""A CSV file with one box in each row."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import Shape, from_centre_and_size, from_corner_and_size, from_corners
from handcraft.datasets.splits import split_of_folder
from handcraft.io.listing import is_image
from handcraft.io.rows import IMAGE_COLUMNS, SPLIT_COLUMNS, Rows, cell, find_columns, plain_names, possible_starts
from handcraft.io.text import is_set

_NAMES = {  # in order of preference, without case or punctuation
    "image": f"{IMAGE_COLUMNS} frame",
    "label": "classname labelname categoryname class label category name classid categoryid",
    "left": "xmin x1 left xtl minx bboxx bboxleft x0 x",
    "top": "ymin y1 top ytl miny bboxy bboxtop y0 y",
    "right": "xmax x2 right xbr maxx",
    "bottom": "ymax y2 bottom ybr maxy",
    "middle x": "xcenter xcentre centerx centrex cx xc",
    "middle y": "ycenter ycentre centery centrey cy yc",
    "width": "bboxwidth boxwidth bboxw w width",
    "height": "bboxheight boxheight bboxh h height",
    "image width": "imagewidth imgwidth imgw width",
    "image height": "imageheight imgheight imgh height",
    "ignored": "difficult ignore",
    "crowd": "iscrowd isgroupof",
    "score": "score",
    "split": SPLIT_COLUMNS,
}
_SHAPES = (
    (("left", "top", "right", "bottom"), from_corners),
    (("middle x", "middle y", "width", "height"), from_centre_and_size),
    (("left", "top", "width", "height"), from_corner_and_size),
)
_WITHOUT_HEADER = (
    ["image", "x1", "y1", "x2", "y2", "class"],  # Keras RetinaNet's
    ["class", "x", "y", "w", "h", "image", "image width", "image height"],  # makesense.ai's
)
_LARGEST_FRACTION = 1.05


class _Layout(NamedTuple):
    columns: dict[str, int]
    box: list[int]
    shape: Callable[[Any], Shape]
    header: list[str]


def read_table(file: Path, finder: ImageFinder) -> list[RawSample]:
    """Nothing, if the file has no columns for an image and a box."""
    for above, row, rows in possible_starts(file):
        if layout := _layout(row):
            return _records(file, rows, layout, finder)
        for header in _WITHOUT_HEADER:
            fits = len(row) >= len(header) and not any(row[len(header) :])
            headless = fits and all(sum(map(bool, title)) < len(header) - 2 for title in above)
            if headless and is_image(Path(row[header.index("image")])) and (layout := _layout(header)):
                records = _records(file, rows, layout, finder)
                records[0].remark = f"Tables without a header, read as {', '.join(header)}, from this image on"
                return records
    return []


def _layout(header: list[str]) -> _Layout | None:
    names = plain_names(header)
    if {"x0", "y0", "x1", "y1"} <= set(names):
        names = [{"x1": "xmax", "y1": "ymax"}.get(name, name) for name in names]
    columns = find_columns(names, _NAMES)
    for roles, shape in _SHAPES:
        if {"image", *roles} <= columns.keys():
            box = [columns[role] for role in roles]
            return _Layout({role: at for role, at in columns.items() if at not in box}, box, shape, header)
    return None


def _records(file: Path, rows: Rows, layout: _Layout, finder: ImageFinder) -> list[RawSample]:
    records: dict[str, RawSample] = {}
    for line, row in rows:
        if row == layout.header:  # it comes again in files that were joined
            continue
        place = f"{file}, line {line}"
        value = {role: cell(row, at) for role, at in layout.columns.items()}
        if value["image"] not in records:
            records[value["image"]] = record = finder.record("CSV", place, file, value["image"])
            record.size = declared_size(value.get("image width"), value.get("image height"))
            record.split = split_of_folder(value.get("split", ""))
        record, label = records[value["image"]], value.get("label", "")
        box = [_with_decimal_point(cell(row, at)) for at in layout.box]
        if any(row[len(layout.header) :]):
            record.lose(place, f"it has {len(row)} cells under {len(layout.header)} columns")
        elif any(box) or label or 1 < len(row) < len(layout.header):  # an image alone is a background
            ignored, crowd = is_set(value.get("ignored")), is_set(value.get("crowd"))
            record.add(place, label, layout.shape, box, ignored=ignored, crowd=crowd)
        else:
            record.empty = True
    largest = max((max(box.corners) for r in records.values() for box in r.boxes if box.corners), default=0)
    for record in records.values():
        record.scored = "score" in layout.columns
        record.fractions = largest <= _LARGEST_FRACTION
    return list(records.values())


def _with_decimal_point(number: str) -> str:
    """1,234 could be either a thousand or a fraction, so it stays as it is and is refused."""
    number = unicodedata.normalize("NFKC", number)  # full-width digits and signs
    return number if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number) else number.replace(",", ".")
