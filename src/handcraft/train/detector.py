"""From labelled images to a detector, with nothing to set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_limits

from handcraft.core.arguments import one_of, require, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.core.progress import Progress, checked_progress
from handcraft.datasets.dataset import Dataset
from handcraft.datasets.notes import Notes
from handcraft.datasets.read import read_backgrounds, read_dataset
from handcraft.datasets.seen import remembered
from handcraft.evaluation.boxes import DetectorEvaluation
from handcraft.io.images import ImageLike
from handcraft.models.detector import Detector
from handcraft.train.crops.training import train_turning
from handcraft.train.detect.enough import check_backgrounds
from handcraft.train.detect.job import Job, Trained, TrainingInterrupted
from handcraft.train.detect.objects import objects_of
from handcraft.train.detect.windows import LEARNERS, train_windows
from handcraft.train.shape.examples import are_single_examples, is_one_image, read_example, train_shapes
from handcraft.train.two_stage.study import study_scenes
from handcraft.train.two_stage.training import train_on_scenes
from handcraft.train.two_stage.unfinished import without_unfinished

MAX_WINDOW_AREA = 128 * 128
_FEWEST_BOXES = 2


def train_detector(
    data: ImageLike | Dataset,
    *,
    backgrounds: PathLike | Dataset | None = None,
    label: str | Sequence[str] | None = None,
    method: str = "auto",
    window: tuple[int, int] | None = None,
    object: Sequence[float] | None = None,
    rotations: bool = False,
    angles: tuple[float, float] | None = None,
    scales: tuple[float, float] | None = None,
    stages: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Detector:
    """Train a detector on an annotated set in any supported format, on a folder of crops, or on one example.

    The result depends on `seed`, not on the number of threads. Its `.training` holds the validation figures.

    Args:
        data: the set, the folder, or one image of a rigid part.
        backgrounds: images without the objects. Crops need them.
        label: keeps only those classes of an annotated set, or names the class of crops or of an example.
        method: "auto", "channels", "hog", "haar", "lbp", or "shape", which matches the outline of one example.
        window: the (width, height) that is slid over images.
        object: the object's (x, y, width, height) in each crop, or in the example.
        rotations: find objects at any angle, even if the labelled ones do not turn.
        angles: for one example, the least and the greatest angle to seek, in degrees. By default all.
        scales: for one example, the least and the greatest size to seek, relative to its own.
        stages: the most stages of a cascade, or rounds of mining.
        seed: of all random choices.
        progress: is told what was found and chosen.

    Example:
        >>> detector = hc.train_detector("scenes/")
        >>> detector.detect("new-scenes/scene-000.jpg").boxes  # (n, 4)
    """
    one_of("method", method, ("auto", *LEARNERS, "shape"))
    stages = None if stages is None else whole_number("stages", stages, 1, 100)
    seed, progress = whole_number("seed", seed, 0), checked_progress(progress)
    window = None if window is None else _checked_window(window)
    progress.status("Reading the images")
    if isinstance(data, Dataset) and (label is not None or object is not None):
        raise HandcraftError("label and object apply as the data is read: give them to read_dataset, or give a path")
    if isinstance(data, Dataset):
        dataset = data
    elif is_one_image(data):
        dataset = read_example(data, label, object)
    else:
        dataset = read_dataset(cast(PathLike, data), labels=label, window=window, object_box=object)
    named, has_backgrounds = label is not None, backgrounds is not None
    if method == "shape" or (
        method == "auto" and are_single_examples(dataset, named=named, backgrounds=has_backgrounds)
    ):
        if window or stages or has_backgrounds:
            progress.note("Single examples are matched by shape, which takes no backgrounds, window or stages.")
        return train_shapes(dataset, named=named, angles=angles, scales=scales, progress=progress)
    require(angles is None and scales is None, "angles and scales are for the method shape: one example of each class")
    if dataset.crops and backgrounds is None:
        raise HandcraftError(
            f"{dataset.name}: these are crops, so give backgrounds too: a folder of images without the object. "
            "If each file is a class of its own, use the method shape"
        )
    negatives = None if backgrounds is None else _negatives(backgrounds, dataset)
    labels = _survey(dataset, negatives, progress)

    colour = method in ("auto", "channels") and _colour_is_safe(dataset, negatives, labels, progress)
    job = Job(dataset, negatives, labels, colour, window, bool(rotations), stages, seed, progress)
    try:
        trained = _train(job, "channels" if method == "auto" else method)
    except TrainingInterrupted as interruption:
        raise TrainingInterrupted(_finished(job, Trained(interruption.detector, None))) from None
    progress.note(f"\n{_verdict(trained.evaluation, dataset)}")
    return _finished(job, trained)


def _train(job: Job, method: str) -> Trained:
    if job.dataset.crops:
        check_backgrounds(job)
    with threadpool_limits(1):  # a sum's rounding would depend on the number of threads
        if job.dataset.crops:
            return train_turning(job) if method == "channels" and job.rotations else train_windows(job, method)
        job, study = without_unfinished(job, study_scenes(job))
        return train_on_scenes(job, study) if method == "channels" else train_windows(job, method)


def _negatives(backgrounds: PathLike | Dataset, dataset: Dataset) -> Dataset:
    """The backgrounds less the set's own images, whose objects would be mined as negatives, held out or not."""
    given = backgrounds if isinstance(backgrounds, Dataset) else read_backgrounds(backgrounds)
    own = {sample.fingerprint for sample in dataset.samples} - {""}
    kept = tuple(sample for sample in given.samples if sample.fingerprint not in own)
    if dataset.crops and not kept:
        raise HandcraftError(f"{given.name}: these are the crops themselves; give images without the object")
    notes = Notes()
    for sample in given.samples:
        if sample.fingerprint in own:
            notes.add("Backgrounds that are also among the labelled images, left out", sample.name)
    return replace(given, samples=kept, notes=given.notes + notes.lines())


