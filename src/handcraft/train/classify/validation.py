"""Cross-validating one recipe, and choosing among the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import softmax
from handcraft.train.classify.calibration import class_weights, fit_inverse_temperature
from handcraft.train.classify.learners import Learner
from handcraft.train.classify.photos import Photos

_SMALLEST_GAIN = 0.002


@dataclass(frozen=True, eq=False)
class Trial:
    """A recipe at one setting, with the scores that each image got while it was held out."""

    recipe: str
    regularisation: float
    views: Array  # which are trained on
    scores: Array  # (images, 2, classes): as photographed, and relit
    classes: Array

    @cached_property
    def inverse_temperature(self) -> float:
        return fit_inverse_temperature(self.scores, self.classes)

    @cached_property
    def probabilities(self) -> Array:
        return softmax(self.scores.astype(float) * self.inverse_temperature)

    @cached_property
    def right(self) -> Array:
        return self.scores.argmax(axis=2) == self.classes[:, None]

    @property
    def mean_recalls(self) -> Array:
        """As photographed, and relit."""
        return class_weights(self.classes) @ self.right

    @cached_property
    def merits(self) -> Array:
        """For each image, under both lights: being right, and being sure of it, which tells more in a small set."""
        return (self.right + self.probabilities[np.arange(len(self.classes)), :, self.classes]).mean(axis=1) / 2


def cross_validate(recipe: str, learner: Learner, photos: Photos, folds: Array) -> list[Trial]:
    """The usual setting first. Mirror images usually help, but they may be what tells two classes apart."""
    everything = np.ones(photos.views, bool)
    settings = [(regularisation, everything) for regularisation in learner.regularisations]
    if photos.mirrored.any():
        settings.append((learner.regularisations[0], ~photos.mirrored))
    rows = np.arange(len(learner.vectors)).reshape(len(folds), photos.views)
    scores = np.empty((len(settings), len(folds), 2, len(photos.labels)), np.float32)

    def hold_out(job: tuple[int, int]) -> None:
        (regularisation, views), held = settings[job[0]], folds == job[1]
        own = learner.held_out_scores(rows[~held[:, None] & views], regularisation, rows[held, :2].ravel())
        scores[job[0], held] = own.reshape(held.sum(), 2, -1)

    parallel_map(hold_out, list(product(range(len(settings)), range(folds.max() + 1))))
    return [Trial(recipe, *setting, held, photos.classes) for setting, held in zip(settings, scores, strict=True)]


def choose(recipes: Sequence[Sequence[Trial]], judges: Array) -> Trial:
    """The best setting of the best recipe, on the images that the mask `judges` chooses."""
    return _best([_best(trials, judges) for trials in recipes], judges)


def unbiased_probabilities(recipes: Sequence[Sequence[Trial]], folds: Array) -> Array:
    """Each fold's probabilities from the trial that the other folds choose, since a winner's own include its luck."""
    probabilities = np.empty_like(recipes[0][0].probabilities)
    for fold in range(folds.max() + 1):
        probabilities[folds == fold] = choose(recipes, folds != fold).probabilities[folds == fold]
    return probabilities


def _best(trials: Sequence[Trial], judges: Array) -> Trial:
    """A later trial must gain more than the gain's standard error: near-ties go to the earlier, which is cheaper."""
    best, weights = trials[0], class_weights(trials[0].classes[judges])
    for trial in trials[1:]:
        gains = (trial.merits - best.merits)[judges]
        gain = weights @ gains
        if gain > max(np.linalg.norm(weights * (gains - gain)), _SMALLEST_GAIN):
            best = trial
    return best
