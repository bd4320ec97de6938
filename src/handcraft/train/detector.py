"""From labelled images to a detector, with nothing to set."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.arguments import one_of, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.core.progress import Progress, checked_progress
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.notes import Notes
from handcraft.datasets.read import read_backgrounds, read_dataset
from handcraft.detect.template import describe_sizes
from handcraft.kernels.buffers import round_up
from handcraft.models.window_detector import WindowDetector
from handcraft.train.detect.cascade import HaarLearner, LbpLearner
from handcraft.train.detect.channels import ChannelLearner
from handcraft.train.detect.collage import paste_crops, tile_small
from handcraft.train.detect.hog import HogLearner
from handcraft.train.detect.learner import Setting, WindowLearner
from handcraft.train.detect.objects import objects_of
from handcraft.train.detect.run import Material, TrainingRun
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.symmetry import MIRROR, with_symmetries
from handcraft.train.detect.validation import split_by_source
from handcraft.train.detect.views import View, WindowRule, plan_views

LEARNERS: dict[str, type[WindowLearner]] = {
    "haar": HaarLearner,
    "lbp": LbpLearner,
    "hog": HogLearner,
    "channels": ChannelLearner,
}
MAX_WINDOW_AREA = 128 * 128
_SAMPLE_MEMORY = 900 << 20  # bytes, shared by all views
_FEWEST_BOXES = 2
_PLENTY = 1500  # objects; with more, those held out are not missed


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C during training. `detector` holds the stages or rounds that were finished."""

    def __init__(self, detector: WindowDetector) -> None:
        super().__init__()
        self.detector = detector


