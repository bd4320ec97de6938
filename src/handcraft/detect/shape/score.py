"""The score of a pose: the share of the outline that has its edge, less the share that clutter would give.

Clutter is measured at a template's blanks: places beside its edges where the example had none. A pose is judged
loosely on a coarse level, which forgives how real copies differ, and strictly on the next finer one, where clutter
fits less by chance. The better of the two counts.
"""

from typing import NamedTuple

import numpy as np

from handcraft.detect.shape.levels import Levels, Stage
from handcraft.detect.shape.probe import CONTRAST, NORMAL_X, NORMAL_Y, OFFSET, SLANT, X, Y, measure
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel

SCORE_POINTS = 256
_INVERTED = 0.88  # what an edge of the other contrast counts for
_FAINT = 0.05, 0.15  # of the contrast that the others lead one to expect: from not counting to counting in full
_LEAST_GAIN = 0.1
_CLUTTER = 1.3  # the best of many poses gathers more by chance than the blanks of one do
_MOST_CHANCE = 0.6
_AGREEING = 0.3  # the logarithm of a ratio of contrasts
_EXPLAINED = 1.2, 0.9  # the agreement at which clutter would count for nothing: judged loosely, and strictly
_LEAST_CLUTTER = 0.3
_LUCKY_LENGTH, _FREE_LUCK, _MOST_LUCK = 52, 0.21, 0.55  # pixels; shares
_STRICT_PIXEL = 0.8
_MIXED_LUCK = 0.2
_ONE_WAY = 0.45  # the credibility of a match whose edges all run one way
_SCATTER, _SCATTER_COST, _SCATTERED = 0.4, 0.7, 0.8  # of log contrasts: what is free, the slope, and the least left
_GAIN_QUANTILE, _FULL_QUANTILE, _CONTRAST_POWER = 2 / 3, 0.8, 1.5
_DIRECTIONS = np.array([np.cos(np.arange(8) * np.pi / 8), np.sin(np.arange(8) * np.pi / 8)], np.float32)
_STRETCH = 2.5  # the score that is lost for each share by which the size is outside the range


class Tolerance(NamedTuple):
    """An edge counts in full up to the first of each pair, and not at all from the second."""

    offset: tuple[float, float]  # pixels
    slant: tuple[float, float]  # tangents


LOOSE, STRICT = Tolerance((1.25, 2.0), (0.45, 0.85)), Tolerance((0.6, 1.2), (0.25, 0.55))


class Evidence(NamedTuple):
    seen: Array  # (poses, points) in 0..1
    gains: Array  # (poses,): the contrast, as a multiple of the example's
    contrasts: Array  # (poses, points), as multiples of what that gain leads one to expect
    edges: Array  # (poses, 4, points): x, y and the direction of rising brightness, in pixels of level 0


class Verdicts(NamedTuple):
    scores: Array  # (poses,)
    credits: Array  # (poses, points): what each adds to the share that was seen
    edges: Array
    chances: Array
    worths: Array  # the most that each can score, for its size and its credibility


def weigh(stage: Stage, poses: Array, tolerance: Tolerance = LOOSE, gains: Array | None = None) -> Evidence:
    """What the image shows of each point, in each pose."""
    found, count = measure(stage, poses, tolerance.offset[1]), len(stage.points)
    ratios = abs(found[:, CONTRAST]) / stage.points[:, 4]
    if gains is None:
        gains = np.maximum(np.sort(ratios, axis=1)[:, int(count * _GAIN_QUANTILE)], _LEAST_GAIN)
    ratios /= gains[:, None]
    seen, edges = ratios.copy(), np.empty((len(poses), 4, count), np.float32)
    _weigh(found, *tolerance, stage.zooms[0], seen, edges)
    return Evidence(seen, gains, ratios, edges)


