"""Running a job on a live source, one frame at a time, until it ends or the user stops it."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType

import typer

from handcraft.batch.jobs import Job
from handcraft.batch.live import PLACE, live_outcome, logging_results, recording
from handcraft.cli.common import say
from handcraft.cli.run.screen import ResultTable, Screen
from handcraft.core.errors import HandcraftError
from handcraft.io.live.reader import LiveFrames
from handcraft.io.live.source import LiveSource


def run_live(
    source: LiveSource, job: Job, *, every: int, as_json: bool, output: Path | None, csv: bool, draw: Path | None
) -> None:
    table = None if as_json or output else ResultTable(job, ["frame", "time", *job.columns], 0)
    judged = arrived = 0
    with ExitStack() as stack:
        write = output and stack.enter_context(logging_results(output, job, [*PLACE, *job.columns] if csv else None))
        record = draw and stack.enter_context(recording(draw, source))
        screen = stack.enter_context(Screen(0))
        try:  # however it ends, the video so far is kept
            with _handling(signal.SIGTERM, signal.default_int_handler):  # as a service manager stops it
                for frame in LiveFrames(source, every):
                    outcome = live_outcome(source, frame, job)
                    if write:
                        write(outcome)
                    if table or as_json:
                        screen.result(table.lines(outcome) if table else json.dumps(outcome.record))
                    if record:
                        with _uninterrupted():
                            record(outcome, frame)
                    judged, arrived = judged + 1, frame.number // every + 1
                    screen.advance(files=0, frames=1)
        except (KeyboardInterrupt, BrokenPipeError):
            pass
        except HandcraftError as error:
            screen.error(str(error))
    if judged:
        say(f"Frames judged: {judged:,}" + f"; skipped to keep up: {arrived - judged:,}" * (arrived > judged))
        if output:
            say(f"The results are in {output}")
        if draw:
            say(f"The video is in {draw}")
    if screen.errors:
        raise typer.Exit(1)


@contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """An encoder that is stopped halfway through a frame cannot finish its file."""
    heard: list[int] = []

    def put_off(number: int, _: FrameType | None) -> None:
        heard.append(number)

    with _handling(signal.SIGINT, put_off), _handling(signal.SIGTERM, put_off):
        yield
    for number in heard[:1]:
        signal.raise_signal(number)
