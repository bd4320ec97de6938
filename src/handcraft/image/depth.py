"""From a camera's counts to 256 levels.

A file of 16 bits seldom says how many of them its camera used. So a training set is given one scale, which its model
stores, and an image that comes without one is judged alone by the same rule: `choose_bits`.
"""

import math
from collections.abc import Iterable
from functools import lru_cache, reduce
from numbers import Real
from typing import NamedTuple

import numpy as np

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array

Span = tuple[float, float]
Bits = int | Span | None  # a camera's depth; or the values shown as black and white; or None, to judge each image

FLOAT_SLACK = 1e-3  # resampling leaves values a hair outside 0..1
_CAMERA_DEPTHS = (8, 10, 12, 14, 16)
_SAMPLE = 1 << 15  # pixels that quantiles are taken from
_STRAY = 0.005  # the largest share of hot pixels, and of dead ones
_SOLID = 4  # the side of a patch that is too large to be a flaw of the sensor
_SPECKS = 0.06  # the same, for those that stand alone
_LAG = 8  # pixels over which a scene changes and its shading does not
_KNEE = 32  # levels kept for a part that lies far outside the rest


class Levels(NamedTuple):
    """The range of one image's values, without hot and dead pixels."""

    low: float
    high: float
    whole: bool  # counts, as against floats
    declared: int | None  # its depth, where that is known


def check_bits(bits: object) -> Bits:
    """A depth from 8 to 16, a rising pair of values, or None."""
    if bits is None:
        return None
    if not isinstance(bits, tuple | list):
        return whole_number("bits", bits, 8, 16)
    numbers = len(bits) == 2 and all(isinstance(each, Real) for each in bits) and all(abs(each) < 1e38 for each in bits)
    if not numbers or float(bits[1]) - float(bits[0]) < 1e-30:
        raise HandcraftError(f"bits must be a depth from 8 to 16, or the values for black and white, not {bits!r:.60}")
    return float(bits[0]), float(bits[1])


def overriding(bits: object) -> Span | None:
    """A user's `bits` as a span, which unlike a model's depth does not yield to a file's header."""
    return None if (checked := check_bits(bits)) is None else _span(checked)


def describe_bits(bits: int | Span) -> str:
    return f"values from {bits[0]:g} to {bits[1]:g}" if isinstance(bits, tuple) else f"{bits} bits"


