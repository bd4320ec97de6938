"""Running a model over annotated images and scoring it."""

import statistics
import time
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from handcraft.core.errors import HandcraftError, HandcraftWarning
from handcraft.core.files import PathLike
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.notes import first_few
from handcraft.datasets.read import read_dataset
from handcraft.detect.detections import Detections
from handcraft.evaluation.boxes import DetectorEvaluation, checked_iou, score_detections
from handcraft.evaluation.loaded import loaded_model
from handcraft.io.images import load_image
from handcraft.kernels.threads import parallel_map

if TYPE_CHECKING:
    from handcraft.models.classifier import Classifier


class Detecting(Protocol):
    """What evaluation needs of a detector."""

    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def threshold(self) -> float: ...
    @property
    def bits(self) -> int | None: ...
    @property
    def fingerprints(self) -> Collection[str]: ...
    def detect(self, image: Any, *, threshold: float | None = None) -> Detections: ...


def evaluate(model: "Detecting | Classifier | PathLike", data: Any, labels: Any = None, *, iou: float = 0.5) -> Any:
    """Score a model, or the one that a name or path loads, on the test split of `data`.

    A detector gives a `DetectorEvaluation`: a detection is right if it overlaps a box of its class by at least `iou`.
    A classifier gives a `ClassifierEvaluation`, and takes `data` and `labels` as `train_classifier` does. Whatever was
    repaired, left out or makes the figures doubtful is given as a `HandcraftWarning`, and kept in `.notes`.
    """
    iou, model = checked_iou(iou), loaded_model(model)
    result: Any
    if hasattr(model, "classify"):
        from handcraft.evaluation.classes import evaluate_classifier

        result = evaluate_classifier(model, data, labels)
    elif labels is not None:
        raise HandcraftError("labels are for classifiers; a detector's data has its own")
    else:
        result = _evaluate_detector(model, data if isinstance(data, Dataset) else read_dataset(data, split="test"), iou)
    for note in result.notes:
        warnings.warn(note, HandcraftWarning, stacklevel=2)
    return result


def _evaluate_detector(model: Detecting, dataset: Dataset, iou: float) -> DetectorEvaluation:
    notes = list(dataset.notes)
    samples = _with_model_classes(model.labels, dataset, notes)
    if dataset.crops:
        notes.append(f"{dataset.name} has no annotations, so each image was taken as a crop that one object fills")
    if seen := [sample.name for sample in samples if sample.fingerprint in model.fingerprints]:
        notes.append(
            f"The model was trained on {len(seen)} of these {len(samples)} images, "
            f"so the figures are too good: {first_few(seen)}"
        )

    def detect(sample: Sample) -> Detections:
        pixels = load_image(sample.image, model.bits or sample.bits)
        start = time.perf_counter()
        found = model.detect(pixels, threshold=0)
        durations.append(time.perf_counter() - start)
        return found

    durations: list[float] = []
    found = parallel_map(detect, samples)
    result = score_detections(found, samples, iou=iou, threshold=model.threshold, labels=model.labels)
    seconds = statistics.median(durations)
    return replace(result, split=dataset.split, notes=tuple(notes), model=model, data=dataset.name, seconds=seconds)


def _with_model_classes(known: tuple[str, ...], dataset: Dataset, notes: list[str]) -> list[Sample]:
    """The samples, with their one class renamed to the model's one class if only the names differ."""
    if len(known) == len(dataset.labels) == 1 and known[0] != dataset.labels[0]:
        old, new = dataset.labels[0], known[0]
        notes.append(f"The data's class {old!r} was taken to be the model's class {new!r}")
        return [
            replace(sample, labels=tuple(new if label == old else label for label in sample.labels))
            for sample in dataset.samples
        ]
    if not set(known) & set(dataset.labels):
        raise HandcraftError(
            f"{dataset.name}: no class in common; the model has {', '.join(known)}, "
            f"and the data has {', '.join(dataset.labels) or 'none'}"
        )
    if unknown := [label for label in dataset.labels if label not in known]:
        notes.append(f"Classes that the model lacks, not scored: {', '.join(unknown)}")
    if absent := [label for label in known if label not in dataset.labels]:
        notes.append(f"Classes without boxes in the data, not scored: {', '.join(absent)}")
    return list(dataset.samples)