def _checked_window(window: Any) -> tuple[int, int]:
    width, height = whole_pair("window", window, 8)
    if max(width, height) > 256 or width * height > MAX_WINDOW_AREA:
        raise HandcraftError(
            f"a {width}×{height} window is past the limit of 256 pixels to a side and {MAX_WINDOW_AREA:,} in all. "
            "Larger objects are found all the same, on smaller copies of the image"
        )
    return width, height


def _survey(dataset: Dataset, negatives: Dataset | None, progress: Progress) -> list[str]:
    """Tell what was found, and give the classes that have enough boxes."""
    counts = {label: len(objects_of(dataset.samples, label).boxes) for label in dataset.labels}
    listed = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    split = f", {dataset.split} split" if dataset.split else ""
    progress.note(f"{dataset.name}: {len(dataset.samples):,} images ({dataset.format}{split}) with {listed}")
    if negatives and negatives.samples:
        progress.note(f"{negatives.name}: {len(negatives.samples):,} backgrounds")
    elif not dataset.crops:
        progress.note("No backgrounds were given, so negatives come from outside the labelled boxes.")
    for note in dataset.notes + (negatives.notes if negatives else ()):
        progress.note(note)
    labels = [label for label, count in counts.items() if count >= _FEWEST_BOXES]
    if not labels:
        raise HandcraftError(f"{dataset.name}: no class has {_FEWEST_BOXES} boxes or more ({listed or 'no boxes'})")
    for label in sorted(counts.keys() - labels):
        progress.note(f"{label}: left out, because it has fewer than {_FEWEST_BOXES} boxes")
    return labels


def _colour_is_safe(dataset: Dataset, negatives: Dataset | None, labels: Sequence[str], progress: Progress) -> bool:
    groups = [objects_of(dataset.samples, label).samples for label in labels] + [
        each.samples for each in (dataset, negatives) if each and each.samples
    ]
    shares = [np.mean([sample.colour for sample in group]) for group in groups]
    if min(shares) < 0.8 and max(shares) > 0.2:
        progress.note(
            "Some images are in colour and others grey. Training in grey, so as not to learn that difference."
        )
    return bool(min(shares) >= 0.8)


def _verdict(result: DetectorEvaluation | None, dataset: Dataset) -> str:
    if not result or not result.classes:
        return "There are too few separate images to hold any out, so there is no estimate of how good the detector is."
    where = "objects in held-out images"
    if dataset.crops:
        where = "held-out crops pasted on backgrounds (real scenes are harder)"
    lines = [
        f"Validation on {result.overall.objects:,} {where}: average precision {result.average_precision:.3f}, "
        f"precision {result.precision:.3f}, recall {result.recall:.3f}"
    ]
    if len(result.classes) > 1:
        lines += [f"  {label}: {value:.3f}" for label, value in result.average_precisions.items()]
    if result.overall.objects < 30:
        lines.append("So few objects give only a rough estimate.")
    return "\n".join(lines)


def _finished(job: Job, trained: Trained) -> Detector:
    dataset, backgrounds = job.dataset, job.backgrounds.samples if job.backgrounds else ()
    training = replace(
        trained.detector.training,
        data=Path(dataset.name).resolve().name,
        images=len(dataset.samples),
        objects=sum(len(objects_of(dataset.samples, label).boxes) for label in job.labels),
        backgrounds=len(backgrounds),
        seed=job.seed,
        validation=trained.evaluation.summary() if trained.evaluation else None,
        verdict=_verdict(trained.evaluation, dataset),
    )
    return replace(
        trained.detector, bits=dataset.bits, training=training, **remembered([*dataset.samples, *backgrounds])
    )
