"""Photos with mask images: `a_mask.png` beside `a.jpg`, or a folder such as `masks` or MVTec AD's `ground_truth`."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import IMAGE_FOLDERS, above, children
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawBox, RawSample, class_name
from handcraft.datasets.shapes import Shape, regions
from handcraft.datasets.splits import split_of_folder
from handcraft.io.images import read_stored
from handcraft.io.listing import list_images
from handcraft.io.text import read_lines
from handcraft.kernels.buffers import Array

MASKS = "masks"
UNPAIRED = "Masks without one photo of their own, left out"
_FOLDER = re.compile(
    r"(.*[-_ ]|ped)?(masks?|ground[-_ ]?truths?|gt|labels?|annotations?|annot|segmentations?(class|object)?)",
    re.IGNORECASE,
)
_NAME = re.compile(r"(.+?)[-_. ](?:mask|gt|label|seg|segmentation)(?:[-_]?\d+)?|(?:mask|gt)[-_](.+)", re.IGNORECASE)
_GOOD = re.compile(r"good|ok|normal|free", re.IGNORECASE)
_NAMED_VALUE = re.compile(r"(\d{1,5}), *(.+)")
_NAMED_COLOUR = re.compile(r"([^:]+):(\d{1,3}),(\d{1,3}),(\d{1,3}):.*")
_JPEG = (".jpg", ".jpeg")
_LOOKED_AT = 3  # of each folder's files that are named like masks
_MOST_VALUES = 255


class Masked(NamedTuple):
    photos: list[Path]
    masks: dict[Path, list[Path]]  # of the photos that have any
    unpaired: list[Path]  # masks of no photo, or of several


def pair_masks(folder: Path, images: Sequence[Path]) -> Masked:
    """Tell the photos in and below `folder` from their masks. Names suggest a mask, and its pixels must agree."""
    found = _paired(folder, images)
    name = folder.resolve().name
    if not found.masks and (name.lower() in IMAGE_FOLDERS or split_of_folder(name)):
        beside = [path for path in children(above(folder)) if _FOLDER.fullmatch(path.name)]
        masks = _paired(above(folder), [*images, *(mask for path in beside for mask in list_images(path))]).masks
        return found._replace(masks={photo: masks[photo] for photo in images if photo in masks})
    return found


def _paired(folder: Path, images: Sequence[Path]) -> Masked:
    depth, jpegs = len(folder.parts), {image.with_suffix("") for image in images if image.suffix.lower() in _JPEG}
    groups: dict[tuple[Path, bool], list[Path]] = {}
    for image in images:
        named = bool(_NAME.fullmatch(image.stem)) or any(map(_FOLDER.fullmatch, image.parts[depth:-1]))
        if named or (image.suffix.lower() == ".png" and image.with_suffix("") in jpegs):
            groups.setdefault((image.parent, named), []).append(image)
    likely = {image for group in groups.values() if _are_flat(group, rough=True) for image in group}
    by_name: dict[tuple[str, ...], list[Path]] = {}
    for image in images if likely else ():
        if image not in likely:
            for key in {(image.stem,), (*_shared_folders(image), image.stem)}:
                by_name.setdefault(key, []).append(image)
    masks: dict[Path, list[Path]] = {}
    unpaired = []
    for mask in sorted(likely):
        if photo := _photo_of(mask, by_name):
            masks.setdefault(photo, []).append(mask)
        else:
            unpaired.append(mask)
    if not masks or _are_drawings(masks):
        return Masked(list(images), {}, [])
    return Masked([image for image in images if image not in likely], masks, unpaired)


def read_masks(folder: Path, found: Masked, notes: Notes) -> list[RawSample]:
    """Each connected region is an object. Its class is its mask's sub-folder, or else its value, if these differ."""
    for mask in found.unpaired:
        notes.add(UNPAIRED, mask)
    records, values, value_names = [], list[list[str]](), cache(_value_names)
    for photo in found.photos:
        record = RawSample(MASKS, str(photo), photo, empty=True)
        record.unfinished = photo not in found.masks and not _GOOD.fullmatch(photo.parent.name)
        for mask in _one_kind(found.masks.get(photo, [])):
            try:
                pixels = read_stored(mask).values
                objects = list(_objects(pixels, soft=mask.suffix.lower() in _JPEG))
            except HandcraftError as error:
                record.lose(str(mask), str(error))
                continue
            record.size, record.place = (pixels.shape[1], pixels.shape[0]), str(mask)
            named = not _FOLDER.fullmatch(mask.parent.name) and not split_of_folder(mask.parent.name)
            named = named and mask.parent != photo.parent and bool(_FOLDER.fullmatch(mask.parent.parent.name))
            names = value_names(mask.parent)
            labels = [class_name(mask.parent.name if named else names.get(value, "")) for value, _ in objects]
            values.append([value for (value, _), label in zip(objects, labels, strict=True) if not label])
            for (value, shape), label in zip(objects, labels, strict=True):
                record.append(RawBox(str(mask), label or value, shape.corners, outline=shape.outline))
        records.append(record)
    distinct = {value for each in values for value in each}
    if len(distinct) == 1 or _are_instances(values):
        for record in records:
            record.boxes = [box._replace(label="") if box.label in distinct else box for box in record.boxes]
    elif distinct:
        notes.add("Sets whose masks have several values, each read as a class", folder)
    return records


