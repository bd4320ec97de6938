"""From pixels to poses: search the coarsest level, follow each peak down the pyramid, and settle rival claims."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from handcraft.detect.geometry import wrapped
from handcraft.detect.shape.fit import fit
from handcraft.detect.shape.rivals import Claim, distinct, settle
from handcraft.detect.shape.score import above_chance, chance_of, shares_of, weigh
from handcraft.detect.shape.search import SearchPlan, plan_search, scale_steps, search
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.image.grey import to_grey
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks

LOWEST_SCORE = 0.25  # below it, nearly every pose is a candidate
Q = dict(search=0.75, follow=0.8, gate=0.3, stretch=2.5)
_FOLLOW_POINTS = 64
_SCORE_POINTS = 256
_MARK_POINTS = 32
_plans: WeakKeyDictionary[ShapeTemplate, dict[int, list[SearchPlan]]] = WeakKeyDictionary()


class Matches(NamedTuple):
    """Best first."""

    rectangles: Array  # (n, 5): the example's own, carried into the image; see `detect.geometry`
    scores: Array
    templates: Array  # (n,) indices


class Levels:
    """A grey image and its halves, made when first asked for."""

    def __init__(self, pixels: Array) -> None:
        self._images = [to_grey(pixels)]

    def __getitem__(self, level: int) -> Array:
        while len(self._images) <= level:
            self._images.append(halve(self._images[-1]))
            self._images[-1].setflags(write=False)
        return self._images[level]


def match(templates: Sequence[ShapeTemplate], pixels: Array, threshold: float = 0.5) -> Matches:
    """Every copy of the templates that scores `threshold` or more in grey or RGB bytes."""
    levels, threshold = Levels(pixels), max(threshold, LOWEST_SCORE)
    claims = [
        claim
        for index, template in enumerate(templates)
        for octave, plans in _search_plans(template).items()
        for claim in _claims(index, template, levels, octave, plans, threshold)
    ]
    kept = sorted(settle(claims, threshold), key=lambda pair: -pair[1])
    rectangles = [_rectangle(templates[claim.template], claim.pose) for claim, _ in kept]
    indices = np.array([claim.template for claim, _ in kept], np.int64)
    return Matches(np.array(rectangles).reshape(-1, 5), np.array([score for _, score in kept]), indices)


def evidence_at(template: ShapeTemplate, pixels: Array, rectangle: Array) -> tuple[Array, Array, Array]:
    """For a match: where the points of its score lie, (n, 2); how far each was seen, 0 to 1; and each one's share."""
    angle, scale = math.radians(rectangle[4]), rectangle[2] / template.size[0]
    origin = complex(*rectangle[:2]) - _to_centre(template, angle, scale)
    poses = np.array([[origin.real, origin.imag, angle, scale, polarity] for polarity in (1, -1, 0)])
    image, points, zooms = _stage(template, Levels(pixels), _octave(template, scale), template.score_level)
    evidence = weigh(image, points[:_SCORE_POINTS], poses, zooms)
    best = evidence.seen.sum(axis=1).argmax()
    return evidence.edges[:2, best].T, evidence.seen[best], shares_of(points[:_SCORE_POINTS])


def _octave(template: ShapeTemplate, scale: float) -> int:
    """How many levels further up the image's pyramid a part of this scale looks like the example."""
    return max(round(math.log2(scale)), 1 - len(template.counts))


def _stage(template: ShapeTemplate, levels: Levels, octave: int, level: int) -> tuple[Array, Array, tuple[int, int]]:
    """The image and points that meet on a level of the template, or as near to it as there are both, and their zooms."""
    level = max(level, -octave)
    own = max(level, 0)
    return levels[level + octave], template.levels[own], (1 << level + octave, 1 << own)


def _search_plans(template: ShapeTemplate) -> dict[int, list[SearchPlan]]:
    if (plans := _plans.get(template)) is None:
        plans, (low, high) = {}, np.radians(template.angles)
        span = min(high - low, template.period)
        first = low if span < template.period else _rest(template) - span / 2
        for scale in scale_steps(*template.scales, template.radii[-1]):
            octave = _octave(template, scale)
            plan = plan_search(template.levels[-1], scale / 2**octave, first, span, wraps=span == template.period)
            plans.setdefault(octave, []).append(plan)
        _plans[template] = plans
    return plans