def measure_levels(values: Array, declared: int | None = None) -> Levels:
    """Of finite values without alpha. `declared` is the depth in a file's header."""
    whole = values.dtype.kind != "f"
    if not values.size:
        return Levels(0, 0, whole, declared)
    sample = np.sort(_grid(values), axis=None)
    if values.dtype == np.uint16 and not declared and _widened(sample):
        return Levels(0, float(values.max()), True, 16)
    low, high = _without_strays(values, sample)
    if low == 0 and sample[len(sample) // 2] > 0:  # zeros may only fill the border of a registered frame
        filled = np.where(values == 0, sample[len(sample) // 2], values)
        inner = _without_strays(filled, sample[sample > 0])
        if inner[0] > 16 * (inner[1] - inner[0]) > 0:
            low, high = inner
    return Levels(low, high, whole, declared if declared and high < 2**declared else None)


def choose_bits(levels: Iterable[Levels | None]) -> Bits:
    """One scale for a set of images. None stands for an 8-bit image, and is returned if they need no scale."""
    found = [each for each in levels if each]
    if not found:
        return None
    whole, peak = all(each.whole for each in found), max(each.high for each in found)
    floor = min(each.low for each in found)
    depths = [each.declared or next((n for n in _CAMERA_DEPTHS if each.high < 2**n), 16) for each in found]
    unit = not whole and floor >= -FLOAT_SLACK and peak <= 1 + FLOAT_SLACK
    top = 1 if unit else 2 ** max(depths) - 1
    fits = unit or (floor >= 0 and peak < top + 1)
    varied = [each for each in found if each.high > each.low]  # a blank frame says nothing of the others
    if varied or not fits:
        lows, highs = np.array([(each.low, each.high) for each in varied or found]).T
        low, high = np.quantile(lows, 0.1, method="lower"), np.quantile(highs, 0.9, method="higher")
        typical = np.quantile(highs - lows, 0.9, method="higher")
        if unit:
            narrow = (32 * (high - low) < 1 and low > 8 * (high - low)) or peak < FLOAT_SLACK
        elif whole:  # on a pedestal, as a thermal camera's are; perhaps one that drifts
            pedestal = (8 if all(each.declared for each in found) else 2) * (high - low)
            narrow = top > 255 and ((4 * (high - low) < top and low > pedestal) or 100 <= typical < min(top, low) / 64)
        else:
            narrow = 4 * (high - low) < top
        if narrow or not fits:
            width = max(min(highs.max() - lows.min(), 4 * typical), 255 * whole) or 1
            middle = (lows.min() + highs.max() if width >= highs.max() - lows.min() else low + high) / 2
            start = math.floor(middle - width / 2) if whole else middle - width / 2
            return float(start), float(start + width)
    return None if unit else max(depths) if whole else (0.0, float(top))


def to_bytes(values: Array, bits: Bits, declared: int | None = None) -> Array:
    """Finite values without alpha as uint8. An image that leaves the span of `bits` moves or widens it."""
    if bits is None:
        levels = measure_levels(values, declared)
        fitted = _span(choose_bits([levels]) or (0.0, 1.0))
        black, white = _band(values, fitted[1] - fitted[0]) or fitted
    else:
        span = _span(declared if declared and isinstance(bits, int) else bits)
        if not values.size or span[0] <= values.min() <= values.max() <= span[1]:
            return _mapped(values, span, (0, 255))
        levels = measure_levels(values)
        fitted = _fitted(span, levels.low, levels.high)
        most = np.quantile(_grid(values), (0.1, 0.9), method="nearest").tolist()
        black, white = _fitted(span, *(_band(values, most[1] - most[0]) or most))
    if fitted[1] - fitted[0] <= 2 * (white - black):
        return _mapped(values, fitted, (0, 255))
    # A lamp or a soldering iron would flatten all the rest, so it is squeezed into the last few levels instead.
    below = [(levels.low, 0), (black, _KNEE)] if levels.low < black else [(black, 0)]
    above = [(white, 255 - _KNEE), (levels.high, 255)] if levels.high > white else [(white, 255)]
    return _mapped(values, *zip(*below, *above, strict=True))


def _step(values: Array) -> int:
    return math.isqrt(values.size // _SAMPLE) | 1


def _grid(values: Array) -> Array:
    return values[:: _step(values), :: _step(values)]


def _band(values: Array, width: float) -> Span | None:
    """A thermal scene that `width` would flatten: the coldest part, narrow, far above zero, and with things in it."""
    if values.ndim > 2 or min(values.shape) < 4 * _LAG:
        return None
    step = 2 * _step(values) + 1
    here = values[::step, :-_LAG:step].astype(float)
    coldest = float(np.quantile(here, _SPECKS))
    if (widest := min(coldest, width) / 8) <= 0 or (near := here[abs(here - coldest) < widest]).size < here.size / 5:
        return None
    low, high = np.quantile(near, (0.05, 0.95))
    low, high = np.quantile(here[abs(here - (low + high) / 2) <= 2 * (high - low)], (0.001, 0.999)).tolist()
    if not 0 < high - low < widest:
        return None
    others = np.array([values[::step, lag::step][:, : here.shape[1]] for lag in (1, _LAG)], float)
    inside = (low <= np.minimum(here, others.min(axis=0))) & (np.maximum(here, others.max(axis=0)) <= high)
    close, apart = np.quantile(abs(others - here)[:, inside], 0.98, axis=1) if inside.any() else (0, 0)
    if apart <= max(1.3 * close, (high - low) / 10):  # a plain ground has only noise, and shading
        return None
    return low, max(high, low + min(255, widest) * (values.dtype.kind != "f"))


def _span(bits: int | Span) -> Span:
    return bits if isinstance(bits, tuple) else (0, 2**bits - 1)


def _fitted(span: Span, low: float, high: float) -> Span:
    """The least change that makes it hold low..high. Light scales from zero, whereas temperatures drift."""
    width = span[1] - span[0]
    if span[0] == 0:
        return min(low, 0), max(high, width)
    if high - low > width:
        return low, high
    start = min(max(span[0], high - width), low)
    return start, start + width


def _mapped(values: Array, knots: tuple[float, ...], levels: tuple[int, ...]) -> Array:
    if values.dtype == np.uint16:
        return _table(knots, levels)[values]
    pixels = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 64):  # since it works in float64
        pixels[row : row + 64] = np.rint(np.interp(values[row : row + 64], knots, levels))
    return pixels


@lru_cache(8)
def _table(knots: tuple[float, ...], levels: tuple[int, ...]) -> Array:
    return np.rint(np.interp(np.arange(65536), knots, levels)).astype(np.uint8)


def _widened(sample: Array) -> bool:
    """Whether 8, 10 or 12 bits were spread over 16, which shows however dark the picture is."""
    if any(not (sample % factor).any() for factor in (257, 256)):
        return len(np.unique(sample)) > 8
    factor = int(np.gcd.reduce(sample[:: len(sample) // 1024 + 1]))
    return factor in (16, 64) and sample[-1] >= 256 * factor  # fewer steps may be 8 bits in 12 or 14


def _without_strays(values: Array, sample: Array) -> Span:
    """The bulk, every solid patch, and whatever follows on from them without a gap as wide as they are."""
    strays = int(len(sample) * _STRAY)
    low, high = float(sample[strays]), float(sample[-1 - strays])
    if min(values.shape[:2]) >= _SOLID:
        specks = int(len(sample) * _SPECKS)
        if high - low > 4 * (float(sample[-1 - specks]) - float(sample[specks])):
            low, high = np.quantile(_despeckled(values), (_STRAY, 1 - _STRAY), method="nearest").tolist()
        low = min(low, float(_patches(values, np.maximum).min()))
        high = max(high, float(_patches(values, np.minimum).max()))
    above, below = np.unique(values[values > high]).astype(float), np.unique(values[values < low]).astype(float)
    if low == high:  # a drawing, whose few marks are all that it shows
        return float(below.min(initial=low)), float(above.max(initial=high))
    while True:
        width = high - low
        low = float(below.min(initial=low, where=below >= low - width))
        high = float(above.max(initial=high, where=above <= high + width))
        if high - low == width:
            return low, high


def _despeckled(values: Array) -> Array:
    """A grid of the pixels, each held to what two of its neighbours reach, as those of a thin line do."""
    (height, width), step = values.shape[:2], 2 * _step(values) + 1
    nine = [values[y : height - 2 + y : step, x : width - 2 + x : step] for y, x in np.ndindex(3, 3)]
    centres, around = nine.pop(4), np.sort(nine, axis=0)
    return np.clip(centres, around[1], around[-2])


def _patches(values: Array, extreme: np.ufunc) -> Array:
    for _ in range(2):
        end = len(values) // _SOLID * _SOLID
        values = reduce(extreme, (values[start:end:_SOLID] for start in range(_SOLID))).swapaxes(0, 1)
    return values
