"""Writing files so that a kill or a full disk never damages what was there."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from handcraft.core.errors import HandcraftError

PathLike = str | os.PathLike[str]
_DESCRIPTOR_FOLDERS = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def check_writable(path: PathLike) -> None:
    """Refuse, before long work, an output path that could not be written after it."""
    target = Path(path)
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if target.is_dir():
        raise HandcraftError(f"{target}: is a folder; give a file name")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise HandcraftError(f"{target}: cannot write in {folder}")


def is_stream(path: Path) -> bool:
    """A device or a pipe, which must stay what it is. So must a file that /dev/stdout leads to."""
    return path.exists() and (not path.is_file() or path.absolute().parent in _DESCRIPTOR_FOLDERS)


def discard_drafts(path: Path) -> None:
    """Those that a killed `replacing` left behind."""
    for draft in path.parent.glob(f"{_draft_prefix(path)}*.part"):
        draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".{zlib.crc32(os.fsencode(target.name)):08x}-"


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path`, and its permissions, only once all of it is on disk."""
    check_writable(path)
    given = Path(path)
    try:
        with given.open("ab") if is_stream(given) else _draft_of(Path(os.path.realpath(given))) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HandcraftError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_draft_prefix(target)}{os.urandom(12).hex()}.part")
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
