"""The image behind a result, so that a notebook can show the one on the other."""

import os
import weakref
from collections import deque
from collections.abc import Callable

from handcraft.kernels.buffers import Array

_KEPT = 2
_latest: "deque[weakref.ref[Source]]" = deque()


class Source:
    """A file's path is kept for good, but pixels only for the latest results: a list of results must stay small."""

    def __init__(self, image: object = None, pixels: Array | None = None) -> None:
        self.path, self.pixels = image if isinstance(image, str | os.PathLike) else None, pixels
        _latest.append(weakref.ref(self))
        if len(_latest) > _KEPT and (older := _latest.popleft()()):
            older.pixels = None

    def __reduce__(self) -> tuple[Callable[..., "Source"], tuple[object]]:
        return Source, (self.path,)