def _rest(template: ShapeTemplate) -> float:
    """The angle that is preferred among those that look alike: 0, or else the middle of the range."""
    low, high = template.angles
    return 0.0 if low <= 0 <= high else math.radians(low + high) / 2


def _claims(
    index: int, template: ShapeTemplate, levels: Levels, octave: int, plans: list[SearchPlan], threshold: float
) -> Iterator[Claim]:
    top = len(template.counts) - 1
    image, points, zooms = _stage(template, levels, octave, top)
    if min(image.shape) < 2:
        return
    share = threshold + template.luck * (1 - threshold)
    faint, found = max(0.04 * float(points[:, 4].mean()), 0.5), []
    for plan in plans:
        peaks = search(image, plan, faint, Q["search"] * min(share, 0.7))
        found.append(np.insert(peaks, 3, plan.scale * 2**octave, axis=1))
    peaks = np.concatenate(found)
    poses = peaks[(-peaks[:, 5]).argsort(kind="stable"), :5]
    poses[:, :2] = (poses[:, :2] + 0.5) * zooms[0]
    poses = follow(template, levels, octave, poses, Q["follow"] * min(share, 0.8))
    for part in chunks(len(poses), 256):
        yield from _finish(index, template, levels, octave, poses[part], threshold)


def follow(template: ShapeTemplate, levels: Levels, octave: int, poses: Array, least: float) -> Array:
    """Fit poses of the coarsest level on each level down to that of the score. Gives those that keep `least`."""
    top = len(template.counts) - 1
    for level in range(top, max(template.score_level, -octave) - 1, -1):
        image, points, zooms = _stage(template, levels, octave, level)
        reaches = (2.0, 2.0) if level == top else (2.5, 2.0)
        shares = fit(image, points[:_FOLLOW_POINTS], poses, zooms, _free(template), reaches, 0.85 * least)
        order = (-shares).argsort(kind="stable")
        poses = distinct(poses[order[shares[order] >= least]], zooms[0], template.radii[0])
    return poses


def _free(template: ShapeTemplate) -> tuple[bool, bool]:
    turns = template.angles[0] < template.angles[1] and not template.round
    return turns, template.scales[0] < template.scales[1]


