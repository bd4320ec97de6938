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
from handcraft.core.progress import Progress, checked_progress
from handcraft.datasets.labelled import list_labelled
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import class_name
from handcraft.encode.base import Encoder
from handcraft.evaluation.confusion import confusion_matrix, recalls_of
from handcraft.features.base import Feature
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import KERNELS, decide
from handcraft.models.classifier import NO_THRESHOLD, Classifier, Validation
from handcraft.models.preprocessing import Preprocessing
from handcraft.train.classify.calibration import class_threshold
from handcraft.train.classify.folds import assign_folds, find_sources, with_groups
from handcraft.train.classify.learners import LEARNERS
from handcraft.train.classify.photos import Photos, read_photos
from handcraft.train.classify.recipes import INGREDIENTS, ingredients_of, own_ingredient
from handcraft.train.classify.selection import ModelSelection
from handcraft.train.classify.validation import Trial, unbiased_probabilities


def train_classifier(
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    method: str = "auto",
    feature: Feature | Encoder | None = None,
    classifier: str | None = None,
    groups: str | Iterable[Any] | None = None,
    region: Sequence[int] | None = None,
    recall: Mapping[str, float] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Classifier:
    """Train a classifier, and cross-validate it. The result depends on `seed`, never on the threads or the clock.

    Args:
        data: a folder of class folders, a set with train and test parts (the latter is never used), a CSV file of
            images and labels, or a list of images that have `labels`.
        method: "auto" compares recipes. Or name one: lbp, hog, color, spots, grid, words, textons, pyramid, vlad,
            fisher, or several joined by +.
        feature: any feature or encoder, in place of a method.
        classifier: ridge (the default), svm, logistic, forest, stumps, nearest, chi-squared or intersection.
        groups: a regular expression that finds an image's source in its file name, or a source for each image.
        region: (x, y, width, height) of the only part of each image that the model looks at.
        recall: for costly classes, the share that must be found, such as {"crack": 0.99}.
        progress: is told what happens. Without it, what was left out or looks wrong is a `HandcraftWarning`.
    """
    seed, classifier = whole_number("seed", seed, 0), "ridge" if classifier is None else classifier
    one_of("classifier", classifier, LEARNERS)
    if feature is not None and method != "auto":
        raise HandcraftError("give a method or a feature, not both")
    own = {} if feature is None else {type(feature).__name__: own_ingredient(feature)}
    named = [] if method == "auto" else ingredients_of(method)
    if classifier in KERNELS and any(INGREDIENTS[name].signed for name in named):
        raise HandcraftError(f"the {classifier} kernel is for histograms, but {method} has negative values")
    preprocessing, notes, report = Preprocessing(region), Notes(), checked_progress(progress)  # type: ignore[arg-type]
    listed = list_labelled(data, labels, "train", notes)
    listed = listed._replace(examples=with_groups(listed.examples, groups, notes))
    wanted = _wanted_recalls(recall, sorted({example.label for example in listed.examples}))

    with threadpool_limits(1):  # BLAS rounds differently for each number of threads
        report.status(f"Reading {len(listed.examples)} images")
        photos = read_photos(listed, preprocessing, seed, notes)
        wanted = _wanted_recalls(wanted, photos.labels)
        if named == ["color"] and photos.preprocessing.grey:
            notes.add("The images are grey, so color sees only their brightness", listed.name)
        sources = find_sources(photos, notes)
        folds, source_count = assign_folds(sources, photos.classes, seed), len(np.unique(sources))
        split = " (its train split)" if listed.split else ""
        report.note(f"{len(folds)} images of {len(photos.labels)} classes in {listed.name}{split}")
        if source_count < len(folds):
            report.note(f"They come from {source_count} sources, and each stays on one side of every split")
        for note in notes.lines():
            report.note(note)
            if progress is None:
                warnings.warn(note, HandcraftWarning, stacklevel=2)

        contest = ModelSelection(photos, folds, classifier, own, report)
        if own or named:
            contest.enter("+".join(own or named))
        else:
            contest.enter_suitable()
        winner = contest.leader
        scorer = contest.fit(winner)

    class_thresholds, costs = _set_class_thresholds(winner, wanted, photos)
    held_out = winner.probabilities if wanted else unbiased_probabilities(contest.trials, folds)
    recalls, relit = (_recalls(decided, photos) for decided in decide(held_out, class_thresholds).T)
    validation = Validation(
        float(recalls.mean()), float(relit.mean()), tuple(recalls.tolist()), int(folds.max()) + 1, source_count
    )
    for line in ("", f"Chose {winner.recipe}. Validation: {validation}", *costs):
        report.note(line)
    return Classifier(
        labels=photos.labels,
        method=f"{winner.recipe}, {classifier}",
        preprocessing=photos.preprocessing,
        parts=contest.parts(winner.recipe),
        scorer=scorer,
        inverse_temperature=winner.inverse_temperature,
        class_thresholds=class_thresholds,
        validation=validation,
        trained_on=Path(listed.name).resolve().name,
        counts=np.bincount(photos.classes),
        fingerprints=photos.fingerprints,
        bits=photos.bits,
        seed=seed,
        notes=(*map(_without_paths, notes.lines()), *costs),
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


def _recalls(decided: Array, photos: Photos) -> Array:
    return recalls_of(confusion_matrix(photos.classes, decided, len(photos.labels)))


def _set_class_thresholds(winner: Trial, wanted: dict[str, float], photos: Photos) -> tuple[Array, list[str]]:
    """The class thresholds, each set under the worse of the two lights, and lines that say what they cost."""
    class_thresholds, costs = np.full(len(photos.labels), NO_THRESHOLD), []
    for index in map(photos.labels.index, wanted):
        own = winner.probabilities[photos.classes == index, :, index].min(axis=1)
        class_thresholds[index] = class_threshold(own, wanted[photos.labels[index]])
    before, after = winner.probabilities[:, 0].argmax(axis=1), decide(winner.probabilities[:, 0], class_thresholds)
    for label, recall in wanted.items():
        index = photos.labels.index(label)
        members = photos.classes == index
        costs.append(
            f"For a recall of {recall:g}, {label} is chosen from a score of {class_thresholds[index]:.3g}. In validation its "
            f"recall goes from {np.mean(before[members] == index):.3f} to {np.mean(after[members] == index):.3f}. "
            f"The cost: false alarms on other images go from {np.mean(before[~members] == index):.1%} "
            f"to {np.mean(after[~members] == index):.1%}"
        )
        if (members.sum() + 1) * (1 - recall) < 1 - 1e-9:
            costs.append(f"{members.sum()} images of {label} are too few to confirm that recall, so it is an estimate")
    return class_thresholds, costs
