"""Scoring a classifier on labelled images, as they are and after each change of light or view."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from handcraft.data.label_table import Example
from handcraft.data.labelled import fingerprint, list_labelled, own_values
from handcraft.data.notes import Notes, first_few
from handcraft.errors import HandcraftError
from handcraft.evaluation.confusion import confusion_matrix, recalls_of
from handcraft.image.arrays import as_pixels
from handcraft.image.changes import CHANGES
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import decide
from handcraft.models.classifier import Classifier


@dataclass(frozen=True, eq=False)
class ClassifierEvaluation:
    labels: tuple[str, ...]
    confusion: Array  # a row for each true class, and a column for each predicted one
    robustness: dict[str, float]  # the accuracy after each change
    split: str = ""
    notes: tuple[str, ...] = ()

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
    truth, answers = [], []
    outcomes = parallel_map(lambda index: _answers(model, examples[index], index), range(len(examples)))
    for example, outcome in zip(examples, outcomes, strict=True):
        if isinstance(outcome, str):
            notes.add("Unusable images, left out", outcome)
            continue
        truth.append(model.labels.index(example.label))
        answers.append(outcome[0])
        if outcome[1]:
            notes.add("Images that the model was trained on, so the figures are too good", example.name)
    if not truth:
        raise notes.error(f"{listed.name}: no usable images")
    plain, *changed = np.transpose(answers)
    robustness = {name: float(np.mean(found == truth)) for name, found in zip(CHANGES, changed, strict=True)}
    confusion = confusion_matrix(np.array(truth), plain, len(model.labels))
    return ClassifierEvaluation(model.labels, confusion, robustness, listed.split, notes.lines())


def _answers(model: Classifier, example: Example, seed: int) -> tuple[Array, bool] | str:
    """The class of the image and of each changed copy, and whether it was trained on; or why it cannot be used."""
    values = own_values(example)
    if isinstance(values, str):
        return values
    try:
        framed, random = model.framing(as_pixels(values, model.bits)), np.random.default_rng(seed)
        views = [framed, *(change(framed, random) for change in CHANGES.values())]
        probabilities = np.array([model.framed_probabilities(view) for view in views])
    except HandcraftError as error:
        return f"{example.name}: {error}"
    return decide(probabilities, model.alarms), bool(fingerprint(values) in model.fingerprints)