def train_detector(
    data: PathLike | Dataset,
    *,
    backgrounds: PathLike | Dataset | None = None,
    label: str | Sequence[str] | None = None,
    method: str = "auto",
    window: tuple[int, int] | None = None,
    object: Sequence[float] | None = None,
    rotations: bool = False,
    stages: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> WindowDetector:
    """Train a detector on an annotated set in any supported format, or on a folder of crops.

    `backgrounds` are images without the objects; crops need them. `label` keeps only those classes of an annotated
    set, or names the class of a folder of crops. `method` is "auto", "channels", "hog", "haar" or "lbp". `window` is
    the (width, height) that is slid over images, and `object` the object's (x, y, width, height) in each crop.
    `rotations` finds objects at any angle. `stages` limits a cascade's stages, or the rounds of mining.

    The result depends on `seed`, not on the number of threads. Its `.training` holds the validation figures.
    """
    one_of("method", method, ("auto", *LEARNERS))
    stages = None if stages is None else whole_number("stages", stages, 1, 100)
    seed, progress = whole_number("seed", seed, 0), checked_progress(progress)
    window = None if window is None else _checked_window(window)
    progress.status("Reading the images")
    if isinstance(data, Dataset) and (label is not None or object is not None):
        raise HandcraftError("label and object apply as the data is read: give them to read_dataset, or give a path")
    dataset = data if isinstance(data, Dataset) else read_dataset(data, labels=label, window=window, object_box=object)
    if dataset.crops and backgrounds is None:
        raise HandcraftError(
            f"{dataset.name}: these are crops, so give backgrounds too: a folder of images without the object"
        )
    negatives = None if backgrounds is None else _negatives(backgrounds, dataset)
    labels = _survey(dataset, negatives, progress)

    runs: list[TrainingRun] = []

    def attempt(kind: type[WindowLearner]) -> TrainingRun:
        colour = kind.takes_colour and _colour_is_safe(dataset, negatives, labels, progress)
        views, scenes = _plan(dataset, labels, kind.rule, window, bool(rotations), colour, progress)
        material = _material(dataset, negatives, colour, np.random.default_rng(seed))
        runs.append(
            run := TrainingRun(
                kind, views, material, Setting(scenes, _SAMPLE_MEMORY // len(views), stages, progress), seed
            )
        )
        run.train()
        progress.note(f"\n{_verdict(run, dataset)}")
        return run

    try:
        run = attempt(LEARNERS["channels" if method == "auto" else method])
        if method == "auto" and not rotations and _worth_a_second_try(run):
            progress.note("\nTrying HOG as well, which can do better on rigid objects with few examples.")
            other = attempt(HogLearner)
            run = other if other.average_precision > run.average_precision + 0.02 else run
            progress.note(f"Keeping {run.detector().method}.")
            runs[:] = [run]
        if run.material.held_out and not _has_plenty(run):
            run.absorb_held_out(run.material.mining if dataset.crops else run.material.validation)
    except KeyboardInterrupt:
        if not runs or not any(learner.scorer for learner in runs[0].learners):
            raise
        raise TrainingInterrupted(_finished(runs[0], dataset, negatives, seed)) from None
    return _finished(run, dataset, negatives, seed)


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


def _plan(
    dataset: Dataset,
    labels: Sequence[str],
    rule: WindowRule,
    window: tuple[int, int] | None,
    turning: bool,
    colour: bool,
    progress: Progress,
) -> tuple[list[View], Scenes]:
    if window:
        window = (
            max(rule.least, round_up(window[0], rule.multiple)),
            max(rule.least, round_up(window[1], rule.multiple)),
        )
    options: dict[str, Any] = {"crops": dataset.crops, "window": window, "turning": turning, "progress": progress}
    views = [
        view for label in labels for view in plan_views(label, objects_of(dataset.samples, label), rule, **options)
    ]
    scenes = Scenes(colour, min(view.scales[0] for view in views))
    views = with_symmetries(views, scenes)
    for view in views:
        progress.note(_describe(view))
    return views, scenes


def _has_plenty(run: TrainingRun) -> bool:
    return all(len(learner.view.objects.boxes) >= _PLENTY for learner in run.learners)


def _worth_a_second_try(run: TrainingRun) -> bool:
    """Trees on channels nearly always win. HOG gets a turn if they did poorly, and validation could tell."""
    telling = run.evaluation is not None and run.evaluation.overall.objects >= 15
    return telling and run.average_precision < 0.9 and len(run.learners) <= 2 and not _has_plenty(run)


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


def _describe(view: View) -> str:
    (width, height), sizes = view.frame.window, describe_sizes(view.frame, view.scales)
    mirrored = "mirrored" if (view.symmetries == MIRROR).all(axis=(1, 2)).any() else "not mirrored"
    turned = ", at any angle" if view.frame.turning else ", flipped and turned" if len(view.symmetries) > 2 else ""
    objects = f"{len(view.objects.boxes):,} objects scaled to a {width}×{height} window"
    return f"{view.label}: {objects}, {mirrored}{turned}; scans {sizes}"


def _material(dataset: Dataset, negatives: Dataset | None, colour: bool, random: np.random.Generator) -> Material:
    training, held_out = split_by_source(dataset.samples, 800 if dataset.crops else 150, random)
    plain, spare = split_by_source(negatives.samples, 150, random) if negatives else ([], [])
    plain, spare = tile_small(plain, colour, random), tile_small(spare, colour, random)
    if not dataset.crops:
        return Material(training, held_out, [*training, *plain], [*held_out, *spare] if held_out else [])
    pasted = paste_crops(held_out, spare or plain, colour, random) if held_out else []
    # Parts of the objects, and badly placed windows, are negatives that no background shows.
    parts = paste_crops(training, plain, colour, random, zoom=2.5)[: 1 + len(plain) // 5]
    return Material(training, held_out, [*plain, *parts], pasted, pasted=True)


def _verdict(run: TrainingRun, dataset: Dataset) -> str:
    if not (result := run.evaluation) or not result.classes:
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


def _finished(run: TrainingRun, dataset: Dataset, negatives: Dataset | None, seed: int) -> WindowDetector:
    detector = run.detector()
    samples: list[Sample] = [*dataset.samples, *(negatives.samples if negatives else ())]
    training = {
        "data": Path(dataset.name).resolve().name,
        "images": len(dataset.samples),
        "objects": sum(len(learner.view.objects.boxes) for learner in run.learners),
        "backgrounds": len(samples) - len(dataset.samples),
        "seed": seed,
        "validation": run.evaluation and run.evaluation.summary(),
        "verdict": _verdict(run, dataset),
        **detector.training,
    }
    side = (
        None if dataset.crops else float(np.median([math.sqrt(math.prod(sample.size)) for sample in dataset.samples]))
    )
    hashes = np.unique(np.array([int(sample.fingerprint, 16) for sample in samples if sample.fingerprint], np.uint64))
    return replace(detector, bits=dataset.bits, image_side=side, training=training, image_hashes=hashes)
