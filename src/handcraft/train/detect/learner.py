"""What the training loop needs of a method: it asks for negatives, learns from them, and says when it is done."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from handcraft.core.progress import Progress
from handcraft.detect.scorer import WindowScorer
from handcraft.kernels.buffers import Array
from handcraft.train.detect.objects import Objects
from handcraft.train.detect.positives import Jitter, cut_positives, draw_poses
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.views import View, WindowRule


class Mined(NamedTuple):
    patches: Array  # (n, planes, rows, columns) of false positives, with the learner's margin
    scores: Array
    false_positives: int  # all that were seen, of which the patches are a sample
    windows: int  # scanned


class Setting(NamedTuple):
    """What all of a run's learners share."""

    scenes: Scenes
    memory: int  # the bytes that each may spend on samples
    rounds: int | None  # the user's limit on stages or rounds
    progress: Progress
    windows: int  # the distinct ones in the images that negatives come from


class WindowLearner(ABC):
    rule: ClassVar[WindowRule]
    jitter: ClassVar[Jitter]
    margin: ClassVar[int]  # the pixels around a window that its features look at
    columns: ClassVar[Sequence[str]]  # of the table of rounds
    prior: ClassVar[tuple[float, float]]  # the calibration to expect, where validation says little
    mining_step: ClassVar[int]  # pixels between the windows that mining scans
    search_pixels: ClassVar[float] = 1.2e9  # of pyramid levels, at most, in one search for negatives
    wants_hardest: ClassVar[bool] = True  # of a scene's false positives, rather than a fair sample
    refines: ClassVar[bool] = True  # whether boxes are fitted by a regression

    def __init__(self, view: View, setting: Setting, random: np.random.Generator) -> None:
        self.view, self.setting, self.random = view, setting, random
        self.scorer: WindowScorer | None = None
        self.wanted = 0  # negatives for the next round
        self.stopped = ""  # why, once it has
        self.rows: list[Sequence[float]] = []
        self.mean: Array | None = None  # of the positives, for pictures of what was learned

    @abstractmethod
    def start(self, objects: Objects, held_out: Objects) -> None:
        """Take in the positives."""

    @abstractmethod
    def learn(self, mined: Mined) -> None:
        """Do a round: update `scorer`, add to `rows`, and set `wanted` or `stopped`."""

    def patches(self, objects: Objects, count: int) -> Array:
        poses = draw_poses(self.view, objects, count, self.jitter, self.random)
        patches = cut_positives(self.view, poses, self.setting.scenes, self.margin, self.random)
        if self.mean is None:
            (width, height), some = self.view.frame.window, patches[:: 1 + len(patches) // 1000, 0]
            self.mean = some[:, self.margin :, self.margin :][:, :height, :width].mean(axis=0).astype(np.uint8)
        return patches
