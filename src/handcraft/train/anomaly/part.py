"""Telling a part from a plain background, where there is one."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from handcraft.anomaly.attention import COLOUR, Attention
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array

GRAIN = 4  # pixels to one of a mask's
_VARYING = 0.75  # an outline varies if the part always covers less than this of where it often is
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


def fit_attention(masks: Sequence[Array], columns: Sequence[Array]) -> Attention:
    """From views' `part_mask`s and their (places, COLUMN) columns."""
    covers = np.array([mask.reshape(len(mask) // 2, 2, -1, 2).mean(axis=(1, 3)) for mask in masks])
    shares, reach = (covers > 0).mean(axis=0), max(0.04 * np.sqrt(covers[0].size), 1.5)

    def around(places: Array) -> Array:
        near = (2 - ndimage.distance_transform_edt(~places) / reach).clip(0, 1)
        return np.asarray(np.rint(255 * (_BESIDE + (1 - _BESIDE) * near)))

    most, core = around(shares > (0.15 if shares.max() > 0.9 else 0)), shares > 0.85
    colours = np.concatenate([each[:, COLOUR] for each in columns]).astype(float)
    on, off = colours[covers.ravel() == 1], colours[covers.ravel() == 0]
    if core.any() and core.sum() < _VARYING * (shares > 0.15).sum() and min(len(on), len(off)) > 1:
        # Fisher's discriminant
        weights = np.linalg.solve(np.cov(on.T) + np.cov(off.T) + 4 * np.eye(3), on.mean(axis=0) - off.mean(axis=0))
        weights = np.rint(127 * weights / (abs(weights).max() + 1e-9))
        middle = round((on.mean(axis=0) + off.mean(axis=0)) @ weights / 2)
        if np.mean(on @ weights > middle) > 0.9 and np.mean(off @ weights > middle) < 0.1:
            return Attention(np.where(core, 255, round(255 * _BESIDE)), most, np.append(weights, -middle))
    return Attention(most, most, np.zeros(4))
