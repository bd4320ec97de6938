"""Reading images of parts that are good or flawed: a plain folder, MVTec AD's layout, class folders, masks or boxes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import is_path
from handcraft.datasets.classes import read_classes
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.formats.masks import pair_masks
from handcraft.datasets.labelled import read_labelled, read_unlabelled
from handcraft.datasets.notes import Notes, first_few
from handcraft.datasets.read import read_dataset
from handcraft.datasets.splits import split_below
from handcraft.image.depth import Bits
from handcraft.io.images import read_stored
from handcraft.io.listing import is_image, list_images
from handcraft.kernels.buffers import Array

_ENDING = r"([-_ ]?(images?|parts?|samples?))?"
_GOOD = re.compile(
    rf"(good|ok(ay)?|normal|nominal|pass(ed)?|(no[nt]?)[-_ ]?defect(s|ive)?|(defect[-_ ]?)?free|0|false){_ENDING}",
    re.IGNORECASE,
)
_FLAWED = re.compile(
    rf"(bad|ng|nok|fail|failed|flawed|defect(s|ive)?|anomal(y|ies|ous)|abnormal){_ENDING}", re.IGNORECASE
)


def read_inspected(
    data: Any, labels: Iterable[Any] | None = None, *, split: str = "train", groups: Any = None, bits: Bits = None
) -> Dataset:
    """Images that are good unless they have boxes, or a class other than `good`, `ok`, `normal`, 0 and the like."""
    if not is_path(data):
        if labels is not None or (isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], list | tuple)):
            return read_labelled(data, labels, split=split, groups=groups, bits=bits)
        single = isinstance(data, Image.Image) or (isinstance(data, np.ndarray) and _is_one_image(data))
        return read_unlabelled([data] if single else data, groups=groups, bits=bits)
    if labels is not None:
        raise HandcraftError(f"labels are for a list of images; {data} has its own")
    if not (path := Path(data)).exists():
        raise MissingFileError(f"{data}: no such file or folder")
    if is_image(path) and not path.is_dir():
        return replace(read_unlabelled([path], groups=groups, bits=bits), name=str(data))
    classes: set[str] = set()
    with suppress(HandcraftError):
        classes = {record.label for record in read_classes(path, Notes())}
    if any(map(_GOOD.fullmatch, classes)):
        named = None
        with suppress(HandcraftError):  # the split may have no class folders
            named = read_labelled(path, split=split, groups=groups, bits=bits)
        if named and (named.split == split or not _has_split(path, split)):
            return _with_boxes(named, _annotated(path, split, bits)) if any(map(_lacks_place, named.samples)) else named
    elif annotated := _annotated(path, split, bits):
        annotated = _with_unmentioned(annotated, path, split) if all(map(is_flawed, annotated.samples)) else annotated
        return annotated if groups is None else _grouped(annotated, groups)
    return _plain(path, split, groups, bits)


def is_flawed(sample: Sample) -> bool:
    return bool(len(sample.boxes)) or (sample.label != "" and not _GOOD.fullmatch(str(sample.label)))


def flaw_kind(sample: Sample) -> str:
    return str(sample.label) or sample.labels[0]


def flaw_mask(sample: Sample) -> Array | None:
    """(height, width) booleans, if it is known where the flaws are."""
    if sample.mask is not None:
        values = read_stored(sample.mask).values
        values = values[..., :3].max(axis=2) if values.ndim == 3 else values
        # A JPEG mask rings around its edges.
        marked = values > (values.max() / 2 if sample.mask.suffix.lower() in (".jpg", ".jpeg") else 0)
        return np.asarray(Image.fromarray(marked).resize(sample.size, Image.Resampling.NEAREST))
    if not len(sample.boxes):
        return None
    canvas = Image.new("1", sample.size)
    for box, outline in zip(sample.boxes, sample.outlines or [None] * len(sample.boxes), strict=True):
        if outline is None:
            ImageDraw.Draw(canvas).rectangle([*box[:2], *np.maximum(box[2:] - 1, box[:2])], 1)
        else:
            ImageDraw.Draw(canvas).polygon((outline - 0.5).ravel().tolist(), 1)
    return np.asarray(canvas)


def _is_one_image(array: Array) -> bool:
    return array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)


def _lacks_place(sample: Sample) -> bool:
    return is_flawed(sample) and sample.mask is None


def _has_split(path: Path, split: str) -> bool:
    return path.is_dir() and any(split_below(path, image) == split for image in list_images(path))


def _annotated(path: Path, split: str, bits: Bits) -> Dataset | None:
    """Nothing, if there are only images. A broken annotation file is an error: its flaws must not pass for good."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file()]
        kinds = {file.suffix.lower() for file in files} & {".json", ".xml", ".txt", ".csv", ".yaml"}
        if not kinds and not pair_masks(path, list(filter(is_image, files))).masks:
            return None
    try:
        found = read_dataset(path, split=split, bits=bits)
    except HandcraftError as error:
        if path.is_dir() and "cannot be read" not in str(error):
            return None
        raise
    return None if found.crops else found


def _with_boxes(named: Dataset, annotated: Dataset | None) -> Dataset:
    boxed = {sample.fingerprint: sample for sample in annotated.samples} if annotated else {}
    samples = [
        replace(sample, boxes=other.boxes, labels=other.labels, outlines=other.outlines)
        if _lacks_place(sample) and (other := boxed.get(sample.fingerprint))
        else sample
        for sample in named.samples
    ]
    return replace(named, samples=tuple(samples))


def _with_unmentioned(annotated: Dataset, path: Path, split: str) -> Dataset:
    """Many tools write no file for an image without boxes."""
    known = {Path(str(sample.image)).resolve() for sample in annotated.samples}
    others = [image for image in _images(path, split) if image.resolve() not in known] if path.is_dir() else []
    if not others:
        return annotated
    good = read_unlabelled(others, bits=annotated.bits)
    notes = [note for note in annotated.notes if "no annotation mentions" not in note] + list(good.notes)
    notes.append(f"Images without annotations, taken for good ({len(others)}): {first_few(list(map(str, others)))}")
    return replace(annotated, samples=annotated.samples + good.samples, notes=tuple(notes))


def _grouped(annotated: Dataset, groups: Any) -> Dataset:
    grouped = read_unlabelled([sample.image for sample in annotated.samples], groups=groups, bits=annotated.bits)
    pairs = zip(annotated.samples, grouped.samples, strict=True)
    return replace(
        annotated, samples=tuple(replace(own, source=other.source, group=other.group) for own, other in pairs)
    )


def _images(folder: Path, split: str) -> list[Path]:
    images = pair_masks(folder, list_images(folder)).photos
    tested = [split_below(folder, image) in ("test", "val") for image in images]
    if any(tested) and not all(tested):
        return [image for image, held in zip(images, tested, strict=True) if held == (split == "test")]
    return list(images)


def _plain(folder: Path, split: str, groups: Any, bits: Bits) -> Dataset:
    """All are good, but for those in a folder called `bad` or the like."""
    images = _images(folder, split)
    if not images:
        raise HandcraftError(f"{folder}: no images in it")
    names = [next(filter(_FLAWED.fullmatch, image.relative_to(folder).parts[:-1]), "good") for image in images]
    return replace(read_labelled(images, names, groups=groups, bits=bits), name=str(folder))
