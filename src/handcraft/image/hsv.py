"""RGB to HSV, equal to OpenCV's on bytes: hue in 0..179, saturation and value in 0..255."""

import numpy as np

from handcraft.image.packing import eight_colours, pack_pixels
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    floor,
    join,
    maximum,
    minimum,
    multiply_add,
    ramp,
    select,
    splat,
    store,
)

HUES = 180
LANES = 32  # the chain of operations is long, so several registers go through it side by side

_RUN = 16 * LANES  # pixels


def to_hsv(pixels: Array) -> Array:
    """(h, w, 3) RGB bytes as HSV bytes."""
    hsv = np.empty(pixels.shape, np.uint8)
    _convert(frozen(pixels), np.empty(_RUN, np.int32), hsv)
    return hsv


@inline
def load_colours(pixels: Array, first: int) -> tuple[Lanes, Lanes, Lanes]:
    """The three channels of `LANES` pixels as floats. Pixels past the end of the image are black."""
    start = 3 * first
    if start + 3 * LANES <= pixels.size:
        low = join(eight_colours(pixels, start), eight_colours(pixels, start + 24))
        words = join(low, join(eight_colours(pixels, start + 48), eight_colours(pixels, start + 72)))
    else:
        words = splat(0, np.int32, LANES)
        for index in range(pixels.size - start):
            byte = np.int32(at(pixels, start + index)) << index % 3 * 8
            words |= select(ramp(np.int32, LANES) == index // 3, splat(byte, np.int32, LANES), 0)
    return (
        convert(words & 255, np.float32),
        convert(words >> 8 & 255, np.float32),
        convert(words >> 16 & 255, np.float32),
    )


@inline
def _scaled(amount: Lanes, top: int, divisor: Lanes) -> Lanes:
    """`amount * top / divisor` by a reciprocal rounded to 12 bits. Every step is exact in float32."""
    shift = 2048.0  # adding it leaves 12 bits after the point
    return floor(multiply_add(amount, top / maximum(divisor, 1) + shift - shift, 0.5))


@inline
def hsv_lanes(red: Lanes, green: Lanes, blue: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    value = maximum(maximum(red, green), blue)
    spread = value - minimum(minimum(red, green), blue)
    turn = select(value == green, multiply_add(spread, 2, blue - red), multiply_add(spread, 4, red - green))
    hue = _scaled(select(value == red, green - blue, turn), HUES // 6, spread)
    return hue + select(hue < 0, splat(HUES, np.float32, LANES), 0), _scaled(spread, 255, value), value


@kernel
def _convert(pixels: Array, words: Array, hsv: Array) -> None:
    for first in range(0, pixels.size // 3, _RUN):
        count = min(_RUN, pixels.size // 3 - first)
        for index in range(0, count, LANES):
            red, green, blue = load_colours(pixels, first + index)
            hue, saturation, value = hsv_lanes(red, green, blue)
            store(words, index, convert(hue + saturation * 256 + value * 65536, np.int32))
        pack_pixels(words, count, hsv, 3 * first)
