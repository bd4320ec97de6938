"""Mining false positives with the scanner itself, over whole pyramids.

No window is scanned twice: each visit to a scene has other scales, and later visits flip and relight it. Every search
is bounded, and proceeds in batches of a fixed size, so that its result does not depend on the number of threads.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import areas, intersections, iou
from handcraft.detect.pyramid import Hits, Level, Pyramid, hit_boxes
from handcraft.detect.template import plan_scan
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, put
from handcraft.kernels.threads import parallel_map
from handcraft.train.detect.learner import Mined, WindowLearner
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.symmetry import TRANSPOSE

_BATCH = 16  # visits
_MOST_VISITS = 6  # to each scene, in one search; more if there are few
_WRONG = 0.35  # a window is a negative if its IoU with every object of its class is below this


class _Visit(NamedTuple):
    found: list[Mined]
    pixels: int


class Miner:
    def __init__(
        self, samples: Sequence[Sample], scenes: Scenes, random: np.random.Generator, progress: Progress
    ) -> None:
        self._samples = [samples[index] for index in random.permutation(len(samples))]
        self._scenes, self._random, self._progress = scenes, random, progress
        self._visits = 0

    def mine(self, learners: Sequence[WindowLearner]) -> list[Mined]:
        """False positives of each learner's scorer, or any windows while it has none."""
        results: dict[WindowLearner, list[Mined]] = {learner: [] for learner in learners}
        counts = {learner: np.zeros(3, np.int64) for learner in learners}  # patches, false positives, windows
        most_visits = max(_MOST_VISITS * len(self._samples), 160)
        most_pixels = learners[0].search_pixels / math.sqrt(1 + (len(learners) - 1) / 4)
        visits, pixels, start = 0, 0, time.monotonic()
        while visits < most_visits and pixels < most_pixels:
            if not (active := [learner for learner in learners if counts[learner][0] < learner.wanted]):
                break
            rates = [(counts[learner][1] + 1) / (counts[learner][2] + 10) for learner in active]
            jobs = list(enumerate(self._random.spawn(_BATCH), self._visits))
            for visit in parallel_map(lambda job: self._visit(*job, active, rates), jobs):  # noqa: B023 (used at once)
                pixels += visit.pixels
                for learner, mined in zip(active, visit.found, strict=True):
                    results[learner].append(mined)
                    counts[learner] += len(mined.patches), mined.false_positives, mined.windows
            visits, self._visits = visits + _BATCH, self._visits + _BATCH
            found, _, windows = sum(counts.values(), np.zeros(3, np.int64))
            wanted = sum(learner.wanted for learner in learners)
            seconds = time.monotonic() - start
            self._progress.status(f"Mining: {found:,} of {wanted:,} negatives in {windows:,} windows, {seconds:.0f} s")
        return [self._joined(results[learner], learner.wanted, counts[learner]) for learner in learners]

    def _joined(self, parts: list[Mined], wanted: int, counts: Array) -> Mined:
        patches, scores = (
            np.concatenate([part.patches for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )
        kept = np.sort(self._random.permutation(len(patches))[:wanted])
        return Mined(patches[kept], scores[kept], int(counts[1]), int(counts[2]))

    def _visit(
        self, number: int, random: np.random.Generator, learners: Sequence[WindowLearner], rates: Sequence[float]
    ) -> _Visit:
        sample = self._samples[number % len(self._samples)]
        planes, shrink = self._scenes[sample]
        boxes = sample.boxes / shrink
        if number >= len(self._samples):
            # Any other flip might turn something unlabelled into an object, as it does a 9 into a 6.
            flips = learners[0].view.symmetries
            for learner in learners[1:]:
                flips = flips[(flips[:, None] == learner.view.symmetries).all(axis=(2, 3)).any(axis=1)]
            planes, boxes = _varied(planes, boxes, random.choice(flips), random)
        pyramid = Pyramid(planes)
        quotas = [max(20, 2 * learner.wanted // min(len(self._samples) * 2, 400)) for learner in learners]
        levels, spans = _choose_levels(
            pyramid.size, shrink if len(boxes) else 0, learners, np.divide(quotas, rates), random
        )
        scorers = [learner.scorer for learner in learners if learner.scorer]
        windows = [
            _window_counts(levels, learner)[span.start : span.stop]
            for learner, span in zip(learners, spans, strict=True)
        ]
        if scorers:
            scanned = type(scorers[0]).plan(levels, scorers, spans)(pyramid)
        else:
            scanned = [_any_windows(levels, *each, random) for each in zip(spans, learners, quotas, strict=True)]
        found = []
        for learner, hits, quota, counts in zip(learners, scanned, quotas, windows, strict=True):
            tried = hits.take(random.permutation(len(hits.x))[: max(4 * quota, 4000)])
            wrong = tried.take(_is_negative(hit_boxes(tried, levels, learner.view.frame.box), boxes, sample, learner))
            if learner.scorer and learner.wants_hardest:  # but not just the neighbours of one mistake
                wrong = wrong.take(
                    np.argsort(
                        (learner.scorer.floor - wrong.scores) * random.uniform(0.5, 1, len(wrong.x)), kind="stable"
                    )
                )
            patches = pyramid.cut(levels, wrong.take(slice(quota)), learner.view.frame.window, learner.margin)
            seen = len(wrong.x) * len(hits.x) // max(len(tried.x), 1)
            found.append(Mined(patches, wrong.scores[:quota], seen, int(counts.sum()) if scorers else len(hits.x)))
        return _Visit(found, sum(level.region[2] * level.region[3] for level in levels))


def _varied(planes: Array, boxes: Array, flip: Array, random: np.random.Generator) -> tuple[Array, Array]:
    corners = boxes.reshape(-1, 2, 2)
    if flip[0, 0] == 0:
        planes, corners, flip = planes.swapaxes(1, 2), corners[..., ::-1], flip @ TRANSPOSE
    signs = np.diag(flip).astype(int)
    corners = np.sort(np.where(signs < 0, planes.shape[:0:-1] - corners, corners), axis=1)
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25)) * np.exp(random.normal(0, 0.2))
    flipped, varied = planes[:, :: signs[1], :: signs[0]], np.empty(planes.shape, np.uint8)
    _relight(flipped[0], curve.clip(0, 255).astype(np.uint8), varied[0])
    varied[1:] = flipped[1:]
    return varied, corners.reshape(-1, 4)


@kernel
def _relight(grey: Array, curve: Array, relit: Array) -> None:
    for y, row in enumerate(grey):
        for x, value in enumerate(row):
            put(relit, y * len(row) + x, at(curve, value))


def _choose_levels(
    size: tuple[int, int], shrink: int, learners: Sequence[WindowLearner], enough: Array, random: np.random.Generator
) -> tuple[tuple[Level, ...], list[range]]:
    """While false positives abound, `enough` windows fill the quota, and large levels are mostly passed over."""
    phase = 1.2 ** random.random()
    ranges = tuple(
        (phase / 1.2 * low / shrink, 1.5 * high / shrink) if shrink else (phase * min(low, 0.9), math.inf)
        for low, high in (learner.view.scales for learner in learners)
    )
    levels, spans = plan_scan(size, tuple(learner.view.frame for learner in learners), ranges, 1.2)
    levels = tuple(level._replace(step=learners[0].mining_step) for level in levels)
    chances = np.zeros(len(levels))
    for learner, span, windows in zip(learners, spans, enough, strict=True):
        counts = _window_counts(levels, learner)[span.start : span.stop]
        chances[span] = np.maximum(chances[span], 2 * windows / np.maximum(counts, 1))
    kept = random.random(len(levels)) < chances
    before = np.r_[0, np.cumsum(kept)].tolist()
    return tuple(level for level, keep in zip(levels, kept, strict=True) if keep), [
        range(before[span.start], before[span.stop]) for span in spans
    ]


def _room(levels: Sequence[Level], learner: WindowLearner) -> Array:
    """Each level's number of positions for the window, across and down."""
    return np.maximum(
        np.array([level.region[2:] for level in levels], int).reshape(-1, 2) - learner.view.frame.window + 1, 0
    )


def _window_counts(levels: Sequence[Level], learner: WindowLearner) -> Array:
    return (-(-_room(levels, learner) // learner.mining_step)).prod(axis=1)


def _any_windows(
    levels: Sequence[Level], span: range, learner: WindowLearner, count: int, random: np.random.Generator
) -> Hits:
    room = _room(levels, learner)
    weights = np.sqrt(room.prod(axis=1) * np.isin(np.arange(len(levels)), span))
    chosen = random.choice(len(levels), 2 * count, p=weights / weights.sum()) if weights.any() else np.zeros(0, int)
    corners = np.array([level.region[:2] for level in levels], int).reshape(-1, 2)[chosen] + random.integers(
        room[chosen]
    )
    return Hits(chosen, corners[:, 0], corners[:, 1], np.zeros(len(chosen)))


def _is_negative(windows: Array, boxes: Array, sample: Sample, learner: WindowLearner) -> Array:
    if not len(boxes):
        return np.ones(len(windows), bool)
    view = learner.view
    own = np.array(sample.labels) == view.label
    overlaps = np.maximum(iou(windows, boxes[own]), iou(windows, view.frame.fitted(boxes[own])))
    doubtful = intersections(windows, boxes[own & sample.ignored]) > 0.5 * areas(windows)[:, None]
    return np.asarray((overlaps < _WRONG).all(axis=1) & ~doubtful.any(axis=1))
