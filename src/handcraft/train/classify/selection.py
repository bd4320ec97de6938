"""Trying recipes from the cheapest on, for as long as a dearer one may pay."""

import time
from collections.abc import Iterator

import numpy as np

from handcraft.core.progress import Progress
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import KERNELS, Scorer
from handcraft.models.preprocessing import Part
from handcraft.train.classify.learners import LEARNERS, LINEAR_LEARNERS, Learner
from handcraft.train.classify.photos import Photos
from handcraft.train.classify.recipes import RECIPE_FEATURES, Block, RecipeFeature, describe_photos
from handcraft.train.classify.validation import Trial, choose, cross_validate

_SOLVED = 0.99  # no recipe can show a gain above this mean recall
_ENOUGH = 15  # images in each class, on average: fewer without an error prove little
_WORTH_A_VOCABULARY = 0.975
_FAR_BEHIND = 0.25
_MOST_ENCODED = 4000  # images
_SMALLEST_ENCODED = 24  # pixels a side


class ModelSelection:
    def __init__(
        self, photos: Photos, folds: Array, classifier: str, own: dict[str, RecipeFeature], progress: Progress
    ) -> None:
        self.trials: list[list[Trial]] = []
        self._photos, self._folds, self._classifier, self._progress = photos, folds, classifier, progress
        self._features = RECIPE_FEATURES | own
        self._blocks: dict[str, Block] = {}
        self._last: dict[str, Learner] = {}  # only one is kept: they are large
        self._everyone = np.ones(len(folds), bool)
        self._exportable = classifier in LINEAR_LEARNERS  # until the user has been told otherwise
        if not self._exportable:
            progress.note(f"A {classifier} classifier cannot be exported to C; --classifier ridge gives one that can")
        progress.table([f"{'recipe':>24}", "mean recall", "changed light", "ms per image"])

    @property
    def leader(self) -> Trial:
        return choose(self.trials, self._everyone)

    def enter(self, recipe: str) -> None:
        if self._exportable and not self._is_portable(recipe):
            self._exportable = False
            self._progress.note(f"{recipe} cannot be exported to C; --method portable gives a model that can")
        learner = self.learner(recipe)
        self._progress.status(f"{recipe}: validating")
        self.trials.append(cross_validate(recipe, learner, self._photos, self._folds))
        recalls = choose(self.trials[-1:], self._everyone).mean_recalls
        self._progress.row([recipe, *(f"{share:.3f}" for share in recalls), f"{self._milliseconds(recipe):.2f}"])

    def enter_suitable(self, *, portable: bool) -> None:
        for recipe in self._suitable():
            if portable and not self._is_portable(recipe):
                return
            signed = any(RECIPE_FEATURES[name].signed for name in recipe.split("+"))
            if not (signed and self._classifier in KERNELS):
                self.enter(recipe)
            if self.leader.mean_recalls.mean() >= _SOLVED and len(self._folds) >= _ENOUGH * len(self._photos.labels):
                return

    def parts(self, recipe: str) -> tuple[Part, ...]:
        return tuple(self._block(name).part for name in recipe.split("+"))

    def fit(self, trial: Trial) -> Scorer:
        """The trial's scorer from all the images."""
        self._progress.status(f"{trial.recipe}: training on all images")
        return self.learner(trial.recipe).fit(
            np.flatnonzero(self._everyone[:, None] & trial.views), trial.regularisation
        )

    def _suitable(self) -> Iterator[str]:
        """Texture first. Then colour, local defects and layout, each added to the best so far."""
        yield "lbp"
        if not self._photos.preprocessing.grey:
            yield "lbp+color"
        yield f"{self.leader.recipe}+spots"
        if len(self._photos.labels) <= 5:  # good parts and a few faults, whose texture may be only a distraction
            yield "spots"
        yield "hog"
        if self.trials[-1][0].mean_recalls[0] > self.leader.mean_recalls[0] - _FAR_BEHIND:  # so the images are aligned
            yield "hog+grid"
            yield "+".join(dict.fromkeys([*self.leader.recipe.split("+"), "lbp", "hog", "grid"]))
        roomy = np.median([min(image.shape[:2]) for image in self._photos.pixels]) >= _SMALLEST_ENCODED
        if self.leader.mean_recalls.mean() < _WORTH_A_VOCABULARY and roomy and len(self._folds) <= _MOST_ENCODED:
            if self._classifier in KERNELS:
                yield "pyramid"
            yield "fisher"
            yield "fisher+lbp" + ("+color" if "color" in self._best_without("fisher") else "")

    def _is_portable(self, recipe: str) -> bool:
        return all(self._features[name].portable for name in recipe.split("+"))

    def _best_without(self, recipe: str) -> str:
        return choose([trials for trials in self.trials if trials[0].recipe != recipe], self._everyone).recipe

    def _block(self, name: str) -> Block:
        if name not in self._blocks:
            root = self._classifier not in KERNELS
            self._blocks[name] = describe_photos(name, self._features[name], self._photos, self._progress, root=root)
        return self._blocks[name]

    def learner(self, recipe: str) -> Learner:
        if recipe not in self._last:
            start = next((old.products for name, old in self._last.items() if recipe.startswith(f"{name}+")), None)
            self._last.clear()
            names = recipe.split("+")
            weights = [self._block(name).value_weights for name in names]
            joined, classes = self._joined(names), self._photos.classes.repeat(self._photos.views)
            vectors = joined.reshape(len(classes), -1)
            self._last[recipe] = LEARNERS[self._classifier](vectors, weights, classes, self._photos.seed, start)
        return self._last[recipe]

    def _joined(self, names: list[str]) -> Array:
        """The blocks side by side. Each then lives there, so that no vectors are held twice."""
        blocks = self._blocks
        for name in blocks.keys() - names if len(names) > 1 else names:  # out of an earlier join, which can then go
            blocks[name] = blocks[name]._replace(vectors=np.ascontiguousarray(blocks[name].vectors))
        if len(names) == 1:
            return blocks[names[0]].vectors
        lengths = [blocks[name].vectors.shape[2] for name in names]
        joined = np.empty((len(self._folds), self._photos.views, sum(lengths)), np.float32)
        for name, place in zip(names, np.split(joined, np.cumsum(lengths[:-1]), axis=2), strict=True):
            place[:] = blocks[name].vectors
            blocks[name] = blocks[name]._replace(vectors=place)
        return joined

    def _milliseconds(self, recipe: str) -> float:
        """The time of the features. It is only shown: no choice depends on the clock."""
        times = []
        for pixels in self._photos.pixels[:5]:
            start = time.perf_counter()
            for part in self.parts(recipe):
                part.describe(pixels)
            times.append(time.perf_counter() - start)
        return 1000 * float(np.median(times))
