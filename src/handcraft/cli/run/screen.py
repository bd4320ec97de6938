"""What a run over many images shows: its results line by line, its errors, and a progress bar."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from handcraft.batch.jobs import POSE, SIDES, Job
from handcraft.batch.outcomes import Outcome
from handcraft.batch.rows import rows_of
from handcraft.cli.common import console, printable

_NUMBERS = {"frame": "6d", "time": "8.2f", "score": "5.3f", "count": "5d", "angle": "6.1f"}
_NUMBERS |= dict.fromkeys(SIDES, "5.0f")
_NOTHING = "(nothing)"
_WIDEST = 60  # a longer name pushes its own row along, and not every other
_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 10.0
_PATIENCE = 0.3  # seconds without a bar, which a short run never needs


class Screen:
    """Use it in a `with` block. It keeps no results, so that a run of any length takes the same memory."""

    def __init__(self, files: int, done: int = 0) -> None:
        self._files, self._done, self._frames = files, done, 0
        self._started = self._shown = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self._bar: Any = None
        self._held: list[str] = []
        self._printed = False
        self.errors = 0

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._redraw()
            self._bar.stop()

    def result(self, line: str) -> None:
        self._printed = True
        if self._bar and sys.stdout.isatty():
            self._held.append(line)  # printing above the bar draws it again, which takes longer than an image
        else:
            print(line, flush=True)

    def error(self, message: str) -> None:
        self.errors += 1
        if self._bar:
            self._held.append(printable(f"error: {message}"))
        else:
            print(printable(f"error: {message}"), file=sys.stderr)

    def advance(self, *, files: int = 1, frames: int = 0) -> None:
        self._done, self._frames, now = self._done + files, self._frames + frames, time.monotonic()
        if not self._files and (not self._terminal or sys.stdout.isatty()) and self._printed:
            return  # a live source's results are its progress, and must not wait for a bar
        if self._terminal and now - self._shown > (_REDRAW_SECONDS if self._bar else _PATIENCE):
            self._shown, self._bar = now, self._bar or self._start_bar()
            self._redraw()
        elif not self._terminal and now - self._shown > _LOG_SECONDS:
            self._shown = now
            print(f"{self._counts()} in {now - self._started:.0f} s", file=sys.stderr)

    def _counts(self) -> str:
        if not self._files:  # a live source
            return f"{self._frames:,} frames"
        return f"{self._done:,} of {self._files:,} files" + f", {self._frames:,} frames" * (self._frames > 0)

    def _start_bar(self) -> Any:
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        columns = BarColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
        bar = Progress(
            *columns, console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        )
        bar.add_task("", total=self._files if self._files > 1 else None, completed=self._done)
        bar.start()
        return bar

    def _redraw(self) -> None:
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._counts(), refresh=True)
        if self._held:
            self._bar.console.print("\n".join(self._held), soft_wrap=True)
            self._held.clear()


class ResultTable:
    """Rows that line up without knowing the ones to come."""

    def __init__(self, job: Job, columns: Sequence[str], name_width: int) -> None:
        self._job, columns = job, [name for name in columns if name not in POSE[1:]]  # the corners would not fit
        text = {"image": name_width, "match": name_width, "label": max(map(len, (*job.labels, _NOTHING)))}
        self._widths = {
            name: max(
                len(name), len(format(0, _NUMBERS[name])) if name in _NUMBERS else min(text.get(name, 0), _WIDEST)
            )
            for name in columns
        }
        self._header = [self._line({name: name for name in columns})]

    def lines(self, outcome: Outcome) -> str:
        lines, self._header = self._header, []
        for row in rows_of(self._job, outcome):
            cells = {name: format(row[name], _NUMBERS.get(name, "")) for name in self._widths if name in row}
            lines.append(self._line({"label": _NOTHING, "match": "(no match)"} | cells))
        return "\n".join(lines)

    def _line(self, cells: dict[str, str]) -> str:
        return "  ".join(
            format(printable(cells.get(name, "")), f"{'>' if name in _NUMBERS else '<'}{width}")
            for name, width in self._widths.items()
        ).rstrip()
