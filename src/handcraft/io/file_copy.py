"""A file that can be read on another machine."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from handcraft.core.files import PathLike


@dataclass(frozen=True)
class FileCopy(os.PathLike[str]):
    """It passes for the file's path, so that results and messages are those of the file itself."""

    name: str
    content: bytes | OSError

    @classmethod
    def of(cls, path: PathLike) -> "FileCopy":
        try:
            return cls(os.fspath(path), Path(path).read_bytes())
        except OSError as error:
            return cls(os.fspath(path), error)

    @property
    def nbytes(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else 0

    def __fspath__(self) -> str:
        return self.name

    __str__ = __fspath__


def open_file(path: PathLike) -> BinaryIO:
    if not isinstance(path, FileCopy):
        return open(path, "rb")  # noqa: PTH123 (a Path takes longer to make than a small image to decode)
    if isinstance(path.content, OSError):
        raise path.content
    return io.BytesIO(path.content)
