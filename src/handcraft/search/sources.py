"""The images that go into an index: listing them, reading them, and telling when one has changed."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike, is_path
from handcraft.features.base import is_batch
from handcraft.io.images import ImageLike, load_image
from handcraft.io.listing import expand_inputs
from handcraft.kernels.buffers import Array
from handcraft.search.pictures import SIDE, at_side

Images = ImageLike | Iterable[ImageLike]

NO_FILE = (-1, -1)


def list_sources(images: Images) -> list[Any]:
    """Files as absolute paths, each once; folders as their files; and images in memory as they are."""
    given: Any = images
    if is_path(given) and not Path(given).exists():
        raise MissingFileError(f"{given}: no such file or folder")
    sources, seen = [], set()
    for item in given if is_batch(given) else [given]:
        if not is_path(item):
            sources.append(item)
            continue
        for path in map(full_path, expand_inputs([item])):
            if path not in seen:
                seen.add(path)
                sources.append(path)
    return sources


def full_path(*parts: PathLike) -> str:
    """Links are not followed, so that one beside an index can move with it."""
    return os.path.normpath(Path(*parts).absolute())


def read_reduced(image: ImageLike) -> Array:
    pixels = load_image(image)
    if not pixels.size:
        raise HandcraftError("the image has no pixels")
    return at_side(pixels, SIDE) if max(pixels.shape[:2]) > SIDE else pixels


def file_stamp(source: Any) -> tuple[int, int]:
    """A file's size and time of change."""
    try:
        status = Path(source).stat() if is_path(source) else None
    except (OSError, ValueError):
        return NO_FILE
    return (status.st_size, status.st_mtime_ns) if status else NO_FILE


def fingerprint(pixels: Array) -> int:
    """63 bits that are the same for equal pixels."""
    return (zlib.adler32(pixels.data, pixels.shape[1]) >> 1) << 32 | zlib.crc32(pixels.data)


def relative_name(path: str, folder: str) -> str:
    """With forward slashes, so that an index can move between systems."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # on another drive
        return path
