"""JSON lines that a killed run continues.

Each line is written as soon as it is known. Until the run ends, a hidden file beside them holds its model and options,
and a stamp of each input as it was before it was read.
"""

import hashlib
import json
import math
import os
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise, takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from handcraft.batch.hashes import HashSet
from handcraft.batch.jobs import Fields
from handcraft.batch.outcomes import Input, Outcome
from handcraft.core.errors import HandcraftError
from handcraft.core.files import FileKind, check_output, real_path, relative_name, reserving, write_file
from handcraft.io.listing import Listing

_START = b'{"image": '
_RESULTS = {"detections", "score", "matches", "error"}
_FIELDS = _RESULTS | {"image", "frame", "time", "label", "anomalous", "counts"}
_READ_BACK = {"image": str, "frame": int, "error": str}
_STAMP = 8  # bytes
_PIECE = 1 << 20


def json_line(record: Fields) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _holds_results(file: BinaryIO) -> bool:
    """Every line is exactly as we write it. Only the last may be cut short, or zeroed by a power cut."""
    for number, line in enumerate(iter(lambda: file.readline(1 << 28), b"")):
        if not line.endswith(b"\n"):
            torn = line.rstrip(b"\0")
            return torn[: len(_START)] == _START[: len(torn)] and (number > 0 or not torn.endswith(b"}"))
        try:
            record = json.loads(line) if line.startswith(_START) else {}
        except (ValueError, RecursionError):
            return False
        if not (_RESULTS & record.keys() and record.keys() <= _FIELDS and json_line(record) == line):
            return False
        if any(type(record[name]) is not kind for name, kind in _READ_BACK.items() if name in record):
            return False
    return True


RESULT_LINES = FileKind("results as handcraft wrote them", _holds_results)
_MARKER = FileKind("the record of an unfinished run", lambda file: file.read(2) == b'{"')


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
        target = real_path(path)
        if not all(given.is_absolute() for given in files.inputs):
            settings = settings | {"from": relative_name(Path.cwd(), target.parent)}
        self._path, self._files, self._settings = path, files, json_line(dict(sorted(settings.items())))
        self._marker = target.with_name(f".{target.name}.unfinished")
        self._stamps: deque[bytes] = deque()  # of the files that are under way
        self._fails, self._whole_videos = fails, whole_videos
        self._done = self._wanted = HashSet(())
        self._cut_off: Input | None = None
        self.errors: list[str] = []  # of the earlier run, which still hold

    @property
    def files_done(self) -> int:
        return len(self._done)

    def remaining(self) -> Iterator[Input]:
        for each in self._remaining():
            self._stamps.append(_stamp(each.path))
            yield each

    def _remaining(self) -> Iterator[Input]:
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
        with reserving(self._path, RESULT_LINES):
            check_output(self._marker, _MARKER)
            write_file(self._marker, _MARKER, self._settings + self._take_over())
            with self._path.open("ab", buffering=0) as file, self._marker.open("ab", buffering=0) as marker:

                def write(outcome: Outcome) -> None:
                    if outcome.starts_file:
                        self._append(marker, self._stamps.popleft())
                    self._append(file, json_line(outcome.record))

                yield write
                os.fsync(file.fileno())
            self._marker.unlink(missing_ok=True)

    def _take_over(self) -> bytes:
        """Keep what an unfinished run has done and still holds, and give the stamps of those files."""
        if not self._path.exists() or not self._path.stat().st_size:
            return b""
        if not self._marker.exists():
            os.truncate(self._path, 0)
            return b""
        earlier, _, stamps = self._marker.read_bytes().partition(b"\n")
        if earlier + b"\n" != self._settings:
            raise self._other_run(f"with another model or other options: {earlier.decode(errors='replace')}")
        dropped: list[tuple[int, int]] = []
        known, kept = HashSet(stamps[at : at + _STAMP] for at in range(0, len(stamps), _STAMP)), bytearray()
        self._wanted = HashSet(map(str, self._files))
        self._done = HashSet(self._sound_files(known, kept, dropped))
        if len(dropped) > 1:
            self._marker.unlink()  # a kill must not leave half-moved lines to be continued
        _cut_out(self._path, dropped)
        return bytes(kept)

    def _other_run(self, how: str) -> HandcraftError:
        return HandcraftError(f"{self._path}: holds an unfinished run {how}. Repeat that command, or delete the file")

    def _sound_files(self, known: HashSet, kept: bytearray, dropped: list[tuple[int, int]]) -> Iterator[str]:
        """The files that are done. Adds their stamps, and the byte ranges to drop; the last runs to the end."""
        end = 0
        for lines, following in pairwise(chain(_lines_by_file(self._path), [None])):
            assert lines is not None
            path, end = Path(lines.name), lines.end
            if lines.name not in self._wanted:
                if os.path.lexists(path):
                    raise self._other_run(f"over other inputs, such as {path}")
                continue  # a file that is gone keeps its result
            last_video = following is None and lines.last_frame is not None
            stamp, mended = _stamp(path), lines.error and not self._fails(path)
            if mended or stamp not in known or (last_video and self._whole_videos):
                dropped.append((lines.start, end))
                continue
            kept += stamp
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
    """In place, which needs no room on a full disk. All that follows the last range goes too."""
    with path.open("rb") as source, path.open("r+b") as target:
        target.seek(ranges[0][0])
        for (_, start), (end, _) in pairwise(ranges):
            source.seek(start)
            for at in range(start, end, _PIECE):
                target.write(source.read(min(end - at, _PIECE)))
        target.truncate()


def _stamp(path: Path) -> bytes:
    """It differs once the name leads to another file, as when a folder was swapped, or the file has changed."""
    try:
        status = path.stat()
        facts = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    except (OSError, ValueError):
        facts = 0, 0, 0, 0
    return hashlib.blake2b(repr((str(path), facts)).encode(), digest_size=_STAMP).digest()
