"""Outcomes of a live source, and the files that keep them. They cannot be made again, so no run replaces another's."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from handcraft.batch.jobs import Job
from handcraft.batch.journal import json_line
from handcraft.batch.outcomes import Outcome
from handcraft.batch.rows import csv_header, csv_rows
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import VIDEO
from handcraft.core.files import FileKind, check_output, is_stream, reserving
from handcraft.io.live.source import LiveSource
from handcraft.io.video import VideoFrame
from handcraft.io.video_writer import writing_video

PLACE = ("image", "frame", "time", "clock")
_LINE = re.compile(rb'\{"image": ".*?", "frame": \d+, "time": [\d.e-]+, "clock": "')
_LONGEST_LINE = 1 << 24


def live_outcome(source: LiveSource, frame: VideoFrame, job: Job) -> Outcome:
    clock = datetime.now().astimezone().isoformat(timespec="milliseconds")
    answer = job(frame)
    record = dict(zip(PLACE, (source.name, frame.number, frame.time, clock), strict=True))
    return Outcome(Path(source.name), record | answer.fields, answer, starts_file=False)


@contextmanager
def logging_results(path: Path, job: Job, columns: Sequence[str] | None) -> Iterator[Callable[[Outcome], object]]:
    """Add each outcome to the file at once: as CSV with those columns, or else as JSON lines."""
    header = csv_header(columns) if columns else b""
    kind = FileKind(
        "a live source's results" + " with these columns" * bool(columns),
        lambda file: file.read(len(header)) == header if columns else _LINE.match(file.readline(_LONGEST_LINE)),
    )
    with reserving(path, kind), ExitStack() as stack:
        files: list[BinaryIO] = []  # opened at the first result: a wrong address leaves nothing behind

        def write(outcome: Outcome) -> None:
            try:
                if not files:
                    whole = 0 if is_stream(path) else _drop_torn_line(path)
                    files.append(stack.enter_context(path.open("ab")))
                    files[0].write(b"" if whole else header)
                files[0].write(csv_rows(job, outcome, columns) if columns else json_line(outcome.record))
                files[0].flush()
            except BrokenPipeError:
                raise
            except OSError as error:
                raise HandcraftError(f"{path}: cannot write: {error.strerror}") from None

        yield write


def _drop_torn_line(path: Path) -> int:
    """A power cut may have left half a line. Gives the size without it."""
    with path.open("a+b") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_LINE, 0))
        return file.truncate(start + file.read().rfind(b"\n") + 1)


@contextmanager
def recording(folder: Path, source: LiveSource) -> Iterator[Callable[[Outcome, VideoFrame], None]]:
    """Draw the run as one video, named by its source and its start."""
    name = re.sub(r"\W+", "-", source.name.rpartition("://")[2]).strip("-")[:100] or "stream"
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    path = folder / f"{stem}.mp4"
    while path.exists():
        path = path.with_stem(path.stem + "+")
    check_output(path, VIDEO)
    with ExitStack() as stack:
        write_frame, start = None, 0.0

        def write(outcome: Outcome, frame: VideoFrame) -> None:
            nonlocal write_frame, start
            if write_frame is None:
                write_frame, start = stack.enter_context(writing_video(path, frame.pixel_aspect)), frame.time
            assert outcome.answer is not None
            write_frame(np.asarray(outcome.answer.picture), frame.time - start)

        yield write
