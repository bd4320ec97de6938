"""What the readers of all image formats share."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike
from handcraft.io.file_copy import open_file
from handcraft.kernels.buffers import Array

MAX_PIXELS = 500_000_000
_DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    TypeError,
    LookupError,
    ArithmeticError,
    RuntimeError,
    struct.error,
    Image.DecompressionBombError,
)


class ImageHeader(NamedTuple):
    size: tuple[int, int]  # (width, height) once upright
    orientation: int  # EXIF's, 1 to 8; from 5 on, the stored pixels have width and height swapped
    format: str


@contextmanager
def opened(path: PathLike) -> Iterator[BinaryIO]:
    """A stream that can seek. Whatever a decoder raises on it becomes an error that names the file."""
    try:
        with open_file(path) as stream:
            yield stream if stream.seekable() else io.BytesIO(stream.read())
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file") from None
    except HandcraftError as error:
        raise HandcraftError(f"{path}: {error}") from None
    except MemoryError:
        raise HandcraftError(f"{path}: there is not enough memory to read the image") from None
    except _DAMAGE as error:
        raise HandcraftError(f"{path}: cannot read the image: {getattr(error, 'strerror', None) or error}") from error


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise HandcraftError(f"it is {width}x{height}, past the limit of {MAX_PIXELS:,} pixels")


def plain_numbers(values: Array) -> Array:
    """A file's values in the machine's byte order, as uint16 if they are counts that fit, and without gaps."""
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype in (np.uint8, np.uint16, np.bool_):
        return values
    if values.dtype.kind not in "iuf":
        raise HandcraftError(f"its values are {values.dtype}, not real numbers")
    if values.dtype.kind != "f":
        return values.astype(np.uint16) if values.min(initial=0) >= 0 and values.max(initial=0) < 65536 else values
    known = abs(values) < np.float32(1e30)  # instruments write NaN, or the largest float, where they have no reading
    if not known.any():
        raise HandcraftError("it holds only NaN or infinite values")
    values = values if known.all() else np.where(known, values, values[known].min())
    counts = values.min() >= 0 and 1 < float(values.max()) < 65536 and (values == np.rint(values)).all()
    return values.astype(np.uint16 if counts else np.promote_types(values.dtype, np.float32), copy=False)
