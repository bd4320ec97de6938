"""Writing files so that a kill or a full disk never damages what was there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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
    """A stream whose content takes the place of `path` only once all of it is on disk."""
    check_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a device or a pipe must stay what it is
        with target.open("wb") as stream:
            yield stream
        return
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise HandcraftError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
