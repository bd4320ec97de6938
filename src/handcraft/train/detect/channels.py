"""Training boosted trees on channels: ever larger forests, each on the false positives of all before it."""

from functools import partial

import numpy as np

from handcraft.detect.channels.compute import CELL, MARGIN, channel_count, patch_channels
from handcraft.detect.channels.model import SoftCascade
from handcraft.kernels.buffers import Array, round_up
from handcraft.learn.tree_boosting import BoostedTrees, Samples, arrange, boost_trees, find_leaves
from handcraft.learn.trees import BATCH, UNIT
from handcraft.train.detect.learner import Mined, WindowLearner
from handcraft.train.detect.objects import Objects
from handcraft.train.detect.positives import Jitter
from handcraft.train.detect.views import WindowRule

_RATE = 0.15
# A forest that saw few objects is too sure of itself. Trust in it grows from none to full between these numbers.
_TRUSTED_OBJECTS = 200, 1500
_FLOORS = -3.0, -1.5  # the least final sum of a hit, without trust and with it
_DROPPED = 0.027  # with trust, a pass mark lies above this share of the positives' sums so far
_FEW_NEGATIVES = 50
_MOST_POSITIVES = 40_000
_TREES = 14  # times the square root of the number of objects


class ChannelLearner(WindowLearner):
    rule = WindowRule(side=32, context=0.15, multiple=CELL, least=8)
    jitter = Jitter(shift=1.2, scale=0.07, angle=6, stretch=0.06)
    margin = MARGIN
    columns = ("round", "false positives", "in windows", "negatives", "trees")
    prior = (1.3, 5.0)
    mining_step = CELL
    trees = 256, 2048  # the fewest and the most in the last round

    def start(self, objects: Objects, held_out: Objects) -> None:
        width, height = self.view.frame.window
        self._shape = channel_count(self.setting.scenes.colour), height // CELL, width // CELL
        room = self.setting.memory // (3 * int(np.prod(self._shape)))
        variety = len(objects.boxes) * (8 if self.view.frame.turning else 1)
        count = min(max(30 * variety, 3000), _MOST_POSITIVES, room * 2 // 5)
        self._trust = float(np.interp(np.log(len(objects.boxes)), np.log(_TRUSTED_OBJECTS), (0, 1)))
        self._positives = self._channels(objects, count)
        self._negatives = self._positives[:0]
        self._most_negatives = min(max(3 * count // 2, 12_000), room * 3 // 5)
        largest = round_up(int(np.clip(_TREES * np.sqrt(variety), *self.trees)), 32)
        self._sizes = [32, *(round_up(max(largest // share, 64), 32) for share in (16, 4, 2)), largest][
            : self.setting.rounds
        ]
        self.wanted = self._most_negatives // 3

    def _channels(self, objects: Objects, count: int) -> Array:
        parts = np.array_split(np.arange(len(objects.boxes)), min(-(-count // 8000), len(objects.boxes)))
        share = count / len(objects.boxes)
        return np.concatenate(
            [patch_channels(self.patches(objects.take(part), round(share * len(part)) or 1)) for part in parts]
        )

    def learn(self, mined: Mined) -> None:
        room = self._most_negatives - len(mined.patches)
        kept = np.sort(self.random.permutation(len(self._negatives))[:room])
        self._negatives = np.concatenate([self._negatives[kept], patch_channels(mined.patches)])
        if not len(self._negatives):
            self.stopped = "there are no negatives"
            return
        if self.scorer and len(mined.patches) < _FEW_NEGATIVES:
            self._sizes = [*self._sizes[: len(self.rows)], self._sizes[-1]]
        count, positives = self._sizes[len(self.rows)], len(self._positives)
        samples = arrange(self._positives, self._negatives)

        def report(tree: int) -> None:
            self.setting.progress.status(f"Round {len(self.rows) + 1}: tree {tree} of {count}")

        # Colour alone often tells the training examples apart, and then fails on a faded or oddly lit object.
        grey_cells = channel_count(False) * self._shape[1] * self._shape[2]
        trees = boost_trees(
            samples, positives, count, _RATE, grey_cells, partial(draw_shifts, self._shape), self.random, report
        )
        rejection_thresholds = _rejection_thresholds(
            arrange(self._positives[:: 1 + positives // 4000]), trees, self._trust
        )
        self.scorer = SoftCascade(self.view.frame.window, self.setting.scenes.colour, *trees, rejection_thresholds)
        figures = len(self.rows) + 1, mined.false_positives, mined.windows, len(self._negatives), count
        self.rows.append(figures)
        if len(self.rows) == len(self._sizes):
            few = len(mined.patches) < _FEW_NEGATIVES
            self.stopped = "hardly any false positives were left" if few else "the forest reached its full size"


def draw_shifts(cells: tuple[int, int, int], random: np.random.Generator, shape: tuple[int, int]) -> Array:
    """Mostly to a cell nearby in the same channel; sometimes to the same cell in another."""
    _, rows, columns = cells
    down, across = np.rint(random.laplace(0, 2.5, (2, *shape))).astype(np.int64)
    near = np.abs(down.clip(1 - rows, rows - 1) * columns + across.clip(1 - columns, columns - 1))
    return np.where((near == 0) | (random.random(shape) < 0.15), random.integers(1, 4, shape) * rows * columns, near)


def tree_sums(samples: Samples, trees: BoostedTrees) -> Array:
    """(trees, samples): the running sums of the leaves."""
    added = [leaves[find_leaves(samples, cells, thresholds)] for cells, thresholds, leaves in zip(*trees, strict=True)]
    return np.cumsum(added, axis=0, dtype=np.int32) * UNIT


def _rejection_thresholds(positives: Samples, trees: BoostedTrees, trust: float) -> Array:
    """A window that falls behind nearly all positives is dropped early, which is what makes the scan fast."""
    sums = tree_sums(positives, trees)[BATCH - 1 :: BATCH]
    floor = np.interp(trust, (0, 1), _FLOORS)
    # The training positives flatter the later trees, so the marks never rise, and they sink to the floor.
    lowest = np.minimum.accumulate(np.quantile(sums, _DROPPED, axis=1))
    marks = floor + trust * (np.clip(lowest, floor, np.linspace(0, floor, len(sums))) - floor)
    marks[-1] = floor
    return np.rint(marks / UNIT)
