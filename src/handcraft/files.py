"""Writing files so that a kill or a full disk never damages what was there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from handcraft.errors import HandcraftError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse, before long work, an output path that could not be written after it."""
    target = Path(path)
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if target.is_dir():
        raise HandcraftError(f"{target}: is a folder; give a file name")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise HandcraftError(f"{target}: cannot write in {folder}")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path`, and its permissions, only once all of it is on disk."""
    check_writable(path)
    given = Path(path)
    try:
        special = given.exists() and not given.is_file()  # a device or a pipe must stay what it is
        with given.open("wb") if special else _draft_of(Path(os.path.realpath(given))) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HandcraftError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(16).hex()}.part")
    try:
        with draft.open("wb") as stream:
            with suppress(OSError):  # there is no old file, or its file system has no permissions
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
