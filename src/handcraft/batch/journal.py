"""JSON lines that a killed run continues.

Each line is written as soon as it is known. Until the run ends, a hidden file beside them holds its model and options.
"""

import json
import math
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise, takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from handcraft.batch.hashes import HashSet
from handcraft.batch.jobs import Fields
from handcraft.batch.outcomes import Input, Outcome
from handcraft.core.errors import HandcraftError
from handcraft.core.files import check_writable, replacing
from handcraft.io.listing import Listing, is_video

_START = b'{"image": '
_RESULT = re.compile(rb'{"image": ".*, "(detections|score|matches|error)": ')
_PIECE = 1 << 20


def json_line(record: Fields) -> bytes:
    return json.dumps(record).encode() + b"\n"


class _Lines(NamedTuple):
    """Those of one file."""

    name: str
    start: int  # in bytes
    end: int
    last_frame: int | None
    error: str | None


class Journal:
    """`fails` says whether a file still has an error. With `whole_videos`, one that was cut off starts again."""

    def __init__(
        self, path: Path, files: Listing, settings: Fields, fails: Callable[[Path], bool], *, whole_videos: bool
    ) -> None:
        check_writable(path)
        if not all(given.is_absolute() for given in files.inputs):
            settings = settings | {"from": os.path.relpath(Path.cwd(), path.absolute().parent)}
        self._path, self._files, self._settings = path, files, json.dumps(settings, sort_keys=True).encode()
        self._marker = path.with_name(f".{path.name}.unfinished")
        self._fails, self._whole_videos = fails, whole_videos
        self._done = self._wanted = HashSet(())
        self._cut_off: Input | None = None
        self.errors: list[str] = []  # of the earlier run, which still hold

    @property
    def files_done(self) -> int:
        return len(self._done)

    def remaining(self) -> Iterator[Input]:
        if self._cut_off:
            yield self._cut_off
        repeats: Counter[str] = Counter()
        for path in self._files:
            name = str(path)
            done = self._done.count(name) + bool(self._cut_off and path == self._cut_off.path)
            if repeats[name] >= done:
                yield Input(path)
            elif self._wanted.count(name) > 1:
                repeats[name] += 1

    @contextmanager
    def writing(self) -> Iterator[Callable[[Outcome], None]]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a+b", buffering=0) as file:
            _lock(file, self._path)
            self._take_over(file)
            with replacing(self._marker) as marker:
                marker.write(self._settings)
            yield lambda outcome: self._append(file, json_line(outcome.record))
            os.fsync(file.fileno())
            self._marker.unlink(missing_ok=True)

    def _take_over(self, file: BinaryIO) -> None:
        file.seek(0)
        start = file.read(_PIECE).partition(b"\n")[0]
        if file.tell() and not _RESULT.match(start) and not self._marker.exists():
            raise HandcraftError(f"{self._path}: exists, and holds something other than results; name another file")
        if not start or not self._marker.exists():
            file.truncate(0)
            return
        if (earlier := self._marker.read_bytes()) != self._settings:
            raise self._other_run(f"with another model or other options: {earlier.decode(errors='replace')}")
        dropped: list[tuple[int, int]] = []
        self._wanted = HashSet(map(str, self._files))
        self._done = HashSet(self._sound_files(dropped))
        if len(dropped) > 1:
            self._marker.unlink()  # a kill must not leave half-moved lines to be continued
        _cut_out(self._path, dropped)

    def _other_run(self, how: str) -> HandcraftError:
        return HandcraftError(f"{self._path}: holds an unfinished run {how}. Repeat that command, or delete the file")

    def _sound_files(self, dropped: list[tuple[int, int]]) -> Iterator[str]:
        """The files that are done. Adds the byte ranges to drop, the last of which runs to the end."""
        began, end = self._marker.stat().st_mtime_ns, 0
        for lines, following in pairwise(chain(_lines_by_file(self._path), [None])):
            assert lines is not None
            path, end = Path(lines.name), lines.end
            if lines.name not in self._wanted:
                if os.path.lexists(path):
                    raise self._other_run(f"over other inputs, such as {path}")
                continue  # a file that is gone keeps its result
            last_video = following is None and is_video(path)
            mended = lines.error and not self._fails(path)
            if mended or _changed_since(path, began) or (last_video and self._whole_videos):
                dropped.append((lines.start, end))
                continue
            self.errors += [lines.error] if lines.error else []
            if last_video and lines.last_frame is not None:
                self._cut_off = Input(path, lines.last_frame + 1)
            else:
                yield lines.name
        dropped.append((end, end))

    def _append(self, file: BinaryIO, line: bytes) -> None:
        end = file.seek(0, os.SEEK_END)
        try:
            while line:
                line = line[file.write(line) :]
        except OSError as error:
            file.truncate(end)
            raise HandcraftError(
                f"{self._path}: cannot write: {error.strerror}. The same command continues from here"
            ) from None


def _lines_by_file(path: Path) -> Iterator[_Lines]:
    """Up to the first line that is not whole."""
    group, end = None, 0
    with path.open("rb") as lines:
        for line in takewhile(lambda line: line.startswith(_START) and line.endswith(b"}\n"), lines):
            try:
                record = json.loads(line)
            except ValueError:
                break
            if group and not _continues(group, record):
                yield group
                group = None
            start, error = (group.start, group.error) if group else (end, None)
            end += len(line)
            group = _Lines(record["image"], start, end, record.get("frame"), record.get("error", error))
    if group:
        yield group


def _continues(lines: _Lines, record: Fields) -> bool:
    """Only a video has several lines: rising frames, and perhaps an error. A file may be given twice in a row."""
    same = lines.name == record["image"] and lines.last_frame is not None
    return same and record.get("frame", math.inf) > lines.last_frame


def _cut_out(path: Path, ranges: list[tuple[int, int]]) -> None:
    """In place, since the lock is on this very file. All that follows the last range goes too."""
    with path.open("rb") as source, path.open("r+b") as target:
        target.seek(ranges[0][0])
        for (_, start), (end, _) in pairwise(ranges):
            source.seek(start)
            for at in range(start, end, _PIECE):
                target.write(source.read(min(end - at, _PIECE)))
        target.truncate()


def _changed_since(path: Path, moment: int) -> bool:
    """A date in the future is a wrong clock, and no change."""
    try:
        status = path.stat()
    except OSError:
        return False
    return moment < status.st_ctime_ns or moment < status.st_mtime_ns <= time.time_ns()


def _lock(file: BinaryIO, path: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HandcraftError(f"{path}: another run is writing it") from None
        except OSError:  # this file system has no locks
            pass
