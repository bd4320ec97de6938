"""Copies of a good view as the line might show it on another day."""

import numpy as np
from scipy import ndimage

from handcraft.anomaly.alignment import window_maps
from handcraft.image.planes import NEUTRAL
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array

Random = np.random.Generator
Mirror = tuple[bool, bool, bool]  # left to right, top to bottom, and across the diagonal
UNMIRRORED = (False, False, False)
_SHIFT = 4


def relit(planes: Array, random: Random) -> Array:
    """With another gain, gamma, black level and colour cast, and brighter to one side."""
    height, width = planes.shape[1:]
    gain, slopes = np.exp(random.uniform(-0.27, 0.22)), random.uniform(-0.07, 0.07, 2)
    tones = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.1, 0.1)) * gain + random.uniform(-8, 8)
    across, down = (np.linspace(-s, s, n, dtype=np.float32) for s, n in zip(slopes, (width, height), strict=True))
    result = np.empty_like(planes)
    result[0] = (tones.astype(np.float32).take(planes[0]) * (across + (1 + down)[:, None]) + 0.5).clip(0, 255)
    for plane in range(1, len(planes)):
        tints = (np.arange(256) - NEUTRAL) * gain + NEUTRAL + random.uniform(-0.012, 0.012) * planes[0, ::8].mean()
        result[plane] = np.rint(tints).clip(0, 255).astype(np.uint8).take(planes[plane])
    return result


def mirrored(planes: Array, mirror: Mirror) -> Array:
    planes = planes[:, :: -1 if mirror[1] else 1, :: -1 if mirror[0] else 1]
    return planes.swapaxes(1, 2) if mirror[2] else planes


def shifted(planes: Array, shift: Array) -> Array:
    """By whole pixels, which keeps the finest detail as it is."""
    padded = np.pad(planes, [(0, 0), (_SHIFT, _SHIFT), (_SHIFT, _SHIFT)], mode="symmetric")
    top, left = _SHIFT + shift
    return padded[:, top : top + planes.shape[1], left : left + planes.shape[2]]


def clipped(planes: Array, random: Random) -> Array:
    """As an aligned view looks where it reaches beyond the image: the image's edge repeats."""
    ends = [(max(int(cut), 0), max(-int(cut), 0)) for cut in random.integers(-7, 8, 2)]
    rows, columns = (slice(first, side - last) for (first, last), side in zip(ends, planes.shape[1:], strict=True))
    return np.pad(planes[:, rows, columns], [(0, 0), *ends], mode="edge")


def draw_shift(random: Random) -> Array:
    return random.integers(-_SHIFT + 1, _SHIFT, 2)


def retaken(planes: Array, random: Random) -> Array:
    """Slightly turned, in other focus, with frayed edges and with noise: for when there are few images."""
    height, width = planes.shape[1:]
    padded = np.pad(planes, [(0, 0), (8, 8), (8, 8)], mode="symmetric")
    centre = np.array([width, height]) / 2 + 8 + random.uniform(-0.7, 0.7, 2)
    angle = np.degrees(random.uniform(-2, 2) / max(width, height))
    taken = warp(padded, window_maps(np.array([[*centre, angle]]), (width, height)), (width, height))[0]
    grey = taken[0].astype(np.float32)
    grey += random.uniform(-0.7, 0.6) * (grey - ndimage.uniform_filter(grey, 3))
    down, across = np.gradient(grey)
    grain = ndimage.uniform_filter(random.standard_normal(grey.shape, np.float32), 3)
    grey += np.hypot(down, across) * (random.uniform(-0.3, 0.3) + random.uniform(0, 0.9) * grain)
    grey += random.uniform(0, 3) * random.standard_normal(grey.shape, np.float32)
    taken[0] = (_thresholded(taken[0], random) if _is_binary(planes[0]) else grey + 0.5).clip(0, 255)
    return taken


def _is_binary(grey: Array) -> bool:
    some = grey[::3, ::3]
    return bool(((some <= int(some.min()) + 4) | (some >= int(some.max()) - 4)).mean() > 0.75)


def _thresholded(grey: Array, random: Random) -> Array:
    """An image that was cut to black and white has other steps in its edges each time, a pixel or so away."""
    low, high = float(grey.min()), float(grey.max())
    noise = ndimage.gaussian_filter(random.standard_normal(grey.shape, np.float32), random.uniform(0.5, 2))
    noise = (noise * (random.uniform(0.02, 0.12) / noise.std()) + random.uniform(-0.12, 0.12)).clip(-0.4, 0.4)
    cut = ndimage.gaussian_filter((grey - np.float32(low)) / max(high - low, 1), random.uniform(0.6, 1)) + noise > 0.5
    shift = random.uniform(-0.5, 0.5, 2)
    return np.asarray(low + (high - low) * ndimage.shift(cut.astype(np.float32), shift, order=1, mode="nearest"))
