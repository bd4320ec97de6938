"""Reading image files."""

import importlib
import io
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeGuard

import numpy as np
from PIL import ExifTags, Image

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike
from handcraft.image.arrays import as_pixels
from handcraft.image.turns import EXIF_TURNS
from handcraft.io.file_copy import open_file
from handcraft.io.listing import IMAGE_FORMATS
from handcraft.kernels.buffers import Array, scratch

ImageLike = PathLike | Array | Image.Image

MAX_PIXELS = 500_000_000
_PLUGINS = {"WEBP": "WebP", "JPEG2000": "Jpeg2K"}  # the others are named after their formats
_DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    TypeError,
    LookupError,
    OverflowError,
    RuntimeError,
    struct.error,
)
_PREVIEW_SIZE = (96, 96)
_DIRECT = ("JPEG", "MPO", "PNG")


class ImageHeader(NamedTuple):
    size: tuple[int, int]  # (width, height) once upright
    orientation: int  # EXIF's, 1 to 8; from 5 on, the stored pixels have width and height swapped
    format: str


def read_image(path: PathLike, *, bits: int | None = None) -> Array:
    """Read an image file as upright uint8: (h, w) if grey, else (h, w, 3) RGB.

    Transparency is laid on white. A 16-bit file is scaled from 0..65535, or from 0..2**bits - 1: pass `bits=12` for
    a 12-bit camera's files.
    """
    pixels = load_image(path if isinstance(path, str) else Path(path), bits)
    return pixels.base if _owns(pixels.base, pixels.shape) else np.array(pixels)


def _owns(array: Any, shape: tuple[int, ...]) -> TypeGuard[Array]:
    return isinstance(array, np.ndarray) and array.flags.owndata and array.flags.writeable and array.shape == shape


def load_image(image: ImageLike, bits: int | None = None) -> Array:
    """A path, an array or a Pillow image as standard pixels (see `as_pixels`)."""
    if isinstance(image, Image.Image):
        return as_pixels(_upright(image), bits)
    if not isinstance(image, str | os.PathLike):
        return as_pixels(image, bits)
    values = read_values(image)
    try:
        return as_pixels(values, bits)
    except HandcraftError as error:
        raise HandcraftError(f"{image}: {error}") from None


def read_values(path: PathLike) -> Array:
    """A file's upright values at their own depth."""
    with _opened(path) as picture:
        deep_colour = _is_deep_colour(picture)
        direct = picture.mode == "RGB" and picture.format in _DIRECT and "transparency" not in picture.info
        values = _decoded_directly(picture) if direct and not deep_colour else _upright(picture)
    if not deep_colour:
        return values
    with _opened(path) as picture:  # Pillow keeps the high bytes of 16-bit colour; swapping the order gives the low
        picture.tile = [tile._replace(args=_swapped(tile.args)) for tile in picture.tile]
        return values.astype(np.uint16) << 8 | _upright(picture)


def read_header(path: PathLike) -> ImageHeader:
    with _opened(path) as picture:
        return _header(picture)


def read_preview(path: PathLike) -> tuple[ImageHeader, Array]:
    """A file's header and upright values. All of it is decoded, but a large JPEG only at reduced size."""
    with _opened(path) as picture:
        if picture.format == "PNG" and not _is_deep_colour(picture):
            picture.load()  # its EXIF may follow the pixels
        header = _header(picture)
        if not _is_deep_colour(picture):
            picture.draft(None, _PREVIEW_SIZE)
            return header, _upright(picture)
    return header, read_values(path)


def compressed_like(pixels: Array, jpeg: PathLike) -> Array:
    """Standard pixels as they would be after saving with that JPEG file's settings."""
    from PIL.JpegImagePlugin import get_sampling

    with _opened(jpeg) as model:
        settings = {"qtables": model.quantization, "subsampling": get_sampling(model)}
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", **settings)
    return as_pixels(_values(_identified(io.BytesIO(stream.getvalue()))))


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    try:
        with open_file(path) as stream:
            yield _identified(stream if stream.seekable() else io.BytesIO(stream.read()))
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file") from None
    except HandcraftError as error:
        raise HandcraftError(f"{path}: {error}") from None
    except MemoryError:
        raise HandcraftError(f"{path}: there is not enough memory to read the image") from None
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        raise HandcraftError(f"{path}: cannot read the image: {getattr(error, 'strerror', None) or error}") from error


