"""One shape of one class, and how its hits become scored boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.frame import WindowLayout
from handcraft.detect.pyramid import Hits, Level, hit_boxes, level_at
from handcraft.detect.refine import Refiner
from handcraft.detect.scorer import WindowScorer
from handcraft.detect.suppression import vote
from handcraft.kernels.buffers import Array, frozen

MIN_SCALE = 0.25  # no level is enlarged more than four times
MAX_HITS = 300_000  # a scorer that accepts nearly every window must not take hours to suppress
OVERHANG = 0.25  # the share of an object that may lie beyond the image's edge
LEAST_MARGIN = 1e-3
VOTE_NORM = 3  # 1 would count votes, and infinity would heed only the best window
_NO_DETECTIONS = frozen(np.zeros((0, 4))), frozen(np.zeros(0))


@dataclass(frozen=True, eq=False)
class Template:
    label: str
    scorer: WindowScorer
    frame: WindowLayout
    scales: tuple[float, float]  # the range that is scanned by default
    overlap: float = 0.3  # the IoU up to which two boxes can be two objects
    calibration: tuple[float, float] = (0.0, 1.0)  # the evidence that scores 0.5, and the log odds per unit more
    refiner: Refiner | None = None

    def __post_init__(self) -> None:
        require(
            isinstance(self.label, str) and isinstance(self.scorer, WindowScorer), "a class has no name or no scorer"
        )
        require(isinstance(self.frame, WindowLayout) and self.frame.window == self.scorer.window, "its windows differ")
        require(isinstance(self.refiner, Refiner | None), "its refiner is something else")
        (low, high), (middle, slope) = self.scales, self.calibration
        sound = MIN_SCALE <= low <= high < 1e9 and 0 < self.overlap < 1 and abs(middle) < 1e9 and 0 < slope < 1e9
        require(sound, "its settings are out of range")
        vars(self).update(scales=(float(low), float(high)), calibration=(float(middle), float(slope)))
        vars(self).update(overlap=float(self.overlap))

    @property
    def needs_colour(self) -> bool:
        return self.scorer.needs_colour or bool(self.refiner and self.refiner.colour)

    def describe_sizes(self) -> str:
        return describe_sizes(self.frame, self.scales)

    def detections(self, hits: Hits, levels: Sequence[Level], threshold: float) -> tuple[Array, Array]:
        """Suppress the hits, and give the boxes that score at least `threshold`, with their scores.

        Neighbours vote: they move the kept box, and add to its evidence. That is the logarithm of the 3-norm of the
        voters' margins over the scorer's floor.
        """
        if not len(hits.x):
            return _NO_DETECTIONS
        votes = (hits.scores + (LEAST_MARGIN - self.scorer.floor)) ** VOTE_NORM
        if scores_of(np.log(np.add.reduce(votes)) / VOTE_NORM + 1e-9, self.calibration) < threshold:
            return _NO_DETECTIONS  # even if all were neighbours
        order = (-hits.scores).argsort(kind="stable")[:MAX_HITS]
        boxes, mass = vote(hit_boxes(hits, levels, self.frame.box)[order], votes[order], self.overlap)
        scores = scores_of(np.log(mass) / VOTE_NORM, self.calibration)
        kept = (scores >= threshold).nonzero()[0]
        return boxes[kept], scores[kept]


def scores_of(evidence: Array, calibration: tuple[float, float]) -> Array:
    """Like the logistic function near 0.5, but slower to saturate, so that sure detections keep their order."""
    odds = (evidence - calibration[0]) * calibration[1]
    return 0.5 + 0.5 * odds / np.sqrt(odds * odds + 4)


def evidence_of(scores: Array, calibration: tuple[float, float]) -> Array:
    """The inverse of `scores_of`."""
    return calibration[0] + (2 * scores - 1) / np.sqrt(scores * (1 - scores)) / calibration[1]


def describe_sizes(frame: WindowLayout, scales: tuple[float, float]) -> str:
    low, high = (scale * min(frame.object) for scale in scales)
    return f"from {low:.0f} pixels up" if high > 1e5 else f"from {low:.0f} to {high:.0f} pixels"


def scan_range(
    frame: WindowLayout,
    scales: tuple[float, float],
    size: tuple[int, int],
    image_side: float | None,
    smallest: float | None = None,
    largest: float | None = None,
) -> tuple[float, float]:
    """The least and the greatest scale to scan in an image of `size`, for the sizes that the user asks for, if any.

    An image that differs from the training scenes' `image_side` may be a resized copy, or show more or less of a scene.
    So the trained `scales` are stretched to cover both.
    """
    growth = math.sqrt(math.prod(size)) / image_side if image_side else 1
    low, high = max(scales[0] * min(growth, 1), MIN_SCALE), scales[1] * max(growth, 1)
    low = max(smallest / min(frame.object), MIN_SCALE) if smallest else low
    high = largest / max(frame.object) if largest else high if low <= high else math.inf
    return low if smallest or low <= high else max(high, MIN_SCALE), high


class ScanPlan(NamedTuple):
    levels: tuple[Level, ...]
    spans: tuple[range, ...]  # of the levels, for each frame


@lru_cache(maxsize=64)
def plan_scan(
    size: tuple[int, int], frames: tuple[WindowLayout, ...], ranges: tuple[tuple[float, float], ...], ratio: float
) -> ScanPlan:
    """The levels on which each frame's range of scales is scanned, in an image of `size`."""
    paddings = [np.subtract(frame.window, frame.object) / 2 + OVERHANG * np.array(frame.object) for frame in frames]
    across, down = np.ceil(np.max(paddings, axis=0).clip(0)).astype(int).tolist()
    first = min(low for low, _ in ranges)
    wanted = []
    for frame, (low, high) in zip(frames, ranges, strict=True):
        fits = min(side / (part * (1 - OVERHANG)) for side, part in zip(size, frame.object, strict=True))
        steps = [round(math.log(max(scale, 1e-9) / first, ratio)) for scale in (low, min(high, fits))]
        wanted.append(range(steps[0], steps[1] + 1) if low <= min(high, fits) else range(0))
    steps = sorted(set().union(*wanted))
    spans = tuple(range(steps.index(each[0]), steps.index(each[-1]) + 1) if each else each for each in wanted)
    return ScanPlan(tuple(level_at(size, first * ratio**step, (across, down)) for step in steps), spans)
