"""CVAT for images: one XML file for a whole task or project."""

import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.formats.rle import from_row_runs
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import (
    Shape,
    ellipse,
    four_numbers,
    from_corner_and_size,
    from_corners,
    from_outline,
    turned,
)
from handcraft.datasets.splits import split_of_folder
from handcraft.io.text import is_set


def read_cvat(file: Path, root: Element, finder: ImageFinder, notes: Notes) -> list[RawSample]:
    if root.find("track") is not None:
        raise HandcraftError(f"{file}: this is CVAT for video; export the task as CVAT for images")
    records = []
    for image in root.findall("image"):
        name, subset = image.get("name"), image.get("subset", "")
        place = f"{file}, image {name!s:.255}"
        record = finder.record("CVAT", place, file, f"{subset}/{name}" if subset else name)
        record.size = declared_size(image.get("width"), image.get("height"))
        record.split = split_of_folder(subset)
        record.tag(tag.get("label") for tag in image.findall("tag"))
        for number, shape in enumerate(image, 1):
            if shape.tag in ("box", "polygon", "ellipse", "mask"):
                ignored = any(is_set(flag.text) for flag in shape.findall("attribute[@name='difficult']"))
                record.add(f"{place}, shape {number}", shape.get("label"), _box, shape, ignored=ignored)
            elif shape.tag != "tag":
                notes.add("Points and lines, skipped", f"{place}, shape {number}")
        records.append(record)
    return records


def _box(shape: Element) -> Shape:
    def values(*names: str) -> list[str | None]:
        return [shape.get(name) for name in names]

    if shape.tag == "polygon":
        return from_outline(re.split("[,;]", shape.get("points", "")))
    if shape.tag == "mask":
        box = four_numbers(values("left", "top", "width", "height"))
        with suppress(HandcraftError):  # the box is still good
            return from_row_runs(shape.get("rle", "").split(","), *box)
        return from_corner_and_size(box)
    if shape.tag == "ellipse":
        return ellipse(values("cx", "cy", "rx", "ry"), shape.get("rotation"))
    return turned(from_corners(values("xtl", "ytl", "xbr", "ybr")), shape.get("rotation"))
