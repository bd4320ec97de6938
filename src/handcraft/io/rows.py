"""The rows of a CSV file, whose separator and header are not known beforehand."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.io.text import read_text

Rows = Iterator[tuple[int, list[str]]]  # the line number and the stripped cells of each row that is not empty

IMAGE_COLUMNS = "filename imagepath filepath path imagename imagefile file image imgpath imgname img photo imageid"
SPLIT_COLUMNS = "split subset set"
_TITLE_LINES = 10


def possible_starts(file: Path) -> Iterator[tuple[list[list[str]], list[str], Rows]]:
    """With each separator and each of the first rows: the titles above it, the row, and all rows from it on."""
    text = read_text(file)
    for separator in ",;\t|":
        rows = _rows(file, text, separator)
        first = list(islice(rows, _TITLE_LINES))
        for index, (_, row) in enumerate(first):
            yield [title for _, title in first[:index]], row, chain(first[index:], rows)


def plain_names(header: list[str]) -> list[str]:
    """Without case, punctuation or units."""
    return [re.sub(r"\([^()]*\)|[^a-z0-9]", "", name.lower()) for name in header]


def find_columns(names: list[str], roles: Mapping[str, str]) -> dict[str, int]:
    """The column of each role that has one. `roles` lists each one's names in order of preference."""
    return {
        role: names.index(name) for role, known in roles.items() for name in reversed(known.split()) if name in names
    }


def cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _rows(file: Path, text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [each.strip() for each in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise HandcraftError(f"{file}, line {reader.line_num}: {error}") from None
