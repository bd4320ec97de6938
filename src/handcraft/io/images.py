"""The one way from a file, an array, a Pillow image or a frame to pixels."""

import io
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftWarning
from handcraft.core.files import PathLike
from handcraft.image.arrays import Stored, as_pixels, is_standard
from handcraft.image.depth import Bits, overriding
from handcraft.io.image_file import ImageHeader, opened
from handcraft.io.listing import TIFF_STARTS
from handcraft.io.photos import count_frames, open_photo, photo_header, read_photo, upright_values
from handcraft.io.plain import PLAIN_STARTS, decode_plain
from handcraft.io.video import VideoFrame
from handcraft.kernels.buffers import Array

ImageLike = PathLike | Array | Image.Image | VideoFrame

_PREVIEW_SIZE = (96, 96)


def read_image(path: PathLike, *, bits: Bits = None) -> Array:
    """Read an image file as upright uint8: (h, w) if grey, else (h, w, 3) RGB.

    Transparency is laid on white, or on a ground that shows the shape if that is light. Of a stack it gives the first
    page, with a warning; `read_video` gives them all.

    Parameters:
        path: A file in one of the formats that the manual lists under Images.
        bits: For files of over 8 bits, the camera's depth (8 to 16), or the pair of values to show as black and white.
            By default the file's header, or else its values, decide. A model's own scale is `model.bits`.

    Example:
        >>> frame = hc.read_image("frame.tif", bits=12)
    """
    stored = read_stored(path if isinstance(path, str) else Path(path))
    bits, values = overriding(bits), stored.values
    if is_standard(values) and (flags := values.flags).writeable and flags.c_contiguous:
        return values
    return np.array(stored.pixels(bits))


def is_batch(images: object) -> bool:
    """A list or other iterable of images, or an array (n, h, w, c) or (n, h, w) with w above 4."""
    if isinstance(images, np.ndarray):
        return images.ndim == 4 or (images.ndim == 3 and images.shape[2] > 4) or images.dtype.kind in "OU"
    return isinstance(images, Iterable) and not isinstance(images, str | bytes)


def load_image(image: ImageLike, bits: Bits = None) -> Array:
    """Standard pixels (see `as_pixels`)."""
    return as_pixels(image, bits) if isinstance(image, np.ndarray) else read_stored(image).pixels(bits)


def load_with_alpha(image: ImageLike, bits: Bits = None) -> tuple[Array, Array | None]:
    """Standard pixels, and (h, w) uint8 opacity unless all of the image is opaque."""
    return read_stored(image).with_alpha(bits)


def read_stored(image: ImageLike) -> Stored:
    """Upright values at their own depth."""
    if isinstance(image, VideoFrame):
        return image.stored
    if isinstance(image, Image.Image):
        return Stored(upright_values(image), None, str(getattr(image, "filename", "")) or None)
    if not isinstance(image, str | os.PathLike):
        return Stored.of(image)
    with opened(image) as stream:
        start = _start(stream)
        if start in PLAIN_STARTS and (values := decode_plain(stream.read())) is not None:
            return Stored(values, None, str(image))
        stream.seek(0)
        if start in TIFF_STARTS:
            return _first_page(stream, image)[1]
        return _first_frame(open_photo(stream), stream, image)


def read_header(path: PathLike) -> ImageHeader:
    with opened(path) as stream:
        if _start(stream) not in TIFF_STARTS:
            return photo_header(open_photo(stream))
        from handcraft.io.tiff import open_tiff

        with open_tiff(stream) as tiff:
            return tiff.header(next(tiff.pages()))


def preview_stored(path: PathLike) -> tuple[ImageHeader, Stored]:
    """A file's header and upright values. All of it is decoded, but a large JPEG only at reduced size."""
    with opened(path) as stream:
        start = _start(stream)
        if start in PLAIN_STARTS and (values := decode_plain(stream.read(), 2 * min(_PREVIEW_SIZE))) is not None:
            header = ImageHeader((values.shape[1], len(values)), 1, "PNG" if start.endswith(b"PNG") else "JPEG")
            return header, Stored(values, None, str(path))
        stream.seek(0)
        if start in TIFF_STARTS:
            return _first_page(stream, path)
        header = photo_header(picture := open_photo(stream))
        if picture.format not in ("JPEG", "MPO"):
            stream.seek(0)  # finding a PNG's orientation may have used it up
            return header, _first_frame(open_photo(stream), stream, path)
        picture.draft(None, _PREVIEW_SIZE)
        return header, Stored(upright_values(picture), None, str(path))


def compressed_like(pixels: Array, jpeg: PathLike) -> Array:
    """Standard pixels as they would be after saving with that JPEG file's settings."""
    from PIL.JpegImagePlugin import get_sampling

    with opened(jpeg) as file:
        model = open_photo(file)
        settings = {"qtables": model.quantization, "subsampling": get_sampling(model)}
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", **settings)
    return as_pixels(upright_values(open_photo(io.BytesIO(stream.getvalue()))))


def _start(stream: BinaryIO) -> bytes:
    start = stream.read(4)
    stream.seek(0)
    return start


def _first_page(stream: BinaryIO, path: PathLike) -> tuple[ImageHeader, Stored]:
    from handcraft.io.tiff import open_tiff

    with open_tiff(stream) as tiff:
        page = next(tiff.pages())
        found, count = (tiff.header(page), tiff.read(page, str(path))), tiff.count()
    _warn_of_others(path, count, "pages")
    return found


def _first_frame(picture: Any, stream: BinaryIO, path: PathLike) -> Stored:
    count, stored = count_frames(picture), read_photo(picture, stream, str(path))
    _warn_of_others(path, count, "frames")
    return stored


def _warn_of_others(path: PathLike, count: int, kind: str) -> None:
    if count > 1:
        warnings.warn(f"{path}: only the first of its {count} {kind} is used", HandcraftWarning, stacklevel=1)
