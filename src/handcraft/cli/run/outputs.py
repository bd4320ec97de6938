"""What `-o` and `--format` mean: which writer gets the results, and which inputs it has no need of."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from handcraft.batch.jobs import Job
from handcraft.batch.journal import RESULT_LINES, Journal, json_line
from handcraft.batch.outcomes import Input, Outcome
from handcraft.batch.rows import writing_csv
from handcraft.cli.common import say
from handcraft.core.arguments import one_of
from handcraft.core.errors import HandcraftError
from handcraft.core.files import is_stream, writing
from handcraft.io.listing import Listing, is_image, is_video

PRELABELS = ("coco", "yolo")
_BY_SUFFIX = {".csv": "csv", ".json": "coco"}


class Opened(NamedTuple):
    write: Callable[[Outcome], object]
    remaining: Iterable[Input]
    done: int = 0  # files
    errors: Sequence[str] = ()  # among those


def output_format(path: Path, format: str | None, *, boxes: bool) -> str:
    if not format and (path.is_dir() or not (path.suffix or is_stream(path))):
        yolo = ", or give --format yolo for a folder of labels" * boxes
        raise HandcraftError(f"{path}: name a .jsonl or .csv file{yolo}")
    format = format or _BY_SUFFIX.get(path.suffix.lower(), "jsonl")
    one_of("--format", format, ("jsonl", "csv", *PRELABELS))
    if format in PRELABELS and not boxes:
        raise HandcraftError(f"{path}: only detections can be {format.upper()}; name a .jsonl or .csv file")
    if is_image(path) or is_video(path) or path.suffix.lower() in (".hcm", ".xml"):
        raise HandcraftError(f"{path}: the results are text, so name a .jsonl or .csv file")
    return format


def open_output(
    stack: ExitStack,
    path: Path,
    format: str,
    files: Listing,
    columns: Sequence[str],
    job: Job,
    journal: Callable[[Path, Listing], Journal],
) -> Opened:
    if format in PRELABELS:
        return _open_prelabels(stack, path, format, files, job.labels)
    if format == "csv":
        return Opened(stack.enter_context(writing_csv(path, job, columns)), map(Input, files))
    if is_stream(path):  # it cannot be continued
        stream = stack.enter_context(writing(path, RESULT_LINES))
        return Opened(lambda outcome: stream.write(json_line(outcome.record)), map(Input, files))
    lines = journal(path, files)
    write = stack.enter_context(lines.writing())
    if lines.files_done:
        say(f"Continuing {path}, which has the results of {lines.files_done:,} files")
    return Opened(write, lines.remaining(), lines.files_done, lines.errors)


def _open_prelabels(stack: ExitStack, path: Path, format: str, files: Listing, labels: Sequence[str]) -> Opened:
    from handcraft.batch.prelabels import YoloFolder, writing_coco

    if format == "coco":
        return Opened(stack.enter_context(writing_coco(path, labels)), map(Input, files))
    folder = YoloFolder(path, files, labels)
    if done := sum(map(folder.is_labelled, files)):
        say(f"{done:,} of {len(files):,} images have labels in {path}, which stay as they are")
    remaining = (Input(file) for file in files if not folder.is_labelled(file))
    return Opened(stack.enter_context(folder.writing()), remaining, done)