def _identified(stream: BinaryIO) -> Any:
    """As `Image.open`, whose own limit refuses a 200-megapixel photo and can be lifted only for the whole program."""
    if not (start := stream.read(16)):
        raise HandcraftError("the file is empty")
    for format in IMAGE_FORMATS:
        if format not in Image.OPEN:
            importlib.import_module(f"PIL.{_PLUGINS.get(format, format.title())}ImagePlugin")
        read, accepts = Image.OPEN[format]
        if accepts and accepts(start) is True:  # a string says why this build of Pillow cannot
            stream.seek(0)
            picture: Any = read(stream, "")
            if picture.width * picture.height > MAX_PIXELS:
                raise HandcraftError(f"it is {picture.width}x{picture.height}, past the limit of {MAX_PIXELS:,} pixels")
            if format == "TIFF":  # it would apply Pillow's limit on making room for its pixels
                stored = picture.tag_v2[ExifTags.Base.ImageWidth], picture.tag_v2[ExifTags.Base.ImageLength]
                picture.im = Image.new(picture.mode, stored, None).im
            return picture
    raise HandcraftError(f"not an image ({', '.join(IMAGE_FORMATS)})")


def _header(picture: Any) -> ImageHeader:
    # Asking a PNG for EXIF that it has not shown yet would decode all of it.
    orientation = _orientation(picture) if picture.format != "PNG" or "exif" in picture.info else 1
    turned = orientation >= 5 and picture.format != "TIFF"  # Pillow gives a TIFF's size upright
    return ImageHeader((picture.height, picture.width) if turned else picture.size, orientation, picture.format)


def _is_deep_colour(picture: Any) -> bool:
    return bool(picture.tile) and _raw_mode(picture.tile[0].args).startswith(("RGB;16", "RGBA;16", "RGBX;16"))


def _orientation(picture: Image.Image) -> int:
    value = picture.getexif().get(ExifTags.Base.Orientation)
    return int(value) if value in EXIF_TURNS else 1


def _upright(picture: Image.Image) -> Array:
    picture.load()  # turns a TIFF itself, and drops its tag
    return np.ascontiguousarray(_turned(_values(picture), picture))


def _turned(values: Array, picture: Image.Image) -> Array:
    return EXIF_TURNS[_orientation(picture)].apply(values)


def _decoded_directly(picture: Any) -> Array:
    """Into a buffer of our own, since copying out of Pillow's takes over half as long as decoding a JPEG."""
    from handcraft.image.packing import without_padding

    words = scratch("decoded", picture.size[::-1], np.uint32)
    words.fill(0)  # rows that the file lacks must not show an earlier image
    picture.im = Image.frombuffer("RGBX", picture.size, words, "raw", "RGBX", 0, 1).im
    picture.load()
    return without_padding(_turned(words, picture))


def _values(picture: Image.Image) -> Array:
    if picture.mode.startswith("I"):
        values = np.asarray(picture)
        if values.min(initial=0) < 0 or values.max(initial=0) > 65535:
            raise HandcraftError("its values lie outside 0..65535")
        return values.astype(np.uint16)
    if picture.mode == "F":
        return np.asarray(picture)
    mode = ("L" if picture.mode in ("1", "L", "LA") else "RGB") + ("A" if picture.has_transparency_data else "")
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _raw_mode(arguments: Any) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _swapped(arguments: Any) -> Any:
    mode = _raw_mode(arguments)
    little = mode.endswith("L") or (mode.endswith("N") and sys.byteorder == "little")
    mode = mode[:-1] + ("B" if little else "L")
    return (mode, *arguments[1:]) if isinstance(arguments, tuple) else mode
