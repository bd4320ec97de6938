"""Sets of millions of names or files, at eight bytes each."""

from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np


class HashSet:
    def __init__(self, members: Iterable[Hashable]) -> None:
        self._hashes = np.fromiter(map(hash, members), np.int64)
        self._hashes.sort()

    def __len__(self) -> int:
        return len(self._hashes)

    def count(self, member: Hashable) -> int:
        key = hash(member)
        return int(self._hashes.searchsorted(key, "right") - self._hashes.searchsorted(key))

    def __contains__(self, member: Hashable) -> bool:
        return self.count(member) > 0


def identity(path: Path) -> str | None:
    """The same for all the names of one file, and None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_dev}:{status.st_ino}"
