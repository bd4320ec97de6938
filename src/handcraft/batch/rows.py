"""Outcomes as rows, for tables and CSV: one for each object, match or label."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from handcraft.batch.jobs import POSE, SIDES, Fields, Job
from handcraft.batch.outcomes import Outcome
from handcraft.core.files import FileKind, writing
from handcraft.io.csv_cells import BYTE_ORDER_MARK, csv_line, file_cell, text_cell

_COLUMNS = "|".join(("frame", "time", "label", "score", "count", "match", "anomalous", *SIDES, *POSE))
_HEADER = re.compile(f"{BYTE_ORDER_MARK}image(,({_COLUMNS}))+,error\n".encode())


def rows_of(job: Job, outcome: Outcome) -> list[Fields]:
    """An image with nothing in it, or with an error, has one row too."""
    rows = job.rows(outcome.answer.fields) if outcome.answer else []
    return [outcome.record | row for row in rows] or [outcome.record]


def _holds_rows(file: BinaryIO) -> bool:
    """We quote all text and nothing else. A spreadsheet in which someone has corrected it does not."""
    if not _HEADER.fullmatch(header := file.readline(1000)):
        return False
    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        rows = csv.reader(text, quoting=csv.QUOTE_NONNUMERIC)
        try:
            return all(len(row) == header.count(b",") + 1 for row in rows)
        except (ValueError, csv.Error):
            return False


RESULT_TABLE = FileKind("a table of results as handcraft wrote it", _holds_rows)


@contextmanager
def writing_csv(path: Path, job: Job, columns: Sequence[str]) -> Iterator[Callable[[Outcome], object]]:
    with writing(path, RESULT_TABLE) as file:
        file.write(csv_header(columns))
        yield lambda outcome: file.write(csv_rows(job, outcome, columns))


def csv_header(columns: Sequence[str]) -> bytes:
    return BYTE_ORDER_MARK.encode() + csv_line([*columns, "error"])


def csv_rows(job: Job, outcome: Outcome, columns: Sequence[str]) -> bytes:
    names = *columns, "error"
    return b"".join(csv_line([_cell(name, row.get(name)) for name in names]) for row in rows_of(job, outcome))


def _cell(column: str, value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(int(value) if isinstance(value, bool) else value)
    return file_cell(value) if column in ("image", "match") else text_cell(value)