def _finish(
    index: int, template: ShapeTemplate, levels: Levels, octave: int, poses: Array, threshold: float
) -> Iterator[Claim]:
    image, points, zooms = _stage(template, levels, octave, template.score_level)
    points, free, shares = points[:_SCORE_POINTS], _free(template), shares_of(points[:_SCORE_POINTS])

    def judge(poses: Array) -> tuple[Array, Array, Array, Array, Array]:
        seen, gains, edges = weigh(image, points, poses, zooms)
        chances = chance_of(image, template.blanks, poses, (zooms[0], 1 << template.score_level), gains)
        chances += template.luck * (1 - chances)
        worths = np.maximum(1 - Q["stretch"] * _stretch(template, poses), 0)
        return above_chance(seen @ shares, chances) * worths, seen * shares, edges, chances, worths

    fit(image, points, poses, zooms, free, (2.0,))
    scores = judge(poses)[0]
    # A part that is nearer or farther than its example is a little larger or smaller.
    stretched = poses[(scores >= Q["gate"]) & (scores < 0.8) & (not free[1])]
    fit(image, points, stretched, zooms, (free[0], True), (4.0, 4.0, 3.0, 2.0))
    better = judge(stretched)[0] >= np.maximum(
        scores[(scores >= Q["gate"]) & (scores < 0.8) & (not free[1])] + 0.05, threshold
    )
    poses = np.concatenate([poses[scores >= threshold - 0.05], stretched[better]])
    if not len(poses):
        return
    mixed = poses[poses[:, 4] == 0]  # the search's guess at the contrast may be wrong
    poses = np.concatenate([poses, mixed + (0, 0, 0, 0, 1), mixed - (0, 0, 0, 0, 1)])
    poses = poses[_stretch(template, poses) <= 0.125]
    rough = poses.copy()
    for level in range(template.score_level - 1, -octave - 1, -1):
        finer, some, finer_zooms = _stage(template, levels, octave, level)
        fit(finer, some[: 2 * _FOLLOW_POINTS], poses, finer_zooms, free, (2.5,))
    finest, detail, finest_zooms = _stage(template, levels, octave, -octave)
    if template.symmetry > 1:
        for pose, before in zip(poses, rough, strict=True):
            turn = _best_turn(template, finest, pose) - pose[2]
            pose[2], before[2] = pose[2] + turn, before[2] + turn
    free = free[0] or (template.round and len(template.marks) > 0), free[1]
    fine = fit(finest, detail, poses, finest_zooms, free, (2.0, 1.5))
    # Fine edges that differ from the example's, such as a screw's thread, can lead the fit astray.
    astray = judge(poses)[0] < judge(rough)[0] - 0.05
    poses[astray] = rough[astray]
    scores, credits, edges, chances, worths = judge(poses)
    # Of two parts that fit the same edges, the one that explains more and misses less is taken.
    merits = template.length * poses[:, 3] * (scores + fine * worths - 1)
    spacing = max(template.length / len(points), zooms[1]) * poses[:, 3]
    poses[:, 3] = poses[:, 3].clip(*template.scales)
    for row in ((scores >= threshold) & (_beyond(template, poses[:, 2]) <= _slack(template))).nonzero()[0]:
        extent, cover = template.radii[0] * poses[row, 3], (spacing[row] + zooms[0], float(zooms[0]))
        yield Claim(
            index, poses[row], merits[row], credits[row], edges[:, row], chances[row], worths[row], extent, cover
        )


def _best_turn(template: ShapeTemplate, image: Array, pose: Array) -> float:
    """Of the angles at which the part looks alike, the one that shows its marks, or else the least turned."""
    angles = pose[2] + template.period * np.arange(template.symmetry)
    if template.round:
        angles += _rest(template) - pose[2]
    angles = angles[abs(wrapped(angles - _rest(template), 2 * math.pi)).argsort(kind="stable")]
    outside = np.maximum(_beyond(template, angles), 0)
    angles = angles[outside <= outside.min() + 1 / template.radii[0]]
    if not len(template.marks):
        return float(angles[0])
    poses = np.tile(pose, (len(angles), 1))
    poses[:, 2] = angles
    shares = weigh(image, template.marks[:_MARK_POINTS], poses, (1, 1)).seen.mean(axis=1)
    return float(angles[shares.argmax() if shares.max() > shares[0] + 0.1 else 0])


def _beyond(template: ShapeTemplate, angles: Array) -> Array:
    """How far outside the template's range each angle is."""
    low, high = np.radians(template.angles)
    return np.asarray(abs(wrapped(angles - (low + high) / 2, 2 * math.pi)) - (high - low) / 2)


def _slack(template: ShapeTemplate) -> float:
    """How far, in radians, a fit may err at the end of the range of angles."""
    return max(1 / template.radii[0], 0.02)


def _stretch(template: ShapeTemplate, poses: Array) -> Array:
    """By what share each pose's scale is outside the template's range."""
    return np.asarray(abs(np.log(poses[:, 3] / poses[:, 3].clip(*template.scales))))


def _to_centre(template: ShapeTemplate, angle: float, scale: float) -> complex:
    """From the origin to the centre of the example, in the image."""
    return (
        (complex(*template.size) / 2 - complex(*template.origin)) * scale * complex(math.cos(angle), -math.sin(angle))
    )


def _rectangle(template: ShapeTemplate, pose: Array) -> list[float]:
    x, y, angle, scale, _ = pose.tolist()
    centre, (width, height) = complex(x, y) + _to_centre(template, angle, scale), template.size
    return [centre.real, centre.imag, width * scale, height * scale, 180 - (180 - math.degrees(angle)) % 360]
