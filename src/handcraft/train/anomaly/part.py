"""Telling a part from a plain background, where there is one."""

import numpy as np
from scipy import ndimage

from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array

GRAIN = 4  # pixels to one of a mask's
_BESIDE = 0.25  # the attention that the background gets


def part_mask(planes: Array) -> Array | None:
    """Where a view shows the part, at a quarter of its size. None unless that stands out from a plain background."""
    small = halve(halve(planes)).astype(np.float32)
    rim = np.ones(small.shape[1:], bool)
    rim[2:-2, 2:-2] = False
    differences = abs(small - np.median(small[:, rim], axis=1)[:, None, None])
    contrast = differences[0] + 2 * differences[1:].sum(axis=0)
    level = _otsu(contrast)
    if level < 10:
        return None
    pieces, count = ndimage.label(faint := contrast > 0.8 * level)
    strong = np.bincount(pieces[contrast > level], minlength=count + 1)
    part = ndimage.binary_fill_holes(pieces == strong.argmax())
    plain = faint[~part].sum() < 0.12 * (~part).sum() and strong.max() > 0.7 * strong.sum()
    return np.asarray(part) if plain and 0.005 < part.mean() < 0.85 and part[rim].mean() < 0.15 else None


def _otsu(values: Array) -> float:
    counts, edges = np.histogram(values, 64)
    below, sums = counts.cumsum()[:-1], (counts * edges[1:]).cumsum()
    between = (sums[-1] * below / values.size - sums[:-1]) ** 2 / np.maximum(below * (values.size - below), 1)
    return float(edges[1 + between.argmax()])


def level_rectangle(mask: Array) -> tuple[tuple[float, float], float, tuple[float, float]]:
    """The centre, angle and size, in the view's pixels, of a rectangle around the part and along its length."""
    points = (np.argwhere(mask)[:, ::-1] + 0.5) * GRAIN
    spreads, axes = np.linalg.eigh(np.cov(points.T))
    along = axes[:, 1] if spreads[1] > 1.5 * spreads[0] else np.array([1.0, 0])
    frame = np.array([along, (-along[1], along[0])])
    low, high = (points @ frame.T).min(axis=0), (points @ frame.T).max(axis=0)
    return (
        tuple((low + high) / 2 @ frame),
        float(np.degrees(np.arctan2(-along[1], along[0]))),
        tuple(high - low + GRAIN),
    )


def attention(masks: list[Array]) -> Array:
    """For each place, in 255ths: all of it where the part often is, and less and less beside that."""
    shares = np.mean(masks, axis=0)
    seen = shares > (0.15 if shares.max() > 0.9 else 0)  # a part without a home may be anywhere that it has been
    seen = seen.reshape(len(seen) // 2, 2, -1, 2).any(axis=(1, 3))
    reach = max(0.04 * np.sqrt(seen.size), 1.5)
    near = (2 - ndimage.distance_transform_edt(~seen) / reach).clip(0, 1)
    return np.rint(255 * (_BESIDE + (1 - _BESIDE) * near)).astype(np.uint8)
