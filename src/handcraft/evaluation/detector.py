"""Running a detector over annotated images and scoring it."""

import time
from dataclasses import replace

from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.read import read_dataset
from handcraft.datasets.seen import seen_in_training
from handcraft.detect.detections import Detections
from handcraft.evaluation.boxes import score_detections
from handcraft.evaluation.reportable import Reportable, scored_twice
from handcraft.evaluation.request import Request
from handcraft.io.images import load_image
from handcraft.kernels.threads import parallel_map
from handcraft.models.detector import Detector


def evaluate_detector(model: Detector, request: Request) -> Reportable:
    if request.labels is not None:
        raise HandcraftError("labels are for classifiers; a detector's data has its own")
    threshold = model.check_options(request.threshold, request.min_size, request.max_size).threshold
    dataset, notes = request.data, list[str]()
    if not isinstance(dataset, Dataset):
        dataset = read_dataset(dataset, split="test", labels=request.label, bits=request.bits)
    elif request.label:
        dataset = replace(dataset, labels=tuple(label for label in dataset.labels if label in request.label))
    known = tuple(label for label in model.labels if label in request.label) or model.labels
    samples = _with_model_classes(known, dataset, notes)
    if dataset.crops:
        notes.append(f"{dataset.name} has no annotations, so each image was taken as a crop that one object fills")

    def detect(sample: Sample) -> tuple[Detections, float]:
        pixels = load_image(sample.image, model.bits)
        start = time.perf_counter()
        found = model.detect(pixels, threshold=0, min_size=request.min_size, max_size=request.max_size)
        return found, time.perf_counter() - start

    def score(chosen: list[int]) -> Reportable:
        pairs = [found[index] for index in chosen], [samples[index] for index in chosen]
        result = score_detections(*pairs, iou=request.iou, threshold=threshold, labels=known)
        return replace(result, min_size=request.min_size, max_size=request.max_size)

    found, seconds = zip(*parallel_map(detect, samples), strict=True)
    seen = seen_in_training(samples, model.image_hashes, model.image_signatures)
    return scored_twice(score, samples, seen, model=model, dataset=dataset, notes=notes, seconds=seconds)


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
