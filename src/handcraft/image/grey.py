"""Colour to grey, with OpenCV's integer weights."""

import numpy as np

from handcraft.image.packing import eight_colours
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    join,
    maximum,
    minimum,
    multiply_pairs,
    put,
    reinterpret,
    splat,
    store,
)

RED, GREEN, BLUE = 9798, 19235, 3735  # in 32768ths


def to_grey(pixels: Array, *, bgr: bool = False) -> Array:
    """Standard pixels (see `as_pixels`) as read-only grey."""
    if pixels.ndim == 2:
        return frozen(pixels)
    grey = np.empty(pixels.shape[:2], np.uint8)
    _weigh(frozen(pixels), BLUE if bgr else RED, RED if bgr else BLUE, grey)
    grey.setflags(write=False)
    return grey


@inline
def _weighted(colour: Array, start: int, outer: Lanes) -> Lanes:
    """Eight pixels. The 1 beside each green brings in the half that rounds."""
    pairs = reinterpret(eight_colours(colour, start), np.uint16)
    middle = reinterpret(reinterpret(pairs >> 8, np.int32) & 255 | 1 << 16, np.int16)
    inner = reinterpret(splat(GREEN | 16384 << 16, np.int32, 8), np.int16)
    return multiply_pairs(reinterpret(pairs & 255, np.int16), outer) + multiply_pairs(middle, inner)


@kernel
def _weigh(colour: Array, first: int, third: int, grey: Array) -> None:
    whole = grey.size - grey.size % 16
    outer = reinterpret(splat(first | third << 16, np.int32, 8), np.int16)
    for start in range(0, whole, 16):
        sums = join(_weighted(colour, 3 * start, outer), _weighted(colour, 3 * start + 24, outer))
        store(grey, start, convert(maximum(minimum(sums >> 15, 255), 0), np.uint8))
    for index in range(whole, grey.size):
        value = at(colour, 3 * index) * first + at(colour, 3 * index + 1) * GREEN + at(colour, 3 * index + 2) * third
        put(grey, index, (value + 16384) >> 15)
