"""The array boundary: whatever users pass becomes read-only uint8, (h, w) or (h, w, 3) RGB, in C order."""

from typing import Any

import numpy as np

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array, frozen

_FLOAT_SLACK = 1e-3  # resampling leaves values a hair outside 0..1


def as_pixels(image: Any, bits: int | None = None) -> Array:
    """An image array in the standard form. The input is never changed.

    Floats run from 0 to 1, uint16 from 0 to 2**bits - 1 (16 bits unless told), and transparency is laid on white.
    """
    if image is None:
        raise HandcraftError("the image is None: the call that should have read it failed")
    array = np.asarray(image)
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise HandcraftError(f"an image has the shape (h, w) or (h, w, 1 to 4 channels), not {array.shape}")
    if array.dtype != np.uint8:
        array = _to_bytes(array, bits)
    if array.ndim == 3 and array.shape[2] in (2, 4):
        array = _on_white(array[..., :-1], array[..., -1:])
    return frozen(array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array)


def _to_bytes(array: Array, bits: int | None) -> Array:
    if array.dtype.kind == "b":
        return array.astype(np.uint8) * np.uint8(255)
    if array.dtype.kind == "u" and array.itemsize == 2:
        top = 2 ** (16 if bits is None else whole_number("bits", bits, 8, 16)) - 1
        return np.rint(np.minimum(np.arange(65536) * (255 / top), 255)).astype(np.uint8)[array]
    if array.dtype.kind != "f":
        raise HandcraftError(
            f"an image must be uint8, uint16, bool or float, not {array.dtype}; convert it with astype"
        )
    low, high = array.min(initial=0), array.max(initial=0)
    if not np.isfinite(low) or not np.isfinite(high):
        raise HandcraftError("the image holds NaN or infinite values")
    if low < -_FLOAT_SLACK or high > 1 + _FLOAT_SLACK:
        raise HandcraftError(
            f"a {array.dtype} image must lie in 0..1, but this one spans {low:g}..{high:g}; scale it or make it uint8"
        )
    return (array * np.float32(255) + np.float32(0.5)).astype(np.uint8)


def _on_white(colour: Array, alpha: Array) -> Array:
    if alpha.min(initial=255) == 255:
        return colour
    return (255 - ((255 - colour).astype(np.uint16) * alpha + 127) // 255).astype(np.uint8)
