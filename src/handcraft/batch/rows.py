"""Records as rows, for tables and CSV: one for each object, match or label."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from handcraft.batch.jobs import Fields
from handcraft.batch.outcomes import Outcome
from handcraft.core.errors import HandcraftError
from handcraft.core.files import is_stream, replacing
from handcraft.io.csv_cells import BYTE_ORDER_MARK, csv_line, file_cell, text_cell

SIDES = ("x1", "y1", "x2", "y2")
_OUR_HEADER = re.compile(BYTE_ORDER_MARK.encode() + rb"image,.*,error\n")


def rows_of(record: Fields) -> list[Fields]:
    """An image with nothing in it, or with an error, has one row too."""
    found = [each | dict(zip(SIDES, each["box"], strict=True)) for each in record.get("detections", ())]
    found += [{"match": str(each["image"]), "score": each["score"]} for each in record.get("matches", ())]
    return [record | each for each in found] or [record]


@contextmanager
def writing_csv(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Outcome], None]]:
    if path.exists() and not is_stream(path):
        with path.open("rb") as earlier:
            header = earlier.readline(1000)
        if header and not _OUR_HEADER.fullmatch(header):
            raise HandcraftError(f"{path}: exists, and holds something other than results; name another file")
    with replacing(path) as file:

        def write(outcome: Outcome) -> None:
            for row in rows_of(outcome.record):
                file.write(csv_line([_cell(name, row.get(name)) for name in (*columns, "error")]))

        file.write(BYTE_ORDER_MARK.encode() + csv_line([*columns, "error"]))
        yield write


def _cell(column: str, value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value)
    return file_cell(value) if column in ("image", "match") else text_cell(value)
