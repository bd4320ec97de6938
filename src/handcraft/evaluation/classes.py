"""Scoring a classifier on labelled images, as they are and after each change of light or view."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import one_of, real_number
from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Label, Sample
from handcraft.datasets.labelled import read_labelled
from handcraft.datasets.notes import Notes, first_few
from handcraft.datasets.seen import seen_in_training
from handcraft.evaluation.confusion import confusion_matrix
from handcraft.evaluation.reportable import Figures, Reportable, scored_twice
from handcraft.evaluation.request import Request
from handcraft.image.changes import CHANGES
from handcraft.io.images import load_image, read_stored
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.models.classifier import UNSURE, Classifier

_WIDEST_MATRIX = 20  # classes


class Mistake(NamedTuple):
    example: Sample
    predicted: Label
    score: float


class _Outcome(NamedTuple):
    sample: Sample
    truth: int
    answers: list[int]  # the class of the image, and of each changed copy; past the last class if unsure
    score: float
    seconds: float


@dataclass(frozen=True, eq=False)
class ClassifierEvaluation(Reportable):
    """How well a classifier did. An image that it is unsure of counts as wrong."""

    labels: tuple[Label, ...]
    confusion: Array  # a row for each true class, and a column for each predicted one
    unsure: Array  # for each true class, the images that are in no column
    robustness: dict[str, float]  # the accuracy after each change
    mistakes: tuple[Mistake, ...] = field(default=(), repr=False)  # the most confident first

    @property
    def counts(self) -> Array:
        """The images of each class."""
        return self.confusion.sum(axis=1) + self.unsure

    @property
    def images(self) -> int:
        return int(self.counts.sum())

    @property
    def accuracy(self) -> float:
        """The share of all images that is right."""
        return float(self.confusion.trace() / self.images)

    @property
    def recalls(self) -> dict[Label, float]:
        """For each class that has images."""
        rows = zip(self.labels, self.confusion.diagonal().tolist(), self.counts.tolist(), strict=True)
        return {label: right / count for label, right, count in rows if count}

    @property
    def mean_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return float(np.mean(list(self.recalls.values())))

    def figures(self) -> dict[str, Any]:
        names = "accuracy", "mean_accuracy", "recalls", "labels", "robustness", "images"
        counts = {"confusion": self.confusion.tolist(), "unsure": self.unsure.tolist()}
        return {name: getattr(self, name) for name in names} | counts

    def headline(self) -> str:
        return f"Accuracy {self.accuracy:.3f} on {self.images} images"

    def details(self) -> Iterator[str | Figures]:
        yield f"The mean of the classes' recalls is {self.mean_accuracy:.3f}"
        answers, matrix = list(map(str, self.labels)), self.confusion
        headings = [str(number + 1) for number in range(len(answers))]
        if self.unsure.any():
            answers, headings, matrix = [*answers, UNSURE], [*headings, UNSURE], np.column_stack([matrix, self.unsure])
        narrow, recalls, rows = len(self.labels) <= _WIDEST_MATRIX, self.recalls, []
        for index, (label, row) in enumerate(zip(self.labels, matrix, strict=True)):
            mistakes = [f"{answers[other]} ({row[other]})" for other in row.nonzero()[0] if other != index]
            cells = [str(count or ".") for count in row] if narrow else [", ".join(mistakes)]
            rows.append(
                [f"{index + 1} {label}", str(row.sum()), *([f"{recalls[label]:.3f}", *cells] if row.any() else [])]
            )
        yield Figures(["Class", "Images", "Recall", *(headings if narrow else ["Taken for"])], rows)
        yield "Confusion: each row is a true class, and counts what its images were taken for."
        yield Figures(["Change", "Accuracy"], [(change, f"{share:.3f}") for change, share in self.robustness.items()])


def evaluate_classifier(model: Classifier, request: Request) -> Reportable:
    request.refuse(model.noun, "min_size", "max_size")
    threshold, notes = real_number("threshold", request.threshold or 0, 0, 1), Notes()
    for label in request.label:
        one_of("label", label, model.names)
    dataset = read_labelled(request.data, request.labels, split="test", bits=request.bits)
    known, present = set(request.label or model.names), set(dataset.labels)
    if not known & present:
        raise HandcraftError(
            f"{dataset.name}: no class in common; the model has {first_few(sorted(known))}, "
            f"and the data has {first_few(list(dataset.labels))}"
        )
    for label in sorted((present - set(model.names)) | (known - present)):
        notes.add(f"Classes that the {'model' if label in present else 'data'} lacks, not scored", label)
    scored = [sample for sample in dataset.samples if str(sample.label) in known]
    outcomes = []
    for outcome in parallel_map(partial(_answers, model, threshold), list(enumerate(scored))):
        if isinstance(outcome, str):
            notes.add("Unusable images, left out", outcome)
        else:
            outcomes.append(outcome)
    if not outcomes:
        raise notes.error(f"{dataset.name}: no usable images")
    samples = [outcome.sample for outcome in outcomes]
    seen = seen_in_training(samples, model.image_hashes, model.image_signatures)
    if len(model.fingerprints):
        seen |= np.isin(np.array(parallel_map(_format_1_fingerprint, samples)), model.fingerprints)
    return scored_twice(
        lambda chosen: _score(model.labels, [outcomes[index] for index in chosen]),
        samples,
        seen,
        model=model,
        dataset=dataset,
        notes=notes.lines(),
        seconds=[outcome.seconds for outcome in outcomes],
    )


def _score(labels: tuple[Label, ...], outcomes: Sequence[_Outcome]) -> ClassifierEvaluation:
    truth, (plain, *changed) = (
        np.array([each.truth for each in outcomes]),
        np.transpose([each.answers for each in outcomes]),
    )
    matrix = confusion_matrix(truth, plain, len(labels) + 1)
    robustness = {name: float(np.mean(found == truth)) for name, found in zip(CHANGES, changed, strict=True)}
    wrong = sorted((each for each in outcomes if each.answers[0] != each.truth), key=lambda each: -each.score)
    mistakes = tuple(Mistake(each.sample, (*labels, UNSURE)[each.answers[0]], each.score) for each in wrong)
    return ClassifierEvaluation(labels, matrix[:-1, :-1], matrix[:-1, -1], robustness, mistakes)


def _answers(model: Classifier, threshold: float, job: tuple[int, Sample]) -> _Outcome | str:
    """What the model makes of an image, or why it cannot be used."""
    random, sample = np.random.default_rng(job[0]), job[1]
    try:
        pixels, start = load_image(sample.image, model.bits), time.perf_counter()
        plain, score = model.decide(framed := model.preprocessing(pixels), threshold)
        seconds = time.perf_counter() - start
        changed = [model.decide(change(framed, random), threshold)[0] for change in CHANGES.values()]
    except HandcraftError as error:
        return f"{sample.name}: {error}"
    return _Outcome(sample, model.names.index(str(sample.label)), [plain, *changed], score, seconds)


def _format_1_fingerprint(sample: Sample) -> np.uint64:
    values = read_stored(sample.image).values
    values = values if values.dtype == np.uint16 else load_image(values)
    return np.frombuffer(hashlib.sha256(np.ascontiguousarray(values).data).digest(), "<u8")[0]
