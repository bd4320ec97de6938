"""Colour to grey, with OpenCV's integer weights."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, convert, interleave, load, multiply_pairs, part, put, splat, store

RED, GREEN, BLUE = 9798, 19235, 3735  # in 32768ths


def to_grey(pixels: Array, *, bgr: bool = False) -> Array:
    """Standard pixels (see `as_pixels`) as read-only grey."""
    if pixels.ndim == 2:
        return frozen(pixels)
    grey = np.empty(pixels.shape[:2], np.uint8)
    _weigh(frozen(pixels), BLUE if bgr else RED, RED if bgr else BLUE, grey)
    return frozen(grey)


@kernel
def _weigh(colour: Array, first: int, third: int, grey: Array) -> None:
    whole = grey.size - grey.size % 8
    first_pair = interleave(splat(first, np.int16, 8), splat(GREEN, np.int16, 8))
    for start in range(0, whole, 8):
        mixed = load(colour, 3 * start, 24)
        pair = convert(interleave(part(mixed, 0, 8, 3), part(mixed, 1, 8, 3)), np.int16)
        weighted = multiply_pairs(pair, first_pair) + convert(part(mixed, 2, 8, 3), np.int32) * third
        store(grey, start, convert((weighted + 16384) >> 15, np.uint8))
    for index in range(whole, grey.size):
        value = at(colour, 3 * index) * first + at(colour, 3 * index + 1) * GREEN + at(colour, 3 * index + 2) * third
        put(grey, index, (value + 16384) >> 15)
