"""The first stage: one soft cascade for all classes, scanned coarsely at a few angles. It only has to come near."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from handcraft.core.arguments import real_number, require
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.channels.turning import ANGLE_STEP, turned_cascade
from handcraft.detect.frame import WindowLayout
from handcraft.detect.pyramid import Hits, Pyramid, hit_boxes
from handcraft.detect.suppression import suppress_rectangles
from handcraft.detect.template import MAX_HITS, MIN_SCALE, plan_scan
from handcraft.kernels.buffers import Array
from handcraft.learn.ranking import best_first

SCALE_RATIO = 2 ** (1 / 3)
PROPOSAL_OVERLAP = 0.5
_NEVER = 1e6
_DENSEST = 100  # pixels to each strong proposal, at least
_HITS_PER_PROPOSAL = 30  # the weaker ones are not looked at


@dataclass(frozen=True, eq=False)
class Proposer:
    cascade: SoftCascade  # for an object that lies level
    frame: WindowLayout
    angles: tuple[int, ...]
    scales: tuple[float, float]  # the range that is scanned by default
    strong: float = _NEVER  # a window that scores this much is proposed, however many others do

    def __post_init__(self) -> None:
        require(isinstance(self.cascade, SoftCascade) and isinstance(self.frame, WindowLayout), "it has no proposer")
        require(self.frame.window == self.cascade.window, "its windows differ")
        steps = range(-180, 181, ANGLE_STEP)
        require(0 < len(self.angles) <= 12 and all(angle in steps for angle in self.angles), "its angles are unknown")
        low, high = self.scales
        require(MIN_SCALE <= low <= high < 1e9, "its scales are out of range")
        vars(self).update(angles=tuple(map(int, self.angles)), scales=(float(low), float(high)))
        real_number("strong", self.strong, -_NEVER, _NEVER)
        require(self.turned, "it cannot be turned")

    @cached_property
    def turned(self) -> tuple[SoftCascade, ...]:
        return tuple(turned_cascade(self.cascade, angle) for angle in self.angles)

    @cached_property
    def frames(self) -> tuple[WindowLayout, ...]:
        """Of the turned cascades."""
        share = np.divide(self.frame.object, self.frame.window).min()
        return tuple(WindowLayout(each.window, tuple(share * np.array(each.window))) for each in self.turned)

    @cached_property
    def capped(self) -> "Proposer":
        """One for which no window is strong, so that it never proposes more than it is asked for."""
        return replace(self, strong=_NEVER)

    def scan(self, pyramid: Pyramid, scales: tuple[float, float], weak: int) -> tuple[Array, Array]:
        """The rectangles and scores of the strong windows, and of `weak` more, best first."""
        levels, spans = plan_scan(pyramid.size, self.frames, (scales,) * len(self.angles), SCALE_RATIO)
        found = SoftCascade.plan(levels, self.turned, spans)(pyramid)
        hits = Hits(*map(np.concatenate, zip(*found, strict=True)))
        order = best_first(hits.scores, min(weak + int((hits.scores >= self.strong).sum()), MAX_HITS))
        turns = np.cumsum([len(each.x) for each in found]).searchsorted(order, "right")
        middles = np.array([each.window for each in self.turned])[turns] / 2
        pixels = hit_boxes(hits.take(order), levels, np.hstack([middles, middles + 1]))
        sizes = (pixels[:, 2:] - pixels[:, :2]).mean(axis=1, keepdims=True) * self.frame.object
        return np.column_stack([pixels[:, :2], sizes, np.take(self.angles, turns)]), hits.scores[order]

    def propose(self, pyramid: Pyramid, scales: tuple[float, float], weak: int) -> tuple[Array, Array]:
        """Of those, the ones that stand apart: all that are strong, and at most `weak` others."""
        rectangles, scores = self.scan(pyramid, scales, _HITS_PER_PROPOSAL * weak)
        strong = int((scores >= self.strong).sum())
        kept = suppress_rectangles(
            rectangles, PROPOSAL_OVERLAP, most=min(strong, math.prod(pyramid.size) // _DENSEST) + weak
        )
        kept = kept[: kept.searchsorted(strong) + weak]
        return rectangles[kept], scores[kept]
