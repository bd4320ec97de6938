"""From pixels to poses: search the coarsest level, follow each peak down the pyramid, and settle rival claims."""

import cmath
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from handcraft.detect.shape.follow import finish, follow
from handcraft.detect.shape.levels import Levels, octave_of
from handcraft.detect.shape.rivals import Claim, distinct, settle
from handcraft.detect.shape.score import SCORE_POINTS, luck, shares_of, weigh
from handcraft.detect.shape.search import SearchPlan, plan_search, scale_steps, search
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks

LOWEST_SCORE = 0.25  # below it, nearly every pose is a candidate
# Of the share that the threshold asks for: what a peak of the search must reach; what it must keep on each level; and
# what it must keep if it reached all of that share.
_SEARCH, _FOLLOW, _FOLLOW_STRONG = 0.75, 0.85, 0.5
_MOST_ASKED = 0.7  # a coarse level cannot be relied on for more
_FAINT, _LEAST_FAINT = 0.04, 0.5  # of the example's contrast; grey levels a pixel
_plans: WeakKeyDictionary[ShapeTemplate, dict[int, list[SearchPlan]]] = WeakKeyDictionary()


class Matches(NamedTuple):
    """Best first."""

    rectangles: Array  # (n, 5): the example's own, carried into the image; see `detect.geometry`
    scores: Array
    templates: Array  # (n,) indices


def match(templates: Sequence[ShapeTemplate], pixels: Array, threshold: float = 0.5) -> Matches:
    """Every copy of the templates that scores `threshold` or more in grey or RGB bytes."""
    levels, threshold = Levels(pixels), max(threshold, LOWEST_SCORE)
    claims = [
        claim
        for template in templates
        for octave, plans in _search_plans(template).items()
        for claim in _claims(template, levels, octave, plans, threshold)
    ]
    kept = sorted(settle(claims, threshold), key=lambda pair: -pair[1])
    rectangles = np.array([_rectangle(claim.template, claim.pose) for claim, _ in kept]).reshape(-1, 5)
    indices = np.array([templates.index(claim.template) for claim, _ in kept], np.int64)
    return Matches(rectangles, np.array([score for _, score in kept]), indices)


def evidence_at(template: ShapeTemplate, pixels: Array, rectangle: Array) -> tuple[Array, Array, Array]:
    """For a match: where the points of its score lie, (n, 2); how far each was seen, 0 to 1; and each one's share."""
    angle, scale = math.radians(rectangle[4]), rectangle[2] / template.size[0]
    origin = complex(*rectangle[:2]) - _to_centre(template, angle, scale)
    poses = np.array([[origin.real, origin.imag, angle, scale, polarity] for polarity in (1, -1, 0)])
    stage = Levels(pixels).stage(template, template.score_level, octave_of(template, scale)).first(SCORE_POINTS)
    seen, edges = weigh(stage, poses)
    best = seen.sum(axis=1).argmax()
    return edges[best, :2].T, seen[best], shares_of(stage.points)


def _search_plans(template: ShapeTemplate) -> dict[int, list[SearchPlan]]:
    if (plans := _plans.get(template)) is None:
        plans, (low, high) = {}, np.radians(template.angles)
        span = min(high - low, template.period)
        first = low if span < template.period else template.rest - span / 2
        for scale in scale_steps(*template.scales, template.radii[-1]):
            octave = octave_of(template, scale)
            plan = plan_search(template.levels[-1], scale / 2**octave, first, span, wraps=span == template.period)
            plans.setdefault(octave, []).append(plan)
        _plans[template] = plans
    return plans


def _claims(
    template: ShapeTemplate, levels: Levels, octave: int, plans: list[SearchPlan], threshold: float
) -> Iterator[Claim]:
    image, points, zooms = levels.stage(template, len(template.counts) - 1, octave)
    if min(image.shape) < 2:
        return
    share = min(threshold + luck(template, 2.0**template.score_level / 2) * (1 - threshold), _MOST_ASKED)
    faint, found = max(_FAINT * float(points[:, 4].mean()), _LEAST_FAINT), []
    for plan in plans:
        found.append(search(image, plan, faint, _SEARCH * share))
        found[-1][:, 3] *= 2**octave
    peaks = np.concatenate(found)
    peaks[:, :2] *= zooms[0]
    strong = peaks[:, 5] >= share
    groups = (peaks[strong, :5], _FOLLOW_STRONG * share), (peaks[~strong, :5], _FOLLOW * share)
    poses = np.vstack([follow(template, levels, octave, np.ascontiguousarray(some), least) for some, least in groups])
    poses = poses[distinct(poses, 2.0 ** max(template.score_level + octave, 0), template.radii[0])]
    for part in chunks(len(poses), 256):
        yield from finish(template, levels, octave, poses[part], threshold)


def _to_centre(template: ShapeTemplate, angle: float, scale: float) -> complex:
    """From the origin to the centre of the example, in the image."""
    return (complex(*template.size) / 2 - complex(*template.origin)) * cmath.rect(scale, -angle)


def _rectangle(template: ShapeTemplate, pose: Array) -> list[float]:
    x, y, angle, scale, _ = pose.tolist()
    centre, (width, height) = complex(x, y) + _to_centre(template, angle, scale), template.size
    return [centre.real, centre.imag, width * scale, height * scale, 180 - (180 - math.degrees(angle)) % 360]
