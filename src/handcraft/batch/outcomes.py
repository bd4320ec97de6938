"""From a list of images, videos and stacks to one outcome for each image and frame, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.batch.jobs import Answer, Fields
from handcraft.cluster import Executor
from handcraft.core.errors import HandcraftError
from handcraft.io.listing import has_frames
from handcraft.io.video import read_video


class Input(NamedTuple):
    path: Path
    first_frame: int = 0  # a video's earlier frames are already done


class Outcome(NamedTuple):
    path: Path
    record: Fields  # as its JSON line has it
    answer: Answer | None  # None after an error
    starts_file: bool


def outcomes(inputs: Iterable[Input], job: Callable[[Any], Answer], spread: Executor, every: int) -> Iterator[Outcome]:
    """With `every` 0, each file is one image."""
    places: deque[tuple[Path, Fields, bool]] = deque()

    def images() -> Iterator[Any]:
        for path, first_frame in inputs:
            for index, (place, image) in enumerate(_images(path, first_frame, every)):
                places.append((path, {"image": str(path), **place}, index == 0))
                yield image

    for answer in spread(job, images()):
        path, record, starts_file = places.popleft()
        if not isinstance(answer, HandcraftError):
            yield Outcome(path, record | answer.fields, answer, starts_file)
        else:
            where = f"{path}, frame {record['frame']}: " if "frame" in record else ""
            yield Outcome(path, record | {"error": f"{where}{answer}"}, None, starts_file)


def _images(path: Path, first_frame: int, every: int) -> Iterator[tuple[Fields, Any]]:
    if not every or not has_frames(path):
        yield {}, path
        return
    try:
        for frame in read_video(path, every=every):
            if frame.number >= first_frame:
                yield {"frame": frame.number, "time": frame.time}, frame
    except HandcraftError as error:
        yield {}, error
