"""Giving OpenCV back the names that it lost."""

import importlib
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from handcraft.compat.opencv import data
from handcraft.compat.opencv._stock import STOCK_HASHES
from handcraft.core.errors import HandcraftError


def install(cv2: ModuleType | None = None, *, replace: bool = False) -> list[str]:
    """Add what `cv2` lacks, so that code written for OpenCV 4 runs unchanged, and return the names that were set.

    `replace` also swaps the names that it has for ours. Call this before any `from cv2 import ...`.
    """
    from handcraft.compat import opencv

    try:
        module: Any = cv2 or importlib.import_module("cv2")
    except ImportError as error:
        raise HandcraftError(
            f"OpenCV cannot be imported ({error}). The classes of handcraft.compat.opencv work without it"
        ) from error
    if not isinstance(module, ModuleType):
        raise HandcraftError(f"install takes the cv2 module, not {cv2!r}; to swap names, pass replace=True")
    ours = [name for name in opencv.__all__ if name not in ("data", "install")]
    changed = [name for name in ours if replace or not hasattr(module, name)]
    for name in changed:
        setattr(module, name, getattr(opencv, name))
    theirs = vars(module).setdefault("data", SimpleNamespace())
    folder = getattr(theirs, "haarcascades", None)
    if folder != data.haarcascades and not (folder and any(Path(folder, name).is_file() for name in STOCK_HASHES)):
        theirs.haarcascades = data.haarcascades
        changed.append("data.haarcascades")
    return changed
