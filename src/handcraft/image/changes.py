"""What happens to images between training and use: other light, and a camera that has been knocked."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

from handcraft.kernels.buffers import Array, frozen

Random = np.random.Generator
_LEVELS = np.arange(256, dtype=np.float32)


def relight(pixels: Array, random: Random) -> Array:
    """Gamma, contrast, exposure, an uneven lamp and a colour cast at once, each of a random strength."""
    curve = _gamma_curve(1.8 ** random.uniform(-1, 1))
    middle = curve[pixels[::4, ::4]].mean()
    curve = (middle + (curve - middle) * random.uniform(0.5, 1.2)) * random.uniform(0.7, 1.2)
    light = _lamp(pixels, random.uniform(0, 0.6), random)
    if pixels.ndim == 3:
        light = light * random.uniform(0.82, 1.18, 3).astype(np.float32)
    return _bytes(curve.astype(np.float32).take(pixels) * light)


def zoom(pixels: Array, factor: float, random: Random) -> Array:
    """The same view at another scale, less up to a twentieth at each edge."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = random.uniform(0, 0.05, 4) * (width, height, width, height)
    size = max(round((width - left - right) * factor), 1), max(round((height - top - bottom) * factor), 1)
    box = left, top, width - right, height - bottom
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, box))


def _gamma(pixels: Array, random: Random) -> Array:
    return _bytes(_gamma_curve(random.choice([0.5, 2.0])).take(pixels))


def _contrast(pixels: Array, _: Random) -> Array:
    return _bytes(((_LEVELS + pixels.mean()) / 2).take(pixels))


def _uneven_lamp(pixels: Array, random: Random) -> Array:
    return _bytes(pixels * _lamp(pixels, 0.6, random))


def _shift(pixels: Array, random: Random) -> Array:
    down, across = (math.ceil(0.04 * side) for side in pixels.shape[:2])
    top, left = random.choice([0, 2], 2) * (down, across)
    return frozen(_padded(pixels, down, across)[top:, left:][: len(pixels), : pixels.shape[1]])


def _blur(pixels: Array, _: Random) -> Array:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1)))


def _noise(pixels: Array, random: Random) -> Array:
    return _bytes(pixels + 5 * random.standard_normal(pixels.shape, np.float32))


def _rotation(pixels: Array, random: Random) -> Array:
    margin = max(pixels.shape[:2]) // 8 + 1
    turned = Image.fromarray(_padded(pixels, margin, margin)).rotate(random.choice([-10, 10]), Image.Resampling.BICUBIC)
    return frozen(np.asarray(turned)[margin:-margin, margin:-margin])


CHANGES: dict[str, Callable[[Array, Random], Array]] = {
    "gamma": _gamma,
    "contrast": _contrast,
    "uneven lamp": _uneven_lamp,
    "shift": _shift,
    "blur": _blur,
    "noise": _noise,
    "rotation": _rotation,
}


def _gamma_curve(power: float) -> Array:
    return 255 * (_LEVELS / 255) ** np.float32(power)


def _lamp(pixels: Array, fall: float, random: Random) -> Array:
    """Gains that drop from 1 under a lamp, somewhere over the frame, to 1 - `fall` in the furthest corner."""
    down, across = (np.square(np.linspace(0, 1, side, dtype=np.float32) - random.random()) for side in pixels.shape[:2])
    scale = np.float32(fall / max(down.max() + across.max(), 1e-6))
    gains = (1 - scale * down)[:, None] - scale * across
    return gains[..., None] if pixels.ndim == 3 else gains


def _padded(pixels: Array, down: int, across: int) -> Array:
    return np.pad(pixels, [(down, down), (across, across), (0, 0)][: pixels.ndim], mode="symmetric")


def _bytes(values: Array) -> Array:
    return frozen((values + np.float32(0.5)).clip(0, 255), np.uint8)
