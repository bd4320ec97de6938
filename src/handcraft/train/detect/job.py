"""What a method of training a detector is given, and what it gives back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.folds import hold_out
from handcraft.evaluation.boxes import DetectorEvaluation
from handcraft.models.detector import Detector
from handcraft.train.detect.collage import paste_crops, tile_small

NO_NEGATIVES = "found no negatives: the images show too little besides the objects. Give backgrounds without them"


class Job(NamedTuple):
    dataset: Dataset
    backgrounds: Dataset | None
    labels: Sequence[str]
    colour: bool
    window: tuple[int, int] | None
    rotations: bool
    stages: int | None
    seed: int
    progress: Progress

    @property
    def image_side(self) -> float | None:
        """Of a square with a usual scene's area."""
        sizes = [sample.size for sample in self.dataset.samples]
        return None if self.dataset.crops else float(np.median(np.prod(sizes, axis=1) ** 0.5))


class Trained(NamedTuple):
    detector: Detector
    evaluation: DetectorEvaluation | None  # on held-out images, if there were any

    @property
    def average_precision(self) -> float:
        return self.evaluation.upright_average_precision if self.evaluation else 0.0


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C during training. `detector` holds the stages or rounds that were finished."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector


class Material(NamedTuple):
    """A job's images, by their use."""

    training: Sequence[Sample]  # their objects are the positives
    held_out: Sequence[Sample]
    mining: Sequence[Sample]
    validation: Sequence[Sample]  # scenes, in which the held-out objects are to be found
    pasted: bool = False  # whether those were made by pasting crops


def divide_material(job: Job) -> Material:
    dataset, negatives, colour, random = job.dataset, job.backgrounds, job.colour, np.random.default_rng(job.seed)
    training, held_out = hold_out(dataset.samples, 800 if dataset.crops else 150, random)
    plain, spare = hold_out(negatives.samples, 150, random) if negatives else ([], [])
    plain, spare = tile_small(plain, colour, random), tile_small(spare, colour, random)
    if not dataset.crops:
        return Material(training, held_out, [*training, *plain], [*held_out, *spare] if held_out else [])
    pasted = paste_crops(held_out, spare or plain, colour, random) if held_out else []
    # Parts of the objects, and badly placed windows, are negatives that no background shows.
    parts = paste_crops(training, plain, colour, random, zoom=2.5)[: 1 + len(plain) // 5]
    return Material(training, held_out, [*plain, *parts], pasted, pasted=True)
