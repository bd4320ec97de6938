"""Finding the files that a user means."""

import os
from collections.abc import Iterable
from pathlib import Path

from handcraft.errors import HandcraftError
from handcraft.files import PathLike

IMAGE_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif",
    "PNG": ".png",
    "PPM": ".pgm .ppm .pbm .pnm",
    "BMP": ".bmp",
    "GIF": ".gif",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
    "JPEG2000": ".jp2",
}
IMAGE_SUFFIXES = frozenset(" ".join(IMAGE_FORMATS.values()).split())


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_files(folder: PathLike) -> list[Path]:
    """The files in and below `folder`, sorted, without hidden ones."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real, base = os.path.realpath(parent), Path(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not is_hidden(name))
        if real not in seen:  # a link may lead back up
            found += [base / name for name in sorted(names) if not is_hidden(name)]
        seen.add(real)
    return found


def list_images(folder: PathLike) -> list[Path]:
    """The image files in and below `folder`, sorted, without hidden ones."""
    return list(filter(is_image, list_files(folder)))


def expand_inputs(inputs: Iterable[PathLike]) -> list[Path]:
    """Files as they are, and folders as their images."""
    paths = []
    for path in map(Path, inputs):
        found = list_images(path) if path.is_dir() else [path]
        if not found:
            raise HandcraftError(f"{path}: no images in this folder")
        paths += found
    return paths
