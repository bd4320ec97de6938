"""Checking where a page or a picture is to go, before the work of making it."""

import os
from collections.abc import Iterable
from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike, check_writable

PAGE = (".html", ".htm")
PICTURE = (".png", ".jpg", ".jpeg")


def check_output(path: PathLike, suffixes: tuple[str, ...], inputs: Iterable[object] = ()) -> None:
    """Refuse a name of another kind, and any of the files among `inputs`."""
    check_writable(path)
    target = Path(path)
    if target.suffix.lower() not in suffixes:
        raise HandcraftError(f"{path}: name a {suffixes[0]} file")
    files = (Path(each) for each in inputs if isinstance(each, str | os.PathLike))
    if target.exists() and any(file.exists() and target.samefile(file) for file in files):
        raise HandcraftError(f"{path}: is one of the inputs; write to another file")
