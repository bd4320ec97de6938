"""DOTA: a text file for each image, with the four corners of an object, its class and `difficult` on each line."""

import re
from pathlib import Path

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import from_outline
from handcraft.io.text import read_lines

DOTA = "DOTA"
FOLDERS = ("labeltxt", "annfiles")
_ROW = re.compile(r"((?:[-+]?[\d.]+(?:[eE][-+]?\d+)?[\s,]+){8})(\S.*?)(?:[\s,]+([012]))?")
_HEADER = ("imagesource:", "gsd:")


def read_dota(file: Path, finder: ImageFinder) -> list[RawSample]:
    """Nothing, if it is some other text file."""
    lines = list(read_lines(file))
    rows = [(place, _ROW.fullmatch(line)) for place, line in lines if not line.startswith(_HEADER)]
    in_own_folder = any(folder.lower().startswith(FOLDERS) for folder in file.parts[-3:-1])
    if not (any(row and _is_not_yolo(row) for _, row in rows) if rows else lines or in_own_folder):
        return []
    record = finder.record(DOTA, str(file), file, "", own_stem=True)
    for place, row in rows:
        if row:
            corners = row[1].replace(",", " ").split()
            record.add(place, row[2], from_outline, corners, ignored=row[3] in ("1", "2"))
        else:
            record.lose(place, "it is not eight coordinates and a class")
    return [record]


def _is_not_yolo(row: re.Match[str]) -> bool:
    """A YOLO row is all numbers, and fractions after the first."""
    coordinates = row[1].replace(",", " ").split()[1:]
    in_pixels = any(len(whole := value.partition(".")[0]) > 1 and whole.isdecimal() for value in coordinates)
    return not re.fullmatch(r"[-+\d.eE\s]+", row[2]) or (row[2].isdecimal() and row[3] is not None and in_pixels)
