"""OpenCV's lists: `info.dat`, with the boxes of an image on each line, and `bg.txt`, with only paths."""

import re
from pathlib import Path

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import from_corner_and_size
from handcraft.io.listing import IMAGE_SUFFIXES
from handcraft.io.text import read_lines

# The suffix ends the path, which may therefore hold spaces.
_ENTRY = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))}))[\"']?(?:\s+(.*))?", re.IGNORECASE)
_COUNTED = re.compile(r"\d{1,9}(\s|$)")


def read_info(file: Path, finder: ImageFinder) -> list[RawSample]:
    """Nothing, if no line of the file is a path followed by a count."""
    lines = [(place, _ENTRY.fullmatch(line)) for place, line in read_lines(file)]
    if not any(entry and _COUNTED.match(entry[2] or "") for _, entry in lines):
        return []
    records = []
    for place, entry in lines:
        if not entry:
            records.append(RawSample("info.dat", place, None, f"{place}: it does not start with an image's path"))
            continue
        record = finder.record("info.dat", place, file, entry[1].lstrip("\"'"))
        count, *values = (entry[2] or "no").split()
        record.empty = count == "0"
        if len(values) % 4 == 0:
            for start in range(0, len(values), 4):
                record.add(place, "", from_corner_and_size, values[start : start + 4])
        if not _COUNTED.match(count) or 4 * int(count) != len(values):
            record.lose(place, f"it promises {count} boxes and gives {len(values) / 4:g}")
        records.append(record)
    return records


def read_image_list(file: Path, finder: ImageFinder) -> list[RawSample]:
    return [finder.record("list", place, file, line.strip('"')) for place, line in read_lines(file)]
