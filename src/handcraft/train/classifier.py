"""Training a classifier of whole images."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from handcraft.core.arguments import one_of, real_number, whole_number
from handcraft.core.errors import HandcraftError, HandcraftWarning
from handcraft.core.files import PathLike
from handcraft.core.progress import Progress, checked_progress
from handcraft.datasets.folds import assign_folds
from handcraft.datasets.labelled import read_labelled
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import class_name
from handcraft.datasets.seen import remembered
from handcraft.encode.base import Encoder
from handcraft.evaluation.confusion import confusion_matrix, recalls_of
from handcraft.features.base import Feature
from handcraft.image.depth import check_bits
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import KERNELS, decide
from handcraft.models.classifier import NO_THRESHOLD, Classifier, Validation
from handcraft.models.preprocessing import Preprocessing
from handcraft.train.classify.calibration import class_threshold
from handcraft.train.classify.familiar import fit_familiar_range
from handcraft.train.classify.learners import LEARNERS
from handcraft.train.classify.photos import Photos, read_photos
from handcraft.train.classify.recipes import RECIPE_FEATURES, own_feature, recipe_names
from handcraft.train.classify.selection import ModelSelection
from handcraft.train.classify.validation import Trial, unbiased_probabilities


def train_classifier(
    data: PathLike | Iterable[ImageLike] | tuple[Iterable[ImageLike], Iterable[object]],
    labels: Iterable[object] | None = None,
    *,
    method: str = "auto",
    feature: Feature | Encoder | None = None,
    classifier: str | None = None,
    groups: str | Iterable[object] | None = None,
    region: Sequence[int] | None = None,
    recall: Mapping[str, float] | Mapping[int, float] | None = None,
    bits: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Classifier:
    """Train a classifier, and cross-validate it. The result depends on `seed`, never on the threads or the clock.

    Args:
        data: a folder of class folders, a set with train and test parts (the latter is never used), a CSV file of
            images and labels, or a list of images that have `labels`.
        labels: one for each image in a list. Integers come back from `predict` as integers, and anything else as text.
        method: "auto" compares recipes, and "portable" only those that can be exported to C. Or name one: lbp, hog,
            color, spots, grid, words, textons, pyramid, vlad, fisher, or several joined by +.
        feature: any feature or encoder, in place of a method.
        classifier: ridge (the default), svm, logistic, forest, stumps, nearest, chi-squared or intersection.
        groups: a regular expression that finds an image's source in its file name, or a source for each image.
        region: (x, y, width, height) of the only part of each image that the model looks at.
        recall: for costly classes, the share that must be found, such as {"crack": 0.99}.
        bits: the depth of 16-bit files, by default judged from the whole set.
        seed: of the folds, the altered copies and the vocabularies.
        progress: is told what happens. Without it, what was left out or looks wrong is a `HandcraftWarning`.

    Example:
        ```python
        model = hc.train_classifier("boards/", recall={"crack": 0.99})
        model.validation.accuracy, model.predict("board.png")
        ```
    """
    seed, classifier = whole_number("seed", seed, 0), "ridge" if classifier is None else classifier
    one_of("classifier", classifier, LEARNERS)
    if feature is not None and method != "auto":
        raise HandcraftError("give a method or a feature, not both")
    own = {} if feature is None else {type(feature).__name__: own_feature(feature)}
    named = [] if method in ("auto", "portable") else recipe_names(method)
    if classifier in KERNELS and any(RECIPE_FEATURES[name].signed for name in named):
        raise HandcraftError(f"the {classifier} kernel is for histograms, but {method} has negative values")
    preprocessing, notes, report = Preprocessing(region), Notes(), checked_progress(progress)  # type: ignore[arg-type]
    report.status("Reading the images")
    dataset = read_labelled(data, labels, groups=groups, bits=check_bits(bits))
    wanted = _wanted_recalls(recall, dataset.labels)

    with threadpool_limits(1):  # BLAS rounds differently for each number of threads
        photos = read_photos(dataset, preprocessing, seed, notes)
        if named == ["color"] and photos.preprocessing.grey:
            notes.add("The images are grey, so color sees only their brightness", dataset.name)
        sources = np.array([sample.source for sample in dataset.samples])
        folds, source_count = assign_folds(sources, photos.classes, seed), len(np.unique(sources))
        split = " (its train split)" if dataset.split else ""
        report.note(f"{len(folds)} images of {len(photos.labels)} classes in {dataset.name}{split}")
        if source_count < len(folds):
            report.note(f"They come from {source_count} sources, and each stays on one side of every split")
        for note in (told := dataset.notes + notes.lines()):
            report.note(note)
            if progress is None:
                warnings.warn(note, HandcraftWarning, stacklevel=2)

        selection = ModelSelection(photos, folds, classifier, own, report)
        if own or named:
            selection.enter("+".join(own or named))
        else:
            selection.enter_suitable(portable=method == "portable")
        winner = selection.leader
        scorer = selection.fit(winner)
        familiar = fit_familiar_range(selection.learner(winner.recipe), selection.parts(winner.recipe), photos, folds)

    class_thresholds, costs = _set_class_thresholds(winner, wanted, photos)
    held_out = winner.probabilities if wanted else unbiased_probabilities(selection.trials, folds)
    decided = decide(held_out, class_thresholds)
    accuracy, relit = (decided == photos.classes[:, None]).mean(axis=0).tolist()
    recalls = recalls_of(confusion_matrix(photos.classes, decided[:, 0], len(photos.labels)))
    validation = Validation(accuracy, relit, tuple(recalls.tolist()), int(folds.max()) + 1, source_count)
    for line in ("", f"Chose {winner.recipe}. Validation: {validation}", *costs):
        report.note(line)
    return Classifier(
        labels=photos.labels,
        method=f"{winner.recipe}, {classifier}",
        preprocessing=photos.preprocessing,
        parts=selection.parts(winner.recipe),
        scorer=scorer,
        inverse_temperature=winner.inverse_temperature,
        class_thresholds=class_thresholds,
        validation=validation,
        trained_on=Path(dataset.name).resolve().name,
        counts=np.bincount(photos.classes),
        familiar=familiar,
        bits=dataset.bits,
        seed=seed,
        notes=(*map(_without_paths, told), *costs),
        **remembered(dataset.samples),
    )


def _without_paths(note: str) -> str:
    """A model is passed around, so a note that names files keeps only their number."""
    return re.sub(rf"(?s)(\(\d+\)): .*[/{re.escape(os.sep)}].*", r"\1", note, count=1)


def _wanted_recalls(recall: Any, labels: Sequence[str]) -> dict[str, float]:
    if not isinstance(recall, Mapping | None):
        raise HandcraftError(f'recall must give a share for each costly class, like {{"crack": 0.99}}, not {recall!r}')
    wanted = {class_name(name): real_number(f"recall of {name}", r, 0.01, 1) for name, r in (recall or {}).items()}
    for name in wanted:
        one_of("the class in recall", name, labels)
    return wanted


def _set_class_thresholds(winner: Trial, wanted: dict[str, float], photos: Photos) -> tuple[Array, list[str]]:
    """The class thresholds, each set under the worse of the two lights, and lines that say what they cost."""
    class_thresholds, costs = np.full(len(photos.labels), NO_THRESHOLD), []
    names = list(map(str, photos.labels))
    for index in map(names.index, wanted):
        own = winner.probabilities[photos.classes == index, :, index].min(axis=1)
        class_thresholds[index] = class_threshold(own, wanted[names[index]])
    before, after = winner.probabilities[:, 0].argmax(axis=1), decide(winner.probabilities[:, 0], class_thresholds)
    for label, recall in wanted.items():
        index = names.index(label)
        members = photos.classes == index
        costs.append(
            f"For a recall of {recall:g}, {label} is chosen from a score of {class_thresholds[index]:.3g}. "
            f"In validation its recall goes from {np.mean(before[members] == index):.3f} "
            f"to {np.mean(after[members] == index):.3f}. "
            f"The cost: false alarms on other images go from {np.mean(before[~members] == index):.1%} "
            f"to {np.mean(after[~members] == index):.1%}"
        )
        if (members.sum() + 1) * (1 - recall) < 1 - 1e-9:
            costs.append(f"{members.sum()} images of {label} are too few to confirm that recall, so it is an estimate")
    return class_thresholds, costs
