"""An image as separate planes: grey, and for colour also red against green and yellow against blue."""

import numpy as np

from handcraft.image.grey import to_grey
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, convert, load, part, put, store

NEUTRAL = 128


def to_planes(pixels: Array, *, colour: bool) -> Array:
    """Standard pixels as (1 or 3, height, width) bytes."""
    if not colour:
        return to_grey(pixels)[None]
    planes = np.empty((3, *pixels.shape[:2]), np.uint8)
    planes[0] = to_grey(pixels)
    if pixels.ndim == 2:
        planes[1:] = NEUTRAL
    else:
        _opponents(frozen(pixels), planes)
    return frozen(planes)


@kernel
def _opponents(pixels: Array, planes: Array) -> None:
    count = pixels.size // 3
    whole = count - count % 16
    for start in range(0, whole, 16):
        mixed = load(pixels, 3 * start, 48)
        reds, greens = convert(part(mixed, 0, 16, 3), np.int16), convert(part(mixed, 1, 16, 3), np.int16)
        blues = convert(part(mixed, 2, 16, 3), np.int16)
        store(planes, count + start, convert(((reds - greens) >> 1) + NEUTRAL, np.uint8))
        store(planes, 2 * count + start, convert(((reds + greens - blues - blues) >> 2) + NEUTRAL, np.uint8))
    for index in range(whole, count):
        red, green = np.int64(at(pixels, 3 * index)), np.int64(at(pixels, 3 * index + 1))
        put(planes, count + index, ((red - green) >> 1) + NEUTRAL)
        put(planes, 2 * count + index, ((red + green - 2 * np.int64(at(pixels, 3 * index + 2))) >> 2) + NEUTRAL)
