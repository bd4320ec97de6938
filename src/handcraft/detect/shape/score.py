"""The score of a pose: the share of the points that have their edge, less the share that clutter would give."""

from typing import NamedTuple

import numpy as np

from handcraft.detect.shape.probe import CONTRAST, NORMAL_X, NORMAL_Y, OFFSET, SLANT, X, Y, measure
from handcraft.kernels.buffers import Array

REACH = 2.0  # pixels
INVERTED = 0.85  # what an edge of the other contrast counts for
P = dict(near=1.0, s0=0.3, s1=0.6, f0=0.1, f1=0.25, mixed=0.7, gain=0.08, ch=1.0)
_DECOYS = np.array([4, -5, 6, -4, 5, -6, 7, -7], np.float32)  # pixels along the normal, where chance is sampled


class Evidence(NamedTuple):
    seen: Array  # (poses, points) in 0..1
    chance: Array  # (poses,)
    edges: Array  # (4, poses, points): x, y and the direction of rising brightness, in the poses' units

    @property
    def scores(self) -> Array:
        return above_chance(self.seen.mean(axis=1), self.chance)


def above_chance(share: Array, chance: Array) -> Array:
    return np.asarray(np.maximum(share - chance, 0) / np.maximum(1 - chance, 0.05))


def weigh(image: Array, points: Array, poses: Array, zooms: tuple[float, float]) -> Evidence:
    """What the image shows of each point, in each pose."""
    found = measure(image, points, poses, REACH, zooms)
    gains = np.maximum(np.sort(abs(found[CONTRAST]) / points[:, 4], axis=1)[:, len(points) * 2 // 3, None], P["gain"])
    decoys = points.copy()
    decoys[:, :2] += points[:, 2:4] * _DECOYS[np.arange(len(points)) % len(_DECOYS), None]
    chance = _seen(measure(image, decoys, poses, REACH, zooms), gains * points[:, 4]).mean(axis=1) * P["ch"]
    seen = _seen(found, gains * points[:, 4])
    worth = np.where(poses[:, 4, None] == 0, P["mixed"], INVERTED).astype(np.float32)
    normals = found[NORMAL_X : NORMAL_Y + 1]
    places = (found[X : Y + 1] + normals * found[OFFSET]) * zooms[0]
    edges = np.concatenate([places, normals * np.sign(found[CONTRAST])])
    return Evidence(np.where(found[CONTRAST] < 0, seen * worth, seen), chance, edges)


def _seen(found: Array, expected: Array) -> Array:
    near = _ramp(abs(found[OFFSET]), REACH, P["near"])
    return np.asarray(
        near * _ramp(abs(found[SLANT]), P["s1"], P["s0"]) * _ramp(abs(found[CONTRAST]) / expected, P["f0"], P["f1"])
    )


def _ramp(values: Array, none: float, whole: float) -> Array:
    return np.asarray(np.minimum(np.maximum((values - none) * (1 / (whole - none)), 0), 1))
