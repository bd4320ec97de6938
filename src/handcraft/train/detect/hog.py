"""Training HOG with a linear SVM, mining hard negatives until they stop helping."""

import numpy as np

from handcraft.detect.hog.template import BLOCK_VALUES, HogTemplate, hog_settings
from handcraft.features.hog.grid import dalal_triggs_plan
from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.svm import ROW_MULTIPLE, fit_svm
from handcraft.train.detect.learner import Mined, WindowLearner
from handcraft.train.detect.objects import Objects
from handcraft.train.detect.positives import Jitter
from handcraft.train.detect.views import WindowRule

CELL = 4
_COST = 0.02
_BIAS = 4.0  # the constant feature: large, so that the bias is hardly penalised
_REJECTION_THRESHOLD = -0.8
_MOST_ROUNDS = 6


class HogLearner(WindowLearner):
    rule = WindowRule(side=9 * CELL, context=0.12, multiple=CELL, least=3 * CELL)
    jitter = Jitter(shift=CELL * 0.4, scale=0.04, angle=4, stretch=0.04)
    margin = CELL
    columns = ("round", "false positives", "in windows", "negatives", "support vectors")
    prior = (-0.1, 6.0)
    mining_step = CELL
    search_pixels = 3.5e8

    def start(self, objects: Objects, held_out: Objects) -> None:
        width, height = self.view.frame.window
        self._shape = BLOCK_VALUES, height // CELL - 1, width // CELL - 1
        self._length = int(np.prod(self._shape))
        room = self.setting.memory // (8 * self._length)
        count = min(max(10 * len(objects.boxes), 1000), 10_000, room // 2)
        self._rows = self._describe(self.patches(objects, count))
        self._signs, self._duals = np.ones(count), np.zeros(count)
        self._last_round = self.setting.rounds or _MOST_ROUNDS
        self.wanted = min(max(count, 3000), room // 4)

    def learn(self, mined: Mined) -> None:
        self._add(self._describe(mined.patches), -1)
        negatives = int((self._signs < 0).sum())
        if not negatives:
            self.stopped = "there are no negatives"
            return
        costs = np.full(len(self._signs), _COST)
        weights, self._duals = fit_svm(self._rows, self._signs, costs, self._duals, self.random)
        template, bias = weights[: self._length].reshape(self._shape), float(weights[self._length] * _BIAS)
        self.scorer = HogTemplate(self.view.frame.window, CELL, template, bias, _REJECTION_THRESHOLD)
        figures = len(self.rows) + 1, mined.false_positives, mined.windows, negatives, int((self._duals > 0).sum())
        self.rows.append(figures)
        fresh = self._duals[len(self._duals) - len(mined.patches) :].sum() / max(
            self._duals[self._signs < 0].sum(), 1e-12
        )
        if len(self.rows) > 1 and fresh < 0.1:
            self.stopped = "new false positives no longer changed the template"
        elif len(self.rows) >= self._last_round:
            self.stopped = f"it did {len(self.rows)} rounds of mining"

    def _add(self, rows: Array, sign: int) -> None:
        """Add samples, and drop the negatives that no longer shape the template."""
        kept = (self._signs > 0) | (self._duals > 0)
        self._rows = np.concatenate([self._rows[kept], rows])
        self._signs = np.r_[self._signs[kept], np.full(len(rows), sign)]
        self._duals = np.r_[self._duals[kept], np.zeros(len(rows))]

    def _describe(self, patches: Array) -> Array:
        rows = np.zeros((len(patches), round_up(self._length + 1, ROW_MULTIPLE)), np.float32)
        rows[:, self._length] = _BIAS
        height, width = patches.shape[2:]

        def fill(part: slice) -> None:
            # Side by side, the patches are one image. The blocks in their margins, which mix them, are dropped.
            strip = np.hstack([*patches[part, 0], np.zeros((height, CELL), np.uint8)])
            plan = dalal_triggs_plan(strip.shape, hog_settings(CELL))
            blocks = plan.planes(frozen(strip), "hog planes")[:, 1:-1, : plan.columns]
            blocks = blocks.reshape(*self._shape[:2], -1, width // CELL)[..., 1:-2]
            rows[part, : self._length] = np.moveaxis(blocks, 2, 0).reshape(-1, self._length)

        parallel_map(fill, chunks(len(patches), 64))
        return rows
