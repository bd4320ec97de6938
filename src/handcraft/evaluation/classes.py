"""Scoring a classifier on labelled images, as they are and after each change of light or view."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.label_table import Example
from handcraft.datasets.labelled import fingerprint, list_labelled, own_values
from handcraft.datasets.notes import Notes, first_few
from handcraft.evaluation.confusion import confusion_matrix, recalls_of
from handcraft.evaluation.reportable import Reportable
from handcraft.image.arrays import as_pixels
from handcraft.image.changes import CHANGES
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import decide
from handcraft.models.classifier import Classifier


class Mistake(NamedTuple):
    example: Example
    predicted: str
    score: float


class _Outcome(NamedTuple):
    answers: Array  # the class of the image, and of each changed copy
    score: float
    trained_on: bool
    seconds: float


@dataclass(frozen=True, eq=False)
class ClassifierEvaluation(Reportable):
    labels: tuple[str, ...]
    confusion: Array  # a row for each true class, and a column for each predicted one
    robustness: dict[str, float]  # the accuracy after each change
    split: str = ""
    notes: tuple[str, ...] = ()
    mistakes: tuple[Mistake, ...] = field(default=(), repr=False)  # the most confident first

    @property
    def accuracy(self) -> float:
        """The share of all images that is right."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def recalls(self) -> dict[str, float]:
        """For each class that has images."""
        rows = zip(self.labels, recalls_of(self.confusion).tolist(), self.confusion, strict=True)
        return {label: recall for label, recall, row in rows if row.any()}

    @property
    def mean_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return float(np.mean(list(self.recalls.values())))

    def summary(self) -> dict[str, Any]:
        """The figures as plain values, for JSON."""
        names = "accuracy", "mean_accuracy", "recalls", "labels", "robustness", "split", "notes"
        counts = {"images": int(self.confusion.sum()), "confusion": self.confusion.tolist()}
        return {name: getattr(self, name) for name in names} | counts


def evaluate_classifier(model: Classifier, data: Any, labels: Any) -> ClassifierEvaluation:
    notes = Notes()
    listed = list_labelled(data, labels, "test", notes)
    present = sorted({example.label for example in listed.examples})
    if not set(present) & set(model.labels):
        raise HandcraftError(
            f"{listed.name}: no class in common; the model has {first_few(list(model.labels))}, "
            f"and the data has {first_few(present)}"
        )
    for label in sorted(set(present) ^ set(model.labels)):
        notes.add(f"Classes that the {'model' if label in present else 'data'} lacks, not scored", label)
    examples = [example for example in listed.examples if example.label in model.labels]
    truth, usable, mistakes = [], [], []
    outcomes = parallel_map(lambda index: _answers(model, examples[index], index), range(len(examples)))
    for example, outcome in zip(examples, outcomes, strict=True):
        if isinstance(outcome, str):
            notes.add("Unusable images, left out", outcome)
            continue
        truth.append(model.labels.index(example.label))
        usable.append(outcome)
        if outcome.answers[0] != truth[-1]:
            mistakes.append(Mistake(example, model.labels[outcome.answers[0]], outcome.score))
        if outcome.trained_on:
            notes.add("Images that the model was trained on, so the figures are too good", example.name)
    if not truth:
        raise notes.error(f"{listed.name}: no usable images")
    plain, *changed = np.transpose([each.answers for each in usable])
    robustness = {name: float(np.mean(found == truth)) for name, found in zip(CHANGES, changed, strict=True)}
    confusion = confusion_matrix(np.array(truth), plain, len(model.labels))
    return ClassifierEvaluation(
        model.labels,
        confusion,
        robustness,
        listed.split,
        notes.lines(),
        tuple(sorted(mistakes, key=lambda mistake: -mistake.score)),
        model=model,
        data=listed.name,
        seconds=float(np.median([each.seconds for each in usable])),
    )


def _answers(model: Classifier, example: Example, seed: int) -> _Outcome | str:
    """What the model makes of an image, or why it cannot be used."""
    values = own_values(example)
    if isinstance(values, str):
        return values
    try:
        start = time.perf_counter()
        framed, random = model.preprocessing(as_pixels(values, model.bits)), np.random.default_rng(seed)
        plain = model.framed_probabilities(framed)
        seconds = time.perf_counter() - start
        changed = [model.framed_probabilities(change(framed, random)) for change in CHANGES.values()]
    except HandcraftError as error:
        return f"{example.name}: {error}"
    answers = decide(np.array([plain, *changed]), model.class_thresholds)
    return _Outcome(answers, float(plain[answers[0]]), bool(fingerprint(values) in model.fingerprints), seconds)
