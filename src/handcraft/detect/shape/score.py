"""The score of a pose: the share of the outline that has its edge, less the share that clutter would give.

Clutter is measured at a template's blanks: places beside its edges where the example had none.
"""

from typing import NamedTuple

import numpy as np

from handcraft.detect.shape.probe import CONTRAST, NORMAL_X, NORMAL_Y, OFFSET, SLANT, X, Y, measure
from handcraft.kernels.buffers import Array

REACH = 2.0  # pixels
P = dict(
    near=1.25,
    s0=0.45,
    s1=0.85,
    f0=0.05,
    f1=0.15,
    mixed=0.7,
    gain=0.1,
    ch=1.3,
    inv=0.88,
    q=0.6,
    either=1,
    cap=0.6,
    luck=0,
)


class Evidence(NamedTuple):
    seen: Array  # (poses, points) in 0..1
    gains: Array  # (poses, 1): the contrast, as a multiple of the example's
    edges: Array  # (4, poses, points): x, y and the direction of rising brightness, in the poses' units


def weigh(
    image: Array, points: Array, poses: Array, zooms: tuple[float, float], gains: Array | None = None
) -> Evidence:
    """What the image shows of each point, in each pose."""
    found = measure(image, points, poses, REACH, zooms)
    ratios = abs(found[CONTRAST]) / points[:, 4]
    if gains is None:
        gains = np.maximum(np.sort(ratios, axis=1)[:, len(points) * 2 // 3, None], P["gain"])
    seen = _ramp(abs(found[OFFSET]), REACH, P["near"]) * _ramp(abs(found[SLANT]), P["s1"], P["s0"])
    seen *= _ramp(ratios / gains, P["f0"], P["f1"])
    worth = np.where(poses[:, 4, None] == 0, P["mixed"], P["inv"]).astype(np.float32)
    normals = found[NORMAL_X : NORMAL_Y + 1]
    places = (found[X : Y + 1] + normals * found[OFFSET]) * zooms[0]
    edges = np.concatenate([places, normals * np.sign(found[CONTRAST])])
    return Evidence(np.where(found[CONTRAST] < 0, seen * worth, seen), gains, edges)


def shares_of(points: Array) -> Array:
    """Each point's part of the score. Faint edges, such as shadows and reflections, count for less."""
    weights = np.minimum(points[:, 4], np.sort(points[:, 4])[int(len(points) * P["q"])])
    return np.asarray(weights / weights.sum())


def chance_of(image: Array, blanks: Array, poses: Array, zooms: tuple[float, float], gains: Array) -> Array:
    """The share that the best of many poses would reach in the clutter that lies around each."""
    if not len(blanks):
        return np.zeros(len(poses))
    poses = poses * (1, 1, 1, 1, 1 - P["either"])
    return np.asarray(np.minimum(weigh(image, blanks, poses, zooms, gains).seen.mean(axis=1) * P["ch"], P["cap"]))


def above_chance(share: Array, chance: Array) -> Array:
    return np.asarray(np.maximum(share - chance, 0) / (1 - chance))


def _ramp(values: Array, none: float, whole: float) -> Array:
    return np.asarray(np.minimum(np.maximum((values - none) * (1 / (whole - none)), 0), 1))
