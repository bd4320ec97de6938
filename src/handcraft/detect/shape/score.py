"""The score of a pose: the share of the outline that has its edge, less the share that clutter would give.

Clutter is measured at a template's blanks: places beside its edges where the example had none. A pose is judged
loosely on a coarse level, which forgives how real copies differ, and strictly on the next finer one, where clutter
fits less by chance. The better of the two counts.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.shape.levels import Levels, Stage
from handcraft.detect.shape.probe import (
    CONTRAST,
    NORMAL_X,
    NORMAL_Y,
    OFFSET,
    SLANT,
    X,
    Y,
    measure,
    measure_pose,
    probe_buffers,
)
from handcraft.detect.shape.template import MOST_POINTS, ShapeTemplate
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import lane, load, splat

SCORE_POINTS = 256
_INVERTED = 0.93  # what an edge of the other contrast counts for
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
_STRETCH = 2.2  # the score that is lost for each share by which the size is outside the range


class Tolerance(NamedTuple):
    """An edge counts in full up to the first of each pair, and not at all from the second."""

    offset: tuple[float, float]  # pixels
    slant: tuple[float, float]  # tangents


LOOSE, STRICT = Tolerance((1.25, 2.0), (0.45, 0.85)), Tolerance((0.6, 1.2), (0.25, 0.55))


class Evidence(NamedTuple):
    seen: Array  # (poses, points) in 0..1
    edges: Array  # (poses, 4, points): x, y and the direction of rising brightness, in pixels of level 0


class Verdicts(NamedTuple):
    scores: Array  # (poses,)
    credits: Array  # (poses, points): what each adds to the share that was seen
    edges: Array
    chances: Array
    worths: Array  # the most that each can score, for its size and its credibility


def weigh(stage: Stage, poses: Array, gain: float = 0.0) -> Evidence:
    """What the image shows of each point, in each pose. Its contrast is `gain` times the example's, or as measured."""
    found, points = measure(stage, poses, LOOSE.offset[1]), frozen(stage.points, np.float32)
    seen, edges = np.empty((len(poses), len(points)), np.float32), np.empty((len(poses), 4, len(points)), np.float32)
    _weigh_all(found, points, LOOSE, (float(gain), stage.zooms[0]), _work()[2], seen, edges)
    return Evidence(seen, edges)


def judge(
    template: ShapeTemplate, levels: Levels, octave: int, poses: Array, least: float = 0.0, *, strictly: bool = False
) -> Verdicts:
    """A score that is under `least` may be given too high, but still under it."""
    image, _, zooms = levels.stage(template, max(template.score_level - strictly, 0), octave)
    tables = _tables(template, int(math.log2(zooms[1])))
    count, (scores, chances, worths) = len(tables[0]), np.empty((3, len(poses)))
    credits, edges = np.empty((len(poses), count), np.float32), np.empty((len(poses), 4, count), np.float32)
    verdicts = Verdicts(scores, credits, edges, chances, worths)
    chance = luck(template, zooms[1] * (_STRICT_PIXEL if strictly else 1))
    settings = chance, 0.0 if strictly else _MIXED_LUCK, _EXPLAINED[strictly], float(least)
    sizes = *zooms, 2.0**template.score_level, *template.scales
    _judge(image, tables, frozen(poses, float), sizes, STRICT if strictly else LOOSE, settings, _work(), verdicts)
    return verdicts


def luck(template: ShapeTemplate, pixel: float) -> float:
    """The share of so short an outline that some place in any photo will fit, to within about `pixel`."""
    return min(max(_LUCKY_LENGTH * pixel / template.length - _FREE_LUCK, 0.0), _MOST_LUCK)


def shares_of(points: Array) -> Array:
    """Each point's part of the score. Faint edges, such as shadows and reflections, count for less."""
    weights = np.minimum(points[:, 4], np.sort(points[:, 4])[int(len(points) * _FULL_QUANTILE)]) ** _CONTRAST_POWER
    return np.asarray(weights / weights.sum())


@lru_cache(256)
def _tables(template: ShapeTemplate, level: int) -> tuple[Array, Array, Array, Array]:
    """A level's points; their shares; each one's part of the edges that face eight ways; and the blanks."""
    points = template.levels[level][:SCORE_POINTS]
    shares, facing = shares_of(points), (points[:, 2:4] @ _DIRECTIONS) ** 4
    return points, frozen(shares, np.float32), frozen(facing / (shares @ facing + 1e-6), np.float32), template.blanks


def _work() -> tuple[Array, Array, Array]:
    return (*probe_buffers(), scratch("shape ratios", (2, MOST_POINTS), np.float32))


@inline
def _rise(value: float, span: tuple[float, float]) -> np.float32:
    start, slope = np.float32(span[0]), np.float32(1 / (span[1] - span[0]))
    return min(max((value - start) * slope, np.float32(0)), np.float32(1))


@inline
def _ranked(values: Array, rank: int) -> np.float32:
    """The one that sorting would put at `rank`. None is negative, so their bits sort as they do."""
    keys, key = values.view(np.int32), np.int32(0)
    for bit in range(30, -1, -1):
        tried, below = np.int32(key | 1 << bit), np.int32(0)
        for index in range(len(keys)):
            below = np.int32(below + (keys[index] < tried))
        key = tried if below <= rank else key
    return np.int32(key).view(np.float32)


