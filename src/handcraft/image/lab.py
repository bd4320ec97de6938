"""sRGB to CIE Lab under D65, in OpenCV's scaling for bytes: L × 255 / 100, a + 128 and b + 128."""

import numpy as np

from handcraft.image.packing import pack_pixels
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, load, put, store

_RUN = 512  # pixels
_MIDDLE = (128 << 15) + 16384
_FULL = 255 * 8  # linear light has three more bits than the pixels
_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_WEIGHTS = np.rint(4096 * _TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True))


def _light_table() -> Array:
    """For each channel and level, what it adds to X, Y and Z, in 4096ths."""
    level = np.arange(256) / 255
    light = np.rint(_FULL * np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4))
    table = np.zeros((3, 256, 4))
    table[..., :3] = light[:, None] * _WEIGHTS.T[:, None]
    table[0] += 2048
    return frozen(table, np.int32)


def _root_table() -> Array:
    light = np.arange(_FULL + 2) / _FULL
    root = np.where(light < (6 / 29) ** 3, light * (841 / 108) + 4 / 29, np.cbrt(light))
    table = np.rint(32768 * root)
    table[[49, 628]] = 9454, 22126  # within 0.0002 of a half, and OpenCV's float32 rounds them the other way
    return frozen(table, np.int32)


_LIGHT, _ROOT = _light_table(), _root_table()


def to_lab(pixels: Array) -> Array:
    """(h, w, 3) RGB bytes as Lab bytes."""
    lab = np.empty(pixels.shape, np.uint8)
    _convert(frozen(pixels), _LIGHT, _ROOT, scratch("lab", 7 * _RUN, np.int32), lab)
    return lab


@kernel
def _convert(pixels: Array, light: Array, root: Array, work: Array, lab: Array) -> None:
    for first in range(0, pixels.size // 3, _RUN):
        count = min(_RUN, pixels.size // 3 - first)
        for index in range(count):
            start = 3 * (first + index)
            xyz = load(light, 4 * at(pixels, start), 4) + load(light, 1024 + 4 * at(pixels, start + 1), 4)
            store(work, 3 * _RUN + 4 * index, (xyz + load(light, 2048 + 4 * at(pixels, start + 2), 4)) >> 12)
        for index in range(count):
            for axis in range(3):
                put(work, axis * _RUN + index, at(root, at(work, 3 * _RUN + 4 * index + axis)))
        for index in range(0, count, 8):
            x, y, z = load(work, index, 8), load(work, _RUN + index, 8), load(work, 2 * _RUN + index, 8)
            lightness = (y * 296 + (16384 - 1336934)) >> 15  # 2.55 × (116 y − 16), in 32768ths
            a, b = ((x - y) * 500 + _MIDDLE) >> 15, ((y - z) * 200 + _MIDDLE) >> 15
            store(work, index, lightness | a << 8 | b << 16)
        pack_pixels(work, count, lab, 3 * first)
