"""Between three bytes a pixel and four, which suit decoders and vector lanes."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, at, join, load, put, reinterpret, shuffler, store

_RUN = 256  # pixels
# Two overlapping halves hold four pixels each, so that no byte has to cross between 128-bit registers.
_pixel_words = shuffler(lambda _: [3 * (i // 4) + min(i % 4, 2) + 8 * (i // 16) for i in range(32)])
_three_of_four = shuffler(lambda _: [4 * (index // 3) + index % 3 for index in range(12)] + [0] * 4)


def without_padding(words: Array) -> Array:
    """(h, w) uint32, whose bytes are red, green, blue and one more, as (h, w, 3)."""
    pixels = np.empty((*words.shape, 3), np.uint8)
    if words.flags.c_contiguous or min(words.shape) < 2:
        _pack(frozen(words), pixels)
    else:
        _pack_turned(words, np.empty(_RUN, np.uint32), pixels)
    return pixels


@kernel
def _pack(words: Array, pixels: Array) -> None:
    pack_pixels(words, words.size, pixels, 0)


@kernel
def _pack_turned(words: Array, run: Array, pixels: Array) -> None:
    """In strips, so that a turned image's source rows stay in the cache."""
    height, width = words.shape
    for left in range(0, width, _RUN):
        for y in range(height):
            source = words[y, left : left + _RUN]
            for x in range(len(source)):
                run[x] = source[x]
            pack_pixels(run, len(source), pixels, 3 * (y * width + left))


@inline
def pack_pixels(words: Array, count: int, pixels: Array, start: int) -> None:
    """The first three bytes of `count` words, to `pixels[start:]`."""
    whole = max(count - 2, 0) & -4  # each store runs four bytes over
    for index in range(0, whole, 4):
        four = reinterpret(load(words, index, 4), np.uint8)
        store(pixels, start + 3 * index, _three_of_four(four, four))
    for index in range(3 * whole, 3 * count):
        put(pixels, start + index, at(words, index // 3) >> index % 3 * 8)


@inline
def eight_colours(pixels: Array, start: int) -> Lanes:
    """The eight pixels at `pixels[start:]`, each in the low three bytes of an int32."""
    halves = join(load(pixels, start, 16), load(pixels, start + 8, 16))
    return reinterpret(_pixel_words(halves, halves), np.int32)