@routine
def _weigh(found: Array, points: Array, tolerance: Tolerance, gain: float, ratios: Array, seen: Array) -> float:
    """Fill `seen`, and `ratios` with the contrasts as multiples of what the gain leads one to expect. Gives that."""
    count, one = len(points), np.float32(1)
    for point in range(count):
        ratios[point] = abs(found[CONTRAST, point]) / points[point, 4]
    gain = gain or max(float(_ranked(ratios[:count], int(count * _GAIN_QUANTILE))), _LEAST_GAIN)
    for point in range(count):
        ratios[point] /= np.float32(gain)
        near = one - _rise(abs(found[OFFSET, point]), tolerance.offset)
        along = one - _rise(abs(found[SLANT, point]), tolerance.slant)
        worth = np.float32(_INVERTED) if found[CONTRAST, point] < 0 else one
        seen[point] = near * along * _rise(ratios[point], _FAINT) * worth
    return gain


@routine
def _place_edges(found: Array, zoom: np.float32, edges: Array) -> None:
    for point in range(edges.shape[1]):
        offset, nx, ny = found[OFFSET, point], found[NORMAL_X, point], found[NORMAL_Y, point]
        edges[0, point], edges[1, point] = (
            (found[X, point] + nx * offset) * zoom,
            (found[Y, point] + ny * offset) * zoom,
        )
        edges[2, point], edges[3, point] = (-nx, -ny) if found[CONTRAST, point] < 0 else (nx, ny)


@kernel
def _weigh_all(
    found: Array,
    points: Array,
    tolerance: Tolerance,
    sizes: tuple[float, float],
    work: Array,
    seen: Array,
    edges: Array,
) -> None:
    for pose in range(len(found)):
        _weigh(found[pose], points, tolerance, sizes[0], work[0], seen[pose])
        _place_edges(found[pose], np.float32(sizes[1]), edges[pose])


@routine
def _credibility(credits: Array, facing: Array, ratios: Array) -> tuple[float, float, float]:
    """The share that was seen; its credibility; and the part of it whose contrasts agree with the example's.

    Credibility is 1, or less for the two signs of a coincidence: edges of one direction, and contrasts that scatter.
    """
    share, mean, scatter, agreement, ways = 0.0, 0.0, 0.0, 0.0, splat(0, np.float32, 8)
    for point in range(len(credits)):
        ratios[point] = math.log(ratios[point] + np.float32(1e-3))
        share, mean = share + credits[point], mean + credits[point] * ratios[point]
        ways += load(facing, 8 * point, 8) * credits[point]
    whole, balance = max(share, 1e-6), lane(ways, 0)
    for point in range(len(credits)):
        deviation = abs(ratios[point] - mean / whole)
        scatter, agreement = scatter + credits[point] * deviation, agreement + credits[point] * (deviation < _AGREEING)
    for way in range(1, 8):
        balance = min(balance, lane(ways, way))
    steadiness = min(max(1 - _SCATTER_COST * (scatter / whole - _SCATTER), _SCATTERED), 1)
    return share, min(_ONE_WAY + balance / whole, 1) * steadiness, agreement / whole


@kernel
def _judge(
    image: Array,
    tables: tuple[Array, Array, Array, Array],
    poses: Array,
    sizes: tuple[float, float, float, float, float],
    tolerance: Tolerance,
    settings: tuple[float, float, float, float],
    work: tuple[Array, Array, Array],
    verdicts: Verdicts,
) -> None:
    (points, shares, facing, blanks), (zoom, points_zoom, blanks_zoom, smallest, largest) = tables, sizes
    (lucky, mixed_luck, explained, least), (pixels, found, rows) = settings, work
    reach, ratios, seen = tolerance.offset[1], rows[0], rows[1]
    for index in range(len(poses)):
        x, y, angle, scale, polarity = poses[index]
        x, y, credits = x / zoom, y / zoom, verdicts.credits[index]
        measure_pose(image, points, (x, y, angle, scale * points_zoom / zoom, polarity), reach, pixels, found)
        gain = _weigh(found, points, tolerance, 0.0, ratios, seen)
        _place_edges(found, np.float32(zoom), verdicts.edges[index])
        for point in range(len(points)):
            credits[point] = seen[point] * shares[point]
        share, worth, agreement = _credibility(credits, facing, ratios)
        worth *= max(1 - _STRETCH * abs(math.log(scale / min(max(scale, smallest), largest))), 0)
        # An edge of either contrast is twice as easy to come by.
        chance = lucky + (1 - lucky) * mixed_luck * (polarity == 0)
        if len(blanks) and worth * (share - chance) >= least * (1 - chance):
            measure_pose(image, blanks, (x, y, angle, scale * blanks_zoom / zoom, 0.0), reach, pixels, found)
            _weigh(found, blanks, tolerance, gain, ratios, seen)
            # Clutter does not repeat the example's contrasts, so it explains less of a match that does.
            clutter = seen[: len(blanks)].mean() * _CLUTTER * min(max(2 * (explained - agreement), _LEAST_CLUTTER), 1)
            chance += (1 - chance) * min(clutter, _MOST_CHANCE)
        verdicts.scores[index] = worth * max(share - chance, 0) / (1 - chance)
        verdicts.chances[index], verdicts.worths[index] = chance, worth
