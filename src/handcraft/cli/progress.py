"""Training's progress on standard error: live in a terminal, and as plain lines in a log."""

import time
from collections.abc import Sequence

from rich.text import Text

from handcraft.cli.common import console, printable, say
from handcraft.core.progress import Progress

_LOG_INTERVAL = 5.0  # seconds


class ConsoleProgress(Progress):
    """Use it in a `with` block."""

    def __init__(self) -> None:
        self._live = console(stderr=True).status("")
        self._widths: list[int] = []
        self._logged = time.monotonic()

    def __enter__(self) -> "ConsoleProgress":
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def note(self, message: str) -> None:
        self._logged = time.monotonic()
        say(message)

    def status(self, message: str) -> None:
        if self._live.console.is_terminal:
            self._live.update(Text(printable(message)))
        elif time.monotonic() - self._logged > _LOG_INTERVAL:
            self.note(message)

    def table(self, columns: Sequence[str]) -> None:
        self._widths = [max(len(column), 7) for column in columns]
        self.note("")
        self.row(columns)

    def row(self, cells: Sequence[str]) -> None:
        self.note("  ".join(cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True)))
