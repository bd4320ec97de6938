"""Running a job over the user's inputs: in order, on all cores or a cluster, and on past unreadable files."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import typer

from handcraft.batch.hashes import identity
from handcraft.batch.jobs import Job
from handcraft.batch.journal import Journal
from handcraft.batch.outcomes import Input, Outcome, outcomes
from handcraft.batch.pictures import Pictures
from handcraft.cli.common import say
from handcraft.cli.run.outputs import PRELABELS, Opened, open_output, output_format
from handcraft.cli.run.screen import ResultTable, Screen
from handcraft.cluster import attempt, local_executor, workers
from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike, real_path, relative_name
from handcraft.io.listing import Listing, is_stack, is_video
from handcraft.io.live.source import LiveSource, live_source


@dataclass(frozen=True)
class Run:
    job: Job
    model: str | Path
    options: dict[str, Any]  # all else that the results depend on
    as_json: bool = False
    output: Path | None = None
    format: str | None = None
    draw: Path | None = None
    every: int | None = None  # None for a job that takes stacks, but no video
    cluster: str | None = None

    def over(self, inputs: Sequence[PathLike]) -> None:
        format = self._format()
        if source := next(filter(None, map(live_source, inputs)), None):
            return self._follow(source, format, alone=len(inputs) == 1)
        files = self._listing(inputs, videos=self.every is not None and format not in PRELABELS)
        frames = files.videos or (self.every is None and any(map(is_stack, files)))
        columns = ["image", *(("frame", "time") if frames else ()), *self.job.columns]
        table = None if self.as_json or self.output else ResultTable(self.job, columns, files.longest)
        pictures = Pictures(self.draw, files) if self.draw else None
        with ExitStack() as stack:
            spread = stack.enter_context(workers(self.cluster))
            if len(files) == 1 and not frames and not self.cluster:
                spread = _alone
            output = Opened(_ignore, map(Input, files))
            if self.output:
                output = open_output(stack, self.output, format, files, columns, self.job, self._journal)
            # Pictures are written and closed first, so that a recorded result always has its picture.
            draw = stack.enter_context(pictures.writing()) if pictures else _ignore
            screen = stack.enter_context(Screen(len(files), output.done))
            for error in output.errors:
                screen.error(error)
            for outcome in outcomes(output.remaining, self.job, spread, 0 if format in PRELABELS else self.every or 1):
                draw(outcome)
                output.write(outcome)
                self._show(screen, table, outcome)
        if self.output:
            say(f"Wrote {self.output}")
        if self.draw:
            say(f"The pictures are in {self.draw}")
        if screen.errors:
            raise typer.Exit(1)

    def _follow(self, source: LiveSource, format: str, *, alone: bool) -> None:
        from handcraft.cli.run.live import run_live

        require(alone, f"{source}: a live source must be the only input; start a command for each")
        require(not self.cluster, f"{source}: a live source runs on this machine, so leave out --cluster")
        require(format not in PRELABELS, f"{source}: is a live source, and this format takes only images")
        outputs = {"output": self.output, "draw": self.draw}
        run_live(source, self.job, every=self.every or 1, as_json=self.as_json, csv=format == "csv", **outputs)

    def _format(self) -> str:
        if self.output is None:
            if self.format:
                raise HandcraftError("--format says how -o is written, so give -o too")
            return ""
        if identity(self.output) and identity(self.output) == identity(Path(self.model)):
            raise HandcraftError(f"{self.output}: is the model; write the results to another file")
        return output_format(self.output, self.format, boxes=self.job.finds_boxes)

    def _listing(self, inputs: Iterable[PathLike], *, videos: bool) -> Listing:
        files = Listing(inputs, videos=videos)
        if self.output and not any(path.exists() for path in files.inputs):  # a typo must not cost earlier results
            raise MissingFileError(f"{files.inputs[0]}: no such file or folder")
        if files.videos and not videos:
            what = "command" if self.every is None else "format"
            raise HandcraftError(f"{next(filter(is_video, files))}: is a video, and this {what} takes only images")
        return files

    def _show(self, screen: Screen, table: ResultTable | None, outcome: Outcome) -> None:
        if outcome.answer is None:
            screen.error(outcome.record["error"])
        elif table:
            screen.result(table.lines(outcome))
        if self.as_json:
            screen.result(json.dumps(outcome.record))
        screen.advance(files=outcome.starts_file, frames="frame" in outcome.record)

    def _journal(self, path: Path, files: Listing) -> Journal:
        model = str(self.model)
        if Path(model).is_file():
            with Path(model).open("rb") as stream:
                model = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
        draw = self.draw and relative_name(real_path(self.draw), real_path(path).parent)
        settings = {"model": model, "every": self.every, "draw": draw, **self.options}
        return Journal(path, files, settings, self._fails, whole_videos=self.draw is not None)

    def _fails(self, path: Path) -> bool:
        return any(each.answer is None for each in outcomes([Input(path)], self.job, local_executor, self.every or 1))


def _ignore(_: Outcome) -> None:
    pass


def _alone(function: Callable[[Any], Any], images: Iterable[Any]) -> Iterator[Any]:
    """A lone image gets all the cores to itself."""
    return map(partial(attempt, function), images)
