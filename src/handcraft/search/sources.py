"""The images that go into an index: listing them, reading them, and telling when one has changed."""

import os
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from imagecodecs import zlibng_adler32, zlibng_crc32

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike, is_path, real_path, relative_name
from handcraft.image.depth import overriding
from handcraft.io.images import ImageLike, is_batch, load_image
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


def read_reduced(image: ImageLike, bits: int | None = None) -> Array:
    pixels = load_image(image, overriding(bits))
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
    return (zlibng_adler32(flat := pixels.reshape(-1), pixels.shape[1]) >> 1) << 32 | int(zlibng_crc32(flat))


def file_state(path: str, stamp: Sequence[int], bits: int | None) -> str:
    """ "gone", "changed", or "" for a file that still has its pixels. A copy has another time, and is unchanged."""
    if (now := file_stamp(path)) == tuple(stamp[:2]):
        return ""
    return "gone" if now == NO_FILE else "changed" * (_fingerprint_of(path, now, bits) != stamp[2])


@lru_cache(1 << 14)
def _fingerprint_of(path: str, _stamp: tuple[int, int], bits: int | None) -> int | None:
    try:
        return fingerprint(read_reduced(path, bits))
    except HandcraftError:
        return None


def stored_names(images: Sequence[str | int], index: PathLike) -> tuple[str, ...]:
    """Names that lead to the images from the index file, whether that is reached through links or not."""
    written, real = full_path(index, ".."), str(real_path(index).parent)

    @cache
    def way_to(folder: str) -> str:
        way = relative_name(folder, written)
        return way if real_path(full_path(real, way)) == real_path(folder) else relative_name(folder, real)

    parts = (os.path.split(image) if isinstance(image, str) else None for image in images)
    return tuple(f"{way_to(part[0])}/{part[1]}".removeprefix("./") if part else "" for part in parts)


def home_folder(names: Sequence[str], index: PathLike) -> str:
    """Where such names start. It is spelled as the user did, if that leads to the same files."""
    written, real = full_path(index, ".."), str(real_path(index).parent)
    ways = {name.rpartition("/")[0] for name in names if name} if written != real else ()
    places = ((real_path(full_path(written, way)), real_path(full_path(real, way))) for way in ways)
    return written if all(first == second or not second.exists() for first, second in places) else real
