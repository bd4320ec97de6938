"""Running a job over the user's inputs: in order, on all cores or a cluster, and on past unreadable files."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import typer

from handcraft.batch.hashes import identity
from handcraft.batch.jobs import Answer
from handcraft.batch.journal import Journal, json_line
from handcraft.batch.outcomes import Input, Outcome, outcomes
from handcraft.batch.rows import writing_csv
from handcraft.cli.common import say
from handcraft.cli.screen import Screen, Table
from handcraft.cluster import attempt, spread_here, workers
from handcraft.data.listing import Listing, is_image, is_video
from handcraft.errors import HandcraftError, MissingFileError, one_of
from handcraft.files import is_stream, replacing

Writer = Callable[[Outcome], object]
_FORMATS = {".csv": "csv", ".json": "coco"}
_PRELABELS = ("coco", "yolo")


@dataclass
class Run:
    job: Callable[[Any], Answer]
    columns: Sequence[str]  # after the image's name
    model: str | Path
    options: dict[str, Any]  # all else that the results depend on
    labels: Sequence[str] = ()
    as_json: bool = False
    output: Path | None = None
    format: str | None = None
    draw: Path | None = None
    every: int | None = None  # None for a job that takes no video
    cluster: str | None = None
    _writers: list[Writer] = field(default_factory=list)
    _errors: int = 0

    def over(self, inputs: Iterable[Path]) -> None:
        self.format = self._settled_format()
        files = Listing(inputs, videos=self.every is not None and self.format not in _PRELABELS)
        if self.output and not any(path.exists() for path in files.inputs):  # a typo must not cost earlier results
            raise MissingFileError(f"{files.inputs[0]}: no such file or folder")
        if files.videos and (self.every is None or self.format in _PRELABELS):
            what = "command" if self.every is None else "format"
            raise HandcraftError(f"{next(filter(is_video, files))}: is a video, and this {what} takes only images")
        columns = ["image", *(("frame", "time") if files.videos else ()), *self.columns]
        table = None if self.as_json or self.output else Table(columns, files.longest, self.labels)
        with ExitStack() as stack:
            spread = stack.enter_context(workers(self.cluster))
            if len(files) == 1 and not files.videos and not self.cluster:
                spread = _alone
            remaining, done = self._open_outputs(stack, files, columns)
            screen = stack.enter_context(Screen(len(files), done))
            for outcome in outcomes(remaining, self.job, spread, self.every or 1):
                for write in self._writers:
                    write(outcome)
                self._show(screen, table, outcome)
        if self.output:
            say(f"Wrote {self.output}")
        if self.draw:
            say(f"The pictures are in {self.draw}")
        if self._errors:
            raise typer.Exit(1)

    def _show(self, screen: Screen, table: Table | None, outcome: Outcome) -> None:
        if outcome.answer is None:
            self._errors += 1
            screen.error(outcome.record["error"])
        elif table:
            screen.result(table.lines(outcome.record))
        if self.as_json:
            screen.result(json.dumps(outcome.record))
        screen.advance(files=outcome.starts_file, frames="frame" in outcome.record)

    def _settled_format(self) -> str | None:
        if self.output is None:
            if self.format:
                raise HandcraftError("--format says how -o is written, so give -o too")
            return None
        if not self.format and (self.output.is_dir() or not (self.output.suffix or is_stream(self.output))):
            yolo = ", or give --format yolo for a folder of labels" * ("x1" in self.columns)
            raise HandcraftError(f"{self.output}: name a .jsonl or .csv file{yolo}")
        format = self.format or _FORMATS.get(self.output.suffix.lower(), "jsonl")
        one_of("--format", format, ("jsonl", "csv", *_PRELABELS))
        if format in _PRELABELS and "x1" not in self.columns:
            raise HandcraftError(f"{self.output}: only detections can be {format.upper()}; name a .jsonl or .csv file")
        if is_image(self.output) or is_video(self.output) or self.output.suffix.lower() in (".hcm", ".xml"):
            raise HandcraftError(f"{self.output}: the results are text, so name a .jsonl or .csv file")
        if identity(self.output) and identity(self.output) == identity(Path(self.model)):
            raise HandcraftError(f"{self.output}: is the model; write the results to another file")
        return format

    def _open_outputs(self, stack: ExitStack, files: Listing, columns: list[str]) -> tuple[Iterable[Input], int]:
        """Gives the inputs that are left to do, and the number that are done."""
        with ExitStack() as pictures:
            # Pictures are written and closed first, so that a recorded result always has its picture.
            if self.draw:
                from handcraft.batch.pictures import Pictures

                self._writers.append(pictures.enter_context(Pictures(self.draw, files).writing()))
            remaining, done = self._open_results(stack, files, columns)
            stack.enter_context(pictures.pop_all())
        return remaining, done

    def _open_results(self, stack: ExitStack, files: Listing, columns: list[str]) -> tuple[Iterable[Input], int]:
        path, everything = self.output, (map(Input, files), 0)
        if path is None:
            return everything
        if self.format == "csv":
            self._writers.append(stack.enter_context(writing_csv(path, columns)))
        elif self.format == "coco":
            from handcraft.batch.prelabels import writing_coco

            self._writers.append(stack.enter_context(writing_coco(path, self.labels)))
        elif self.format == "yolo":
            return self._open_yolo(stack, path, files)
        elif is_stream(path):  # it cannot be continued
            stream = stack.enter_context(replacing(path))
            self._writers.append(lambda outcome: stream.write(json_line(outcome.record)))
        else:
            return self._open_journal(stack, path, files)
        return everything

    def _open_yolo(self, stack: ExitStack, path: Path, files: Listing) -> tuple[Iterable[Input], int]:
        from handcraft.batch.prelabels import YoloFolder

        folder = YoloFolder(path, files, self.labels)
        self._writers.append(stack.enter_context(folder.writing()))
        if done := sum(map(folder.is_labelled, files)):
            say(f"{done:,} of {len(files):,} images have labels in {path}, which stay as they are")
        return (Input(file) for file in files if not folder.is_labelled(file)), done

    def _open_journal(self, stack: ExitStack, path: Path, files: Listing) -> tuple[Iterable[Input], int]:
        journal = Journal(path, files, self._settings(), self._fails, whole_videos=self.draw is not None)
        self._writers.append(stack.enter_context(journal.writing()))
        if journal.files_done:
            say(f"Continuing {path}, which has the results of {journal.files_done:,} files")
        for error in journal.errors:
            self._errors += 1
            say(f"error: {error}")
        return journal.remaining(), journal.files_done

    def _settings(self) -> dict[str, Any]:
        import hashlib

        model = str(self.model)
        if Path(model).is_file():
            with Path(model).open("rb") as stream:
                model = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
        return {"model": model, "every": self.every, "draw": str(self.draw or ""), **self.options}

    def _fails(self, path: Path) -> bool:
        return any(each.answer is None for each in outcomes([Input(path)], self.job, spread_here, self.every or 1))


def _alone(function: Callable[[Any], Any], images: Iterable[Any]) -> Iterator[Any]:
    """A lone image gets all the cores to itself."""
    return map(partial(attempt, function), images)