def judge(template: ShapeTemplate, levels: Levels, octave: int, poses: Array, *, strictly: bool = False) -> Verdicts:
    stage = levels.stage(template, max(template.score_level - strictly, 0), octave).first(SCORE_POINTS)
    tolerance = STRICT if strictly else LOOSE
    seen, gains, contrasts, edges = weigh(stage, poses, tolerance)
    shares, logs = shares_of(stage.points), np.log(contrasts + 1e-3)
    credits = seen * shares
    parts = credits / np.maximum(credits.sum(axis=1, keepdims=True), 1e-6)
    deviations = abs(logs - (parts * logs).sum(axis=1, keepdims=True))
    chances = np.full(len(poses), luck(template, stage.zooms[1] * (_STRICT_PIXEL if strictly else 1)))
    if not strictly:  # an edge of either contrast is twice as easy to come by
        chances += (1 - chances) * _MIXED_LUCK * (poses[:, 4] == 0)
    if len(template.blanks):
        blanks = Stage(stage.image, template.blanks, (stage.zooms[0], 2.0**template.score_level))
        clutter = weigh(blanks, poses * (1, 1, 1, 1, 0), tolerance, gains).seen.mean(axis=1) * _CLUTTER
        # Clutter does not repeat the example's contrasts, so it explains less of a match that does.
        agreement = (parts * (deviations < _AGREEING)).sum(axis=1)
        clutter *= np.clip(2 * (_EXPLAINED[strictly] - agreement), _LEAST_CLUTTER, 1)
        chances += (1 - chances) * np.minimum(clutter, _MOST_CHANCE)
    worths = np.maximum(1 - _STRETCH * template.stretch(poses[:, 3]), 0) * _credibility(
        stage, shares, parts, deviations
    )
    return Verdicts(above_chance(credits.sum(axis=1), chances) * worths, credits, edges, chances, worths)


def _credibility(stage: Stage, shares: Array, parts: Array, deviations: Array) -> Array:
    """1, or less for the two signs of a coincidence: edges of one direction only, and contrasts that do not agree."""
    facing = np.square(np.square(stage.points[:, 2:4] @ _DIRECTIONS))
    balance = (parts @ facing / (shares @ facing + 1e-6)).min(axis=1)
    scatter = (parts * deviations).sum(axis=1)
    return np.asarray(
        np.minimum(_ONE_WAY + balance, 1) * np.clip(1 - _SCATTER_COST * (scatter - _SCATTER), _SCATTERED, 1)
    )


def luck(template: ShapeTemplate, pixel: float) -> float:
    """The share of so short an outline that some place in any photo will fit, to within about `pixel`."""
    return min(max(_LUCKY_LENGTH * pixel / template.length - _FREE_LUCK, 0.0), _MOST_LUCK)


def shares_of(points: Array) -> Array:
    """Each point's part of the score. Faint edges, such as shadows and reflections, count for less."""
    weights = np.minimum(points[:, 4], np.sort(points[:, 4])[int(len(points) * _FULL_QUANTILE)]) ** _CONTRAST_POWER
    return np.asarray(weights / weights.sum())


def above_chance(share: Array | float, chance: Array | float) -> Array:
    return np.asarray(np.maximum(share - chance, 0) / (1 - chance))


@inline
def _rise(value: float, span: tuple[float, float]) -> float:
    return min(max((value - span[0]) * (1 / (span[1] - span[0])), 0.0), 1.0)


@kernel
def _weigh(
    found: Array,
    offsets: tuple[float, float],
    slants: tuple[float, float],
    zoom: float,
    seen: Array,
    edges: Array,
) -> None:
    """`seen` comes with each edge's contrast as a share of that expected."""
    for pose in range(len(found)):
        one, out = found[pose], edges[pose]
        for point in range(one.shape[1]):
            offset, sign = one[OFFSET, point], 1 - 2 * (one[CONTRAST, point] < 0)
            fits = (1 - _rise(abs(offset), offsets)) * (1 - _rise(abs(one[SLANT, point]), slants))
            seen[pose, point] = fits * _rise(seen[pose, point], _FAINT) * (1.0 if sign > 0 else _INVERTED)
            nx, ny = one[NORMAL_X, point], one[NORMAL_Y, point]
            out[0, point], out[1, point] = (one[X, point] + nx * offset) * zoom, (one[Y, point] + ny * offset) * zoom
            out[2, point], out[3, point] = nx * sign, ny * sign
