"""The array boundary: whatever users pass becomes read-only uint8, (h, w) or (h, w, 3) RGB, in C order."""

from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.image.depth import FLOAT_SLACK, Bits, Levels, check_bits, choose_bits, measure_levels, to_bytes
from handcraft.kernels.buffers import Array, frozen

_BYTE = np.dtype(np.uint8)
_LIGHT, _DARK = 215, 40  # grey levels that hardly show on white, and on black


class Stored(NamedTuple):
    """An image's upright values in their own type: (h, w), or (h, w, 1 to 4) where a second or fourth is alpha."""

    values: Array
    declared: int | None = None  # the depth in its file's header
    path: str | None = None  # a file may hold any numbers, whereas an array out of range is likely a slip

    @classmethod
    def of(cls, image: Any) -> "Stored":
        if image is None:
            raise HandcraftError("the image is None: the call that should have read it failed")
        array = np.asarray(image)
        if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
            raise HandcraftError(f"an image has the shape (h, w) or (h, w, 1 to 4 channels), not {array.shape}")
        return cls(array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("=")))

    @property
    def levels(self) -> Levels | None:
        """What `choose_bits` needs to know of it; None if it has 8 bits."""
        if self.values.dtype in (np.uint8, np.bool_):
            return None
        self._check(None)
        return measure_levels(self._split()[0], self.declared)

    def pixels(self, bits: Bits = None) -> Array:
        """In the standard form. The values are never changed."""
        return frozen(self.values) if is_standard(self.values) else self.with_alpha(bits)[0]

    def with_alpha(self, bits: Bits = None) -> tuple[Array, Array | None]:
        """`pixels`, and (h, w) uint8 opacity unless all of it is opaque."""
        colour, alpha = self._split()
        if colour.dtype != np.uint8:
            colour = self._bytes(colour, check_bits(bits))
            if alpha is not None:  # it spans its type, or the camera's depth
                alpha = np.rint(np.maximum(alpha, 0) * (255 / _opaque(alpha))).astype(np.uint8)
        # Screenshots and frame grabbers leave a fourth channel at zero. Nobody means a picture to be invisible.
        if alpha is None or alpha.min(initial=255) == 255 or (not alpha.any() and (colour != colour[0, 0]).any()):
            return frozen(colour), None
        return frozen(_on_ground(colour, alpha)), frozen(alpha)

    def _split(self) -> tuple[Array, Array | None]:
        values = self.values
        if values.ndim == 2 or values.shape[2] == 3:
            return values, None
        colour = values[..., :3] if values.shape[2] == 4 else values[..., 0]
        return colour, None if values.shape[2] == 1 else values[..., -1]

    def _bytes(self, colour: Array, bits: Bits) -> Array:
        if colour.dtype == np.bool_:
            return colour.astype(np.uint8) * np.uint8(255)
        if self._check(bits) and not (isinstance(bits, tuple) and bits[0] < 1 and bits[1] < 255):
            bits = choose_bits([self.levels]) if self.path else None
            if bits is None:
                return (colour * np.float32(255) + np.float32(0.5)).astype(np.uint8)
        return to_bytes(colour, bits, self.declared)

    def _check(self, bits: Bits) -> bool:
        """Whether it holds floats from 0 to 1. Only a file, or a span, vouches for numbers other than uint16."""
        dtype, vouched = self.values.dtype, self.path or isinstance(bits, tuple)
        if dtype == np.uint16 or (vouched and dtype.kind in "iu"):
            return False
        if dtype.kind != "f":
            raise HandcraftError(f"an image must be uint8, uint16, bool or float, not {dtype}; convert it with astype")
        low, high = self.values.min(initial=0), self.values.max(initial=0)
        if not np.isfinite(low) or not np.isfinite(high):
            raise HandcraftError("the image holds NaN or infinite values")
        unit = bool(low >= -FLOAT_SLACK and high <= 1 + FLOAT_SLACK)
        if not unit and not vouched:
            raise HandcraftError(
                f"a {dtype} image must lie in 0..1, but this one spans {low:g}..{high:g}; scale it or make it uint8"
            )
        return unit


def as_pixels(image: Any, bits: Bits = None) -> Array:
    """An image array in the standard form. Floats run from 0 to 1, and uint16 as `bits` says or its values show."""
    return frozen(image) if is_standard(image) else Stored.of(image).pixels(bits)


def is_standard(image: Any) -> bool:
    return type(image) is np.ndarray and image.dtype == _BYTE and (image.ndim == 2 or image.shape[2:] == (3,))


def _opaque(alpha: Array) -> float:
    peak = float(alpha.max(initial=0))
    if alpha.dtype.kind in "bf":
        return max(peak, 1)
    return peak if peak in (255, 1023, 4095, 16383) else max(peak, 65535)


def _on_ground(colour: Array, alpha: Array) -> Array:
    ground, weight = _ground(colour, alpha), (alpha if colour.ndim == 2 else alpha[..., None]).astype(np.uint16)
    return ((colour * weight + ground * (255 - weight) + 127) // 255).astype(np.uint8)


def _ground(colour: Array, alpha: Array) -> int:
    """White, unless the shape's outline would be lost on it. Then black, or grey if the outline has dark parts too."""
    shown = alpha > alpha.max() // 2
    around = np.pad(shown, 1, "edge")
    rim = colour[shown & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])]
    grey = rim if rim.ndim == 1 else (rim * (0.299, 0.587, 0.114)).sum(1)
    if 4 * np.count_nonzero(grey >= _LIGHT) <= len(grey):
        return 255
    return 128 if 10 * np.count_nonzero(grey <= _DARK) > len(grey) else 0
