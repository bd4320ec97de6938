"""Rotational symmetry, found by matching an example against itself."""

import math
from dataclasses import replace

import numpy as np

from handcraft.detect.shape.fit import fit
from handcraft.detect.shape.follow import follow
from handcraft.detect.shape.levels import Levels
from handcraft.detect.shape.score import weigh
from handcraft.detect.shape.template import MOST_SYMMETRY, ShapeTemplate
from handcraft.train.shape.edges import spread

_ALIKE = 0.8  # of the points
_MOST_ORDER = 120
_POINTS = 128


def with_symmetry(template: ShapeTemplate, levels: Levels, corner: complex) -> ShapeTemplate:
    """The template about its centre of symmetry, if it has one. The example lies at `corner` of `levels`."""
    origin = corner + complex(*template.origin)
    centre = _centre(template, levels, origin)
    if centre is None:
        return template
    shift, points = centre - origin, template.points.copy()
    points[:, :2] -= np.outer(0.5 ** np.arange(len(template.counts)).repeat(template.counts), (shift.real, shift.imag))
    moved = replace(template, points=points, origin=((centre - corner).real, (centre - corner).imag))

    def seen(level: int, count: int, turns: np.ndarray) -> np.ndarray:
        poses = np.tile([centre.real, centre.imag, 0, 1, 1], (len(turns), 1))
        poses[:, 2] = 2 * math.pi * turns
        return weigh(levels.stage(moved, level).first(count), poses).seen

    shares = seen(template.score_level, _POINTS, np.arange(360) / 720).mean(axis=1)
    alike = np.concatenate([shares, shares[-1:], shares[::-1]]) >= _ALIKE
    is_round = bool(alike.all())
    if is_round:
        order = min(math.ceil(math.pi * moved.radii[0]), MOST_SYMMETRY)
    else:
        # A small turn changes little in any part, so there must be a dip between one likeness and the next.
        orders = [
            n for n in range(2, _MOST_ORDER) if alike[np.arange(n) * 720 // n].all() and not alike[: 720 // n].all()
        ]
        if not orders:
            return template
        order = max(
            orders,
            key=lambda n: shares[np.minimum(np.arange(1, n // 2 + 1) * 720 // n, 359)].min() + 0.02 * math.log(n),
        )
    turns = np.unique(np.linspace(1, order - 1, 15).round()) / order
    marks = moved.levels[0][seen(0, len(points), turns).mean(axis=0) < 0.6]
    marks = spread(marks, 64) if len(marks) >= 4 else marks[:0]
    return replace(moved, symmetry=order, round=is_round, marks=marks)


def _centre(template: ShapeTemplate, levels: Levels, origin: complex) -> complex | None:
    """The point that stays in place when the example is laid on itself, turned by a third to a half of a turn."""
    poses = np.tile([origin.real, origin.imag, 0, 1, 1], (21, 1))
    poses[:, 2] = np.radians(np.linspace(120, 180, len(poses)))
    # The wide reach is for a mark, which takes the middle of the edges away from the centre.
    fit(levels.stage(template, len(template.counts) - 1).first(64), poses, (True, False), (3.5, 3.5))
    poses = follow(template, levels, 0, poses, 0.6)
    shares = fit(levels.stage(template, 0), poses, (True, False), (3.0, 2.0, 1.5))
    shares[np.cos(poses[:, 2]) > 0.5] = 0  # a small turn would place the centre badly
    if not shares.any():
        return None
    x, y, angle = poses[shares.argmax(), :3]
    turn = complex(math.cos(angle), -math.sin(angle))
    return (complex(x, y) - turn * origin) / (1 - turn)
