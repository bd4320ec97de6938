"""Reading images that each have one label: in class folders, in a table, or in memory."""

import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.datasets.classes import read_classes
from handcraft.datasets.copies.sources import named_groups
from handcraft.datasets.dataset import Dataset, Label
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import class_name
from handcraft.datasets.samples import Listed, surveyed_samples
from handcraft.datasets.splits import choose_split
from handcraft.datasets.survey import survey_images
from handcraft.image.depth import Bits
from handcraft.io.images import is_batch, read_stored
from handcraft.io.listing import list_images


def read_labelled(
    data: Any, labels: Iterable[Any] | None = None, *, split: str = "train", groups: Any = None, bits: Bits = None
) -> Dataset:
    """The images to "train" or to "test" on. `data` is a path, images that have `labels`, or a pair of both.

    `groups` is a regular expression that finds an image's source in its file name, or a value for each image.
    """
    notes = Notes()
    if not isinstance(data, str | os.PathLike):
        if labels is None and isinstance(data, tuple) and len(data) == 2:
            data, labels = data
        return _checked("memory", _given(data, labels), groups, bits, notes)
    if labels is not None:
        raise HandcraftError(f"labels are for a list of images; {data} has its own")
    listed, name = _stored(Path(data), split, notes)
    return _checked(str(data), listed, groups, bits, notes, name)


def read_unlabelled(images: Any, *, groups: Any = None, bits: Bits = None) -> Dataset:
    """The images in a folder, or in a list of paths and arrays."""
    if isinstance(images, str | os.PathLike):
        return _checked(str(images), _listed(list_images(Path(images))), groups, bits, Notes())
    if not is_batch(images):
        raise HandcraftError("the data must be a folder or a list of images")
    return _checked("memory", _listed(images), groups, bits, Notes())


def _checked(name: str, listed: Sequence[Listed], groups: Any, bits: Bits, notes: Notes, split: str = "") -> Dataset:
    if groups is not None and listed:
        names = named_groups([each.name for each in listed], groups, notes)
        listed = [each._replace(group=group) for each, group in zip(listed, names, strict=True)]
    usable, surveys = [], []
    for each, survey in zip(listed, survey_images([each.image for each in listed]), strict=True):
        if not isinstance(survey, str):
            usable.append(each)
            surveys.append(survey)
        elif isinstance(each.image, Path):
            notes.add("Unreadable images, left out", survey)
        else:
            raise HandcraftError(f"{each.name}: {survey}")
    if not usable:
        raise notes.error(f"{name}: no readable images")
    samples = tuple(surveyed_samples(usable, surveys, notes, bits))
    labels = tuple(map(str, sorted({sample.label for sample in samples} - {""})))
    return Dataset(name, "images", samples, labels, split=split, notes=notes.lines())


def _stored(path: Path, split: str, notes: Notes) -> tuple[list[Listed], str]:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise MissingFileError(f"{path}: no such file or folder")
    records, name = choose_split(path, read_classes(path, notes), split, notes)
    return [Listed(str(each.image), Path(str(each.image)), each.label, each.group, each.mask) for each in records], name


def _given(images: Any, labels: Any) -> list[Listed]:
    if not is_batch(images) or not isinstance(labels, Iterable) or isinstance(labels, str):
        raise HandcraftError("the data must be a folder, a CSV file, or a list of images with a list of labels")
    images, names = list(images), _labels(list(labels))
    if len(images) != len(names) or not names:
        raise HandcraftError(f"there are {len(images)} images and {len(names)} labels; each image needs one")
    if "" in names:
        raise HandcraftError(f"image {names.index('')} has no label")
    return [each._replace(label=label) for each, label in zip(_listed(images), names, strict=True)]


def _labels(given: list[Any]) -> list[Label]:
    """Truth values and whole numbers stay what they are, if all are. Anything else is text."""
    if all(isinstance(label, bool | np.bool_) for label in given):
        return list(map(bool, given))
    if all(isinstance(label, Real) and label % 1 == 0 for label in given):
        return list(map(int, given))
    return ["" if label != label else class_name(label) for label in given]  # a table's empty cell is NaN


def _listed(images: Iterable[Any]) -> list[Listed]:
    return [
        Listed(str(image), Path(image)) if isinstance(image, str | os.PathLike) else _in_memory(f"image {index}", image)
        for index, image in enumerate(images)
    ]


def _in_memory(name: str, image: Any) -> Listed:
    """Its own values are kept, since the whole set tells their scale."""
    try:
        return Listed(name, read_stored(image).values)
    except HandcraftError as error:
        raise HandcraftError(f"{name}: {error}") from None
