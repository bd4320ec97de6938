"""Telling single examples from a training set, and making a detector of them."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from handcraft.core.arguments import real_number, require
from handcraft.core.errors import HandcraftError
from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.labelled import read_unlabelled
from handcraft.datasets.records import class_name
from handcraft.datasets.seen import remembered
from handcraft.detect.shape.template import ShapeTemplate, checked_ranges
from handcraft.io.images import ImageLike, load_with_alpha, read_stored
from handcraft.io.listing import is_image
from handcraft.kernels.buffers import Array
from handcraft.models.shape_detector import MAX_CLASSES, ShapeDetector, describe_template
from handcraft.models.training_record import TrainingRecord
from handcraft.train.shape.template import make_template

_MOST_FILES, _MOST_NUMBERED = 50, 8  # more files than this in one folder are crops of one class
_OUTLINE_MARGIN = 4  # pixels: a drawn outline runs near the part's edge, on either side


class _Example(NamedTuple):
    label: str
    sample: Sample
    box: int


def is_one_image(data: object) -> bool:
    if isinstance(data, str | os.PathLike):
        return is_image(Path(data)) and not Path(data).is_dir()
    return isinstance(data, np.ndarray | Image.Image)


def read_example(image: ImageLike, label: str | Sequence[str] | None, box: Sequence[float] | None) -> Dataset:
    """One image as a set with one object: all of it, or its `box` (x, y, width, height)."""
    path = Path(image) if isinstance(image, str | os.PathLike) else None
    values, names = read_stored(image).values, [label] if isinstance(label, str) else list(label or ())
    require(values.size, "the example has no pixels")
    require(len(names) <= 1, f"one example is one class, but {len(names)} labels were given")
    name, (height, width) = class_name(names[0] if names else path.stem if path else "object"), values.shape[:2]
    box = (0, 0, width, height) if box is None else box
    require(np.iterable(box) and len(box) == 4, f"the object's box must be X,Y,W,H in pixels, not {box!r}")
    x, y, w, h = (real_number("each number of the object's box", value, 0) for value in box)
    require(x + w <= width and y + h <= height, f"the object's box reaches beyond the image of {width}×{height}")
    sample = replace(
        read_unlabelled([path or values]).samples[0],
        name=str(path or ""),
        image=path or values,
        boxes=np.array([[x, y, x + w, y + h]]),
        labels=(name,),
        ignored=np.zeros(1, bool),
    )
    return Dataset(str(path or "an array"), "example", (sample,), (name,))


def are_single_examples(dataset: Dataset, *, named: bool, backgrounds: bool) -> bool:
    """Whether each class has one example. `named` and `backgrounds` say whether the user gave a label, or those."""
    counts = Counter(example.label for example in _examples(dataset, named=named))
    if len(counts) > 1 and _files_are_classes(dataset, named=named):
        series = Counter(re.sub(r"\d+", "", label) for label in counts)
        if backgrounds or len(counts) > _MOST_FILES or max(series.values()) > _MOST_NUMBERED:
            return False
    return set(counts.values()) == {1}


def train_shapes(
    dataset: Dataset,
    *,
    named: bool,
    angles: tuple[float, float] | None,
    scales: tuple[float, float] | None,
    progress: Progress,
) -> ShapeDetector:
    ranges = checked_ranges((-180, 180) if angles is None else angles, (1, 1) if scales is None else scales)
    examples = sorted(_examples(dataset, named=named), key=lambda example: example.label)
    for label, count in Counter(example.label for example in examples).items():
        require(count == 1, f"{dataset.name}: shape takes one example of each class, but {label} has {count:,}")
    require(len(examples) <= MAX_CLASSES, f"{dataset.name}: it is past the limit of {MAX_CLASSES:,} classes")
    for note in dataset.notes:
        progress.note(note)
    if len(examples) > 1 and _files_are_classes(dataset, named=named):
        progress.note("Each file is taken as a class. If they are crops of one class, give backgrounds.")
    templates = []
    for example in examples:
        templates.append(_template(example, *ranges))
        progress.note(describe_template(templates[-1]))
    samples = list(dict.fromkeys(example.sample for example in examples))
    record = TrainingRecord(data=Path(dataset.name).resolve().name, images=len(samples), objects=len(examples))
    return ShapeDetector(tuple(templates), bits=dataset.bits, training=record, **remembered(samples))


def _files_are_classes(dataset: Dataset, *, named: bool) -> bool:
    return dataset.crops and len(dataset.labels) == 1 and not named


def _examples(dataset: Dataset, *, named: bool) -> list[_Example]:
    by_file = _files_are_classes(dataset, named=named)
    return [
        _Example(class_name(Path(sample.name).stem) if by_file else label, sample, index)
        for sample in dataset.samples
        for index, label in enumerate(sample.labels)
        if not sample.ignored[index]
    ]


def _template(example: _Example, angles: tuple[float, float], scales: tuple[float, float]) -> ShapeTemplate:
    label, sample, index = example
    pixels, mask = load_with_alpha(sample.image, sample.bits)
    if mask is None and sample.outlines and (outline := sample.outlines[index]) is not None:
        mask = _inside(outline, sample.size)
    try:
        return make_template(pixels, mask, box=sample.boxes[index].tolist(), label=label, angles=angles, scales=scales)
    except HandcraftError as error:
        where = f"{sample.name}: {label}" if len(sample.labels) > 1 else sample.name
        raise HandcraftError(f"{where}: {error}" if where else str(error)) from None


def _inside(outline: Array, size: tuple[int, int]) -> Array:
    mask, corners = Image.new("L", size), np.concatenate([outline, outline[:2]]).ravel().tolist()
    pen = ImageDraw.Draw(mask)
    pen.polygon(corners, 255)
    pen.line(corners, 255, 2 * _OUTLINE_MARGIN + 1, "curve")
    return np.asarray(mask) > 0
