"""Training a Viola-Jones cascade, stage by stage.

A stage gains stumps until, at the threshold that keeps nearly all held-out positives, it rejects half of the held-out
negatives. It starts from the sum of the stages before it, which needs far fewer features than starting from nothing.
"""

import math
from typing import ClassVar

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.samples import Packer
from handcraft.detect.cascade.values import LANES
from handcraft.kernels.buffers import Array, round_up
from handcraft.learn.boosting import balanced_weights
from handcraft.train.detect.learner import Mined, WindowLearner
from handcraft.train.detect.objects import Objects
from handcraft.train.detect.positives import Jitter
from handcraft.train.detect.stumps import Stump, StumpSearch, feature_pool, feature_values, goes_left
from handcraft.train.detect.views import WindowRule

_DETECTION_RATE, _FALSE_POSITIVE_RATE = 0.996, 0.45  # of each stage
_GOAL = 2e-6  # false positives per window
_MOST_STAGES, _MOST_STUMPS = 40, 160  # in all; in a stage
_FEWEST_NEGATIVES = 100
_HELD_OUT = 6  # one negative in this many
_SLACK = 1e-3  # below a pass mark, for the rounding of other programs that run the cascade


class HaarLearner(WindowLearner):
    method: ClassVar[str] = "haar"
    rule = WindowRule(side=30.8, context=0.05, multiple=1, least=8)
    jitter = Jitter(shift=1.0, scale=0.06, angle=5, stretch=0.05)  # OpenCV scans an export two pixels apart
    margin = 0
    columns = ("stage", "features", "detection rate", "false positive rate", "all: detection", "all: false positives")
    prior = (1.0, 4.0)
    mining_step = 2
    search_pixels = 3.5e8
    wants_hardest = False  # its stages' rates are measured on them
    refines = False  # a cascade stays small, and the same in OpenCV

    def start(self, objects: Objects, held_out: Objects) -> None:
        width, height = self.view.frame.window
        room = self.setting.memory // ((height + 1) * (width + 8) * 2 + 3 * width * height)
        count = min(max(30 * len(objects.boxes), 4000), 40_000, room * 2 // 5)
        self._quota = min(max(count // 2, 5000), room * 2 // 5)
        positives = self.patches(objects, count)[:, 0]
        checks = self.patches(held_out if len(held_out.boxes) else objects, max(count // 5, min(count, 3000)))[:, 0]
        # Patches never move. These three list their places, and new negatives take those that have come free.
        self._patches = np.concatenate([positives, checks, np.empty((self._quota + 1, height, width), np.uint8)])
        self._positives, self._checks, self._negatives = np.arange(count), count + np.arange(len(checks)), np.arange(0)
        self._search = StumpSearch(feature_pool(self.method, self.view.frame.window), self.random)
        self._pack = Packer()
        self._stumps: list[tuple[int, Stump]] = []
        self._stages: list[tuple[int, float]] = []  # the end in stumps, and the pass mark
        self._scores = np.zeros(len(self._positives) + len(self._checks), np.float32)  # positives, checks, negatives
        self._products = np.ones(2)
        self._deviation = float(np.clip(np.quantile(positives[:2000, 1:-1, 1:-1].std(axis=(1, 2)), 0.002), 1, 10))
        self.wanted = self._quota

    def learn(self, mined: Mined) -> None:
        fresh, sums = mined.patches[:, 0], mined.scores
        if self.method == "haar" and not self._stages:
            rough = fresh[:, 1:-1, 1:-1].std(axis=(1, 2)) > self._deviation  # the scanner never judges the others
            fresh = fresh[rough]
            sums = sums[: len(fresh)]
        scores = np.concatenate([self._scores, sums], dtype=np.float32)
        taken = np.concatenate([self._positives, self._checks, self._negatives])
        free = np.delete(np.arange(len(self._patches)), taken)[: len(fresh)]
        self._patches[free], self._negatives = fresh, np.concatenate([self._negatives, free])
        if len(self._negatives) < (_FEWEST_NEGATIVES if self._stages else _HELD_OUT):
            self.stopped = f"only {len(fresh):,} false positives were left in {mined.windows:,} windows"
            return
        # In the order: positives and negatives to learn from, then held-out positives and negatives.
        held = np.arange(len(self._negatives)) >= len(self._negatives) - len(self._negatives) // _HELD_OUT
        kinds = np.concatenate([np.zeros(len(self._positives), int), np.full(len(self._checks), 2), 1 + 2 * held])
        order = np.argsort(kinds, kind="stable")
        places = np.concatenate([taken, free])[order]
        scores, kinds = scores[order], kinds[order]
        stumps, mark, rates = self._boost(places, scores, np.cumsum(np.bincount(kinds)))
        if rates[1] > 0.72 and self._stages:
            self.stopped = f"{len(stumps)} more features could not tell the remaining false positives from the objects"
            return
        self._add_stage(stumps, mark, rates)
        passed = scores >= mark
        self._positives, self._checks = places[passed & (kinds == 0)], places[passed & (kinds == 2)]
        self._negatives = places[passed & (kinds % 2 == 1)]
        self._scores = np.concatenate([scores[passed & which] for which in (kinds == 0, kinds == 2, kinds % 2 == 1)])
        self.wanted = max(self._quota - len(self._negatives), 1)

    def _boost(self, places: Array, scores: Array, ends: Array) -> tuple[list[tuple[int, Stump]], float, Array]:
        packs = self._pack(self._patches, np.resize(places, round_up(len(places), LANES)))
        self._search.use(self._patches, places, ends[0])
        stumps: list[tuple[int, Stump]] = []
        missed = math.floor((1 - _DETECTION_RATE) * (ends[2] - ends[1]))
        while True:
            self.setting.progress.status(f"Stage {len(self._stages) + 1}: {len(stumps)} features")
            weights = balanced_weights(scores[: ends[1]], ends[0])
            feature = self._search.best_feature(weights)
            values = feature_values(self._search.pool, feature, packs)[: len(scores)]
            stump = self._search.fit(feature, values[: ends[1]], weights)
            scores += np.where(goes_left(stump, values), *stump.leaves)
            stumps.append((feature, stump))
            checks = scores[ends[1] : ends[2]]
            # Never above most of the training positives either, in case the few held out are all easy ones.
            mark = (
                min(
                    np.partition(checks, missed)[missed],
                    np.partition(scores[: ends[0]], ends[0] // 200)[ends[0] // 200],
                )
                - _SLACK
            )
            rates = np.array([(checks >= mark).mean(), (scores[ends[2] :] >= mark).mean()])
            if (rates[1] <= _FALSE_POSITIVE_RATE and len(stumps) >= min(len(self._stages) + 3, 10)) or len(
                stumps
            ) == _MOST_STUMPS:
                return stumps, float(mark), rates

    def _add_stage(self, stumps: list[tuple[int, Stump]], mark: float, rates: Array) -> None:
        self._stumps += stumps
        self._stages.append((len(self._stumps), mark))
        self._products *= np.maximum(rates, [0, 0.5 * _HELD_OUT / len(self._negatives)])
        rectangles, weights, thresholds, subsets, leaves = map(
            np.array, zip(*(stump for _, stump in self._stumps), strict=True)
        )
        count, (ends, marks) = len(leaves), map(np.array, zip(*self._stages, strict=True))
        upright, childless = np.zeros(count, bool), np.zeros((count, 2), int)
        arrays = rectangles, weights, upright, thresholds, subsets, childless, leaves, np.arange(count) + 1, ends, marks
        self.scorer = Cascade(self.method, self.view.frame.window, *arrays, True, self._deviation)
        self.rows.append((len(ends), len(stumps), *rates.tolist(), *self._products.tolist()))
        if self._products[1] <= _GOAL and self.setting.windows < 1 / _GOAL:
            self.stopped = f"it has learned all that about {self.setting.windows:,} windows of background can teach"
        elif self._products[1] <= _GOAL:
            self.stopped = f"it reached the goal of one false positive in {1 / _GOAL:,.0f} windows"
        elif len(ends) == (self.setting.rounds or _MOST_STAGES):
            self.stopped = f"it has {len(ends)} stages, {'as asked' if self.setting.rounds else 'which is the limit'}"


class LbpLearner(HaarLearner):
    method = "lbp"
    jitter = HaarLearner.jitter._replace(shift=0.7)
    search_pixels = 2.5e8