def _value_names(folder: Path) -> dict[str, str]:
    """From Roboflow's `_classes.csv` beside the masks, or CVAT's `labelmap.txt` above them."""
    names = {}
    for file in filter(Path.is_file, (folder / "_classes.csv", above(folder) / "labelmap.txt")):
        for _, line in read_lines(file):
            if found := _NAMED_COLOUR.fullmatch(line):
                red, green, blue = map(int, found.groups()[1:])
                names[f"#{red:02x}{green:02x}{blue:02x}"] = found[1]
                if red == green == blue:
                    names[str(red)] = found[1]
            elif found := _NAMED_VALUE.fullmatch(line):
                names[found[1]] = found[2]
    return names


def _one_kind(masks: list[Path]) -> list[Path]:
    """Pascal VOC has each mask twice: by class and by object."""
    return [mask for mask in masks if mask.parent.name != "SegmentationObject"] or masks


def _shared_folders(image: Path) -> list[str]:
    """Those that a photo and its mask have in common, in most sets."""
    return [name for name in image.parent.parts if name.lower() not in IMAGE_FOLDERS and not _FOLDER.fullmatch(name)]


def _photo_of(mask: Path, by_name: dict[tuple[str, ...], list[Path]]) -> Path | None:
    """Of those with its name, and below its class's folder if it has one, that which shares most folders with it."""
    name, folders = _NAME.fullmatch(mask.stem), set(mask.parent.parts)
    stems = (mask.stem, name[1] or name[2]) if name else (mask.stem,)
    keys = [(*start, stem) for start in (_shared_folders(mask), ()) for stem in stems]
    photos = next(filter(None, map(by_name.get, keys)), [])
    if not _FOLDER.fullmatch(mask.parent.name):
        photos = [photo for photo in photos if photo.parent == mask.parent or mask.parent.name in photo.parts]
    shared = [(photo.parent == mask.parent, len(folders.intersection(photo.parent.parts))) for photo in photos]
    return photos[shared.index(max(shared))] if photos and shared.count(max(shared)) == 1 else None


def _are_drawings(masks: dict[Path, list[Path]]) -> bool:
    """Whether the photos are as flat as their masks, while no name says clearly which are which."""
    photo, (mask, *_) = next(iter(masks.items()))
    named = _NAME.fullmatch(mask.stem) or any(name.lower() in IMAGE_FOLDERS for name in photo.parts[-3:-1])
    return not named and _are_flat(list(masks), rough=False)


def _are_flat(files: list[Path], *, rough: bool) -> bool:
    """A few values in large areas. With `rough`, a JPEG file must be nearly black and white instead."""
    verdicts = []
    for file in files[:: -(-len(files) // _LOOKED_AT)]:
        try:
            pixels = read_stored(file).values
        except HandcraftError:
            continue
        if rough and file.suffix.lower() in _JPEG:
            verdicts.append(((pixels < 16) | (pixels > 239)).mean() > 0.95)
        else:
            numbers = _numbers(pixels)
            common = np.sort(np.unique(numbers[::2, ::2], return_counts=True)[1])[::-1]
            flat = (numbers[:, 1:] == numbers[:, :-1]).sum() >= 0.8 * numbers[:, 1:].size
            verdicts.append(flat and common[:32].sum() > 0.9 * common.sum())
    return bool(verdicts) and all(verdicts)


def _numbers(pixels: Array) -> Array:
    """One number for each pixel: its grey value, or its colour above all of those."""
    if pixels.ndim == 2 or (pixels[..., :3] == pixels[..., :1]).all():
        return pixels if pixels.ndim == 2 else pixels[..., 0]
    return np.where(pixels.any(axis=2), pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32) + (1 << 24), 0)


def _objects(pixels: Array, *, soft: bool) -> Iterator[tuple[str, Shape]]:
    rim = np.concatenate([pixels[[0, -1]].ravel(), pixels[:, [0, -1]].ravel()])
    if (rim == 255).mean() > 0.9 and (pixels == 255).mean() > 0.5 and (pixels < 255).any():  # drawn on white
        pixels = 255 - pixels
    numbers = _numbers(pixels)
    values, counts = np.unique(numbers[numbers > 0], return_counts=True)
    blurred = len(values) > 8 and values[-1] >= 128 and np.median(counts) < counts.max() / 20 and pixels.ndim == 2
    if soft or blurred or len(values) > _MOST_VALUES:
        grey = pixels if pixels.ndim == 2 else pixels.max(axis=2)
        numbers, values = np.where(grey > max(grey.max() / 2, 32), 255, 0), np.array([255])
    for value in values.tolist():
        name = f"#{int(value) - (1 << 24):06x}" if value >= 1 << 24 else f"{value:g}"
        yield from ((name, shape) for shape in regions(numbers == value))


def _are_instances(values: list[list[str]]) -> bool:
    """Whether each mask numbers its objects 1, 2, 3 and so on, as far as it has any."""
    numbered = all(set(each) == {str(n + 1) for n in range(len(set(each)))} for each in values)
    once = sum(len(set(each)) for each in values) >= 0.8 * sum(map(len, values))
    return numbered and once and len({len(set(each)) for each in values if each}) > 1
