"""One method's training: rounds of mining and learning for all views together, then validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.detect.template import Template
from handcraft.evaluation.boxes import DetectorEvaluation
from handcraft.kernels.threads import parallel_map
from handcraft.models.training_record import TrainingLog, TrainingRecord, row_cells
from handcraft.models.window_detector import WindowDetector
from handcraft.train.detect.job import NO_NEGATIVES, Material
from handcraft.train.detect.learner import Setting, WindowLearner
from handcraft.train.detect.mining import Miner
from handcraft.train.detect.refiner import train_refiner
from handcraft.train.detect.validation import calibrate
from handcraft.train.detect.views import View


class TrainingRun:
    def __init__(
        self, kind: type[WindowLearner], views: Sequence[View], material: Material, setting: Setting, seed: int
    ) -> None:
        self.material, self.setting = material, setting
        self.random = np.random.default_rng(seed)
        self.learners = [
            kind(view, setting, own) for view, own in zip(views, self.random.spawn(len(views)), strict=True)
        ]
        self.evaluation: DetectorEvaluation | None = None
        self._extras: dict[WindowLearner, dict[str, Any]] = {
            learner: {"calibration": kind.prior} for learner in self.learners
        }

    def train(self) -> None:
        material, progress = self.material, self.setting.progress
        progress.status("Cutting positives")

        def start(learner: WindowLearner) -> None:
            objects = learner.view.objects.within(material.training)
            if not len(objects.boxes):
                objects = learner.view.objects
                progress.note(
                    f"{learner.view.label}: a rare shape occurs only in the held-out images and is learned from them, "
                    "so validation flatters it"
                )
            learner.start(objects, learner.view.objects.within(material.held_out))

        parallel_map(start, self.learners)
        self._rounds(material.mining)
        if not any(learner.scorer for learner in self.learners):
            raise HandcraftError(NO_NEGATIVES)
        self._fit_refiners(material.training)
        if material.validation:
            progress.status("Validating")
            detector, self.evaluation = calibrate(self.detector(), material.validation, pasted=material.pasted)
            for learner, template in zip(self._trained(), detector.templates, strict=True):
                self._extras[learner]["calibration"] = template.calibration

    def detector(self) -> WindowDetector:
        """The model so far."""
        templates = []
        for learner in self._trained():
            view, scorer = learner.view, learner.scorer
            assert scorer
            templates.append(
                Template(view.label, scorer, view.frame, view.scales, view.overlap, **self._extras[learner])
            )
        logs = [TrainingLog(each.columns, each.rows, each.stopped, each.mean) for each in self._trained()]
        return WindowDetector(tuple(templates), training=TrainingRecord(rounds=logs))

    def _trained(self) -> list[WindowLearner]:
        return [learner for learner in self.learners if learner.scorer]

    def _rounds(self, scenes: Sequence[Sample]) -> None:
        progress, several = self.setting.progress, len(self.learners) > 1
        miner = Miner(scenes, self.setting.scenes, self.random, progress)
        width = max(len(learner.view.label) for learner in self.learners)
        progress.table(["class".rjust(width)] * several + list(self.learners[0].columns))
        while active := [learner for learner in self.learners if not learner.stopped]:
            before = [len(learner.rows) for learner in active]
            parallel_map(lambda job: job[0].learn(job[1]), list(zip(active, miner.mine(active), strict=True)))
            for learner, count in zip(active, before, strict=True):
                for row in learner.rows[count:]:
                    progress.row([learner.view.label] * several + row_cells(row))
        for reason in dict.fromkeys(learner.stopped for learner in self.learners):
            labels = dict.fromkeys(learner.view.label for learner in self.learners if learner.stopped == reason)
            progress.note(f"Stopped{' ' + ', '.join(labels) if several else ''}: {reason}.")

    def _fit_refiners(self, samples: Sequence[Sample]) -> None:
        for learner in self._trained():
            objects = learner.view.objects.within(samples)
            if learner.refines and len(objects.boxes):
                self.setting.progress.status(f"Fitting boxes of {learner.view.label}")
                self._extras[learner]["refiner"] = train_refiner(
                    learner.view, objects, self.setting.scenes, learner.random
                )
