"""Checks of the arguments that OpenCV's calls share."""

import os
from typing import Any

import numpy as np

from handcraft.core.arguments import Pair, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.image.arrays import as_pixels, is_standard
from handcraft.kernels.buffers import Array, frozen

_INT = 2**31 - 1
_LISTS = tuple, list


def byte_image(image: Any) -> Array:
    """Grey or BGR bytes. As in OpenCV, alpha is ignored and other depths are refused."""
    if is_standard(image):
        return frozen(image)
    if image is not None and not isinstance(image, np.ndarray):
        image = np.asarray(image.get() if type(image).__name__ == "UMat" else image)
    if image is not None and (image.dtype != np.uint8 or image.shape[2:] == (2,)):
        raise HandcraftError(f"the image must be uint8 with 1, 3 or 4 channels, not {image.dtype} {image.shape}")
    return as_pixels(image[..., :3] if image is not None and image.shape[2:] == (4,) else image)


def integer(name: str, value: Any, low: int = -_INT, high: int = _INT) -> int:
    return whole_number(name, value, low, high)


def size(name: str, value: Any, low: int = -_INT, high: int = _INT) -> Pair:
    """(width, height). None and () mean (0, 0)."""
    if value is None and low <= 0:
        return 0, 0
    listed = isinstance(value, _LISTS) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if value is None or (listed and not len(value)):
        value = 0, 0
    elif not listed or len(value) != 2:
        raise HandcraftError(f"{name} must be (width, height), not {value!r}")
    return whole_number(name, value[0], low, high), whole_number(name, value[1], low, high)


def numbers(name: str, value: Any) -> Array:
    """Finite numbers, as float64 of any shape. None means none."""
    try:
        values = np.array(() if value is None else value, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise HandcraftError(f"{name} must be an array of numbers: {error}") from None
    if not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise HandcraftError(f"{name} holds NaN or infinite values")
    return values


def whole_rows(name: str, value: Any, columns: int) -> Array:
    """A list of points or of boxes, as int32 (n, columns)."""
    values = numbers(name, value)
    if values.size and (values.shape[-1:] != (columns,) or (values % 1).any() or np.abs(values).max() > _INT):
        raise HandcraftError(f"{name} must be a list whose items are {columns} whole numbers each")
    return values.astype(np.int32).reshape(-1, columns)


def file_name(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise HandcraftError(f"filename must be a path, not {type(value).__name__}")
    return os.fspath(value)
