"""sRGB to CIE Lab under D65, in OpenCV's scaling for bytes: L × 255 / 100, a + 128 and b + 128."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, put

_FULL = 255 * 8  # linear light has three more bits than the pixels
_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_WEIGHTS = tuple(map(int, np.rint(4096 * _TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True)).ravel()))


def _light_table() -> Array:
    level = np.arange(256) / 255
    return frozen(
        np.rint(_FULL * np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)), np.int32
    )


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
    _convert(frozen(pixels), _LIGHT, _ROOT, lab)
    return lab


@kernel
def _convert(pixels: Array, light: Array, root: Array, lab: Array) -> None:
    for index in range(0, pixels.size, 3):
        red, green = at(light, at(pixels, index)), at(light, at(pixels, index + 1))
        blue = at(light, at(pixels, index + 2))
        x = at(root, (red * _WEIGHTS[0] + green * _WEIGHTS[1] + blue * _WEIGHTS[2] + 2048) >> 12)
        y = at(root, (red * _WEIGHTS[3] + green * _WEIGHTS[4] + blue * _WEIGHTS[5] + 2048) >> 12)
        z = at(root, (red * _WEIGHTS[6] + green * _WEIGHTS[7] + blue * _WEIGHTS[8] + 2048) >> 12)
        put(lab, index, (296 * y - 1336934 + 16384) >> 15)  # 2.55 × (116 y − 16), in 32768ths
        put(lab, index + 1, (500 * (x - y) + (128 << 15) + 16384) >> 15)
        put(lab, index + 2, (200 * (y - z) + (128 << 15) + 16384) >> 15)
