"""Reading an annotated set, in whatever format, into a `Dataset`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from handcraft.core.arguments import one_of
from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike
from handcraft.datasets.checks import check_records
from handcraft.datasets.dataset import Dataset
from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.formats.crops import CROPS
from handcraft.datasets.formats.lists import read_image_list
from handcraft.datasets.formats.revisions import DEFAULT_LABEL
from handcraft.datasets.formats.vec import VEC
from handcraft.datasets.notes import Notes
from handcraft.datasets.recognise import read_records
from handcraft.datasets.records import RawSample, class_name
from handcraft.datasets.shapes import from_corner_and_size
from handcraft.datasets.splits import choose_split
from handcraft.datasets.unread import note_unread
from handcraft.datasets.versions import merge_repeats
from handcraft.image.depth import Bits
from handcraft.io.listing import is_image, list_files


def read_dataset(
    path: PathLike,
    *,
    split: str = "train",
    labels: str | Sequence[str] | None = None,
    window: tuple[int, int] | None = None,
    object_box: Sequence[float] | None = None,
    bits: Bits = None,
) -> Dataset:
    """Read an annotated set or a folder of crops, and check all its images. Repairs are listed in `.notes`.

    Args:
        path: a folder or a file, in any format that the manual lists under Annotations.
        split: "train" or "test", if the set has splits of its own.
        labels: keeps only those classes, or names the class of a set that has no names.
        window: the (width, height) of a `.vec` file's samples.
        object_box: the object's (x, y, width, height) in each crop, by default all of it.
        bits: the depth of 16-bit files, by default judged from the whole set.

    Example:
        >>> dataset = hc.read_dataset("scenes/")
        >>> dataset.labels, dataset.samples[0].boxes  # (n, 4) x1 y1 x2 y2
    """
    one_of("split", split, ("train", "test"))
    location, notes = _existing(path), Notes()
    given: Any = (
        () if labels is None else labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    )
    wanted = list(map(class_name, given))
    records = merge_repeats(read_records(location, wanted, window, notes))
    records, split_name = choose_split(location, records, split, notes)
    if not records:
        raise notes.error(f"{path}: no annotated images or crops found")
    format = records[0].format
    crops = format in (CROPS, VEC)
    if object_box is not None:
        if not crops:
            raise HandcraftError(
                f"{path}: the object's box is for crops, but this is a {format} set with its own boxes"
            )
        _place_object(records, object_box)
    classes = _keep_classes(location, records, wanted, notes)
    samples = check_records(records, classes, notes, bits=bits)
    found = {label for s in samples for label, ignored in zip(s.labels, s.ignored, strict=True) if not ignored}
    if not found:
        raise notes.error(f"{path}: no usable boxes in this {format} set")
    for label in sorted(set(wanted) - found):
        notes.add("Classes without a usable box, left out", label)
    return Dataset(str(path), format, tuple(samples), tuple(sorted(found)), crops, split_name, notes.lines())


def read_backgrounds(path: PathLike) -> Dataset:
    """Read images that hold none of the objects: a folder, one image, or a list such as OpenCV's `bg.txt`."""
    location, notes = _existing(path), Notes()
    if location.is_dir() or is_image(location):
        files = list_files(location) if location.is_dir() else [location]
        images = list(filter(is_image, files))
        note_unread((file for file in files if not is_image(file)), images, notes)
        records = [RawSample("backgrounds", str(image), image) for image in images]
    else:
        records = read_image_list(location, ImageFinder())
    for record in records:
        record.empty = True
    samples = check_records(merge_repeats(records), (), notes)
    if not samples:
        raise notes.error(f"{path}: no usable background images")
    return Dataset(str(path), "backgrounds", tuple(samples), (), notes=notes.lines())


def _existing(path: PathLike) -> Path:
    try:
        location = Path(path)
        location.stat()
    except TypeError:
        raise HandcraftError(f"the data must be a path, not {type(path).__name__}") from None
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file or folder") from None
    except (OSError, ValueError) as error:
        raise HandcraftError(f"{path}: cannot read: {getattr(error, 'strerror', None) or error}") from error
    return location


def _place_object(records: list[RawSample], object_box: Sequence[float]) -> None:
    try:
        corners = from_corner_and_size(list(object_box)).corners
    except (HandcraftError, TypeError):
        corners = (0, 0, 0, 0)
    if not (0 <= corners[0] < corners[2] and 0 <= corners[1] < corners[3]):
        raise HandcraftError(f"the object's box must be X,Y,W,H in pixels, with a positive size, not {object_box!r}")
    for record in records:
        record.boxes, record.fractions = [record.boxes[0]._replace(corners=corners)], False


def _keep_classes(path: Path, records: list[RawSample], wanted: list[str], notes: Notes) -> list[str]:
    """Name the boxes that have no label, drop those of unwanted classes, and return the classes that are left."""
    names = {box.label for record in records for box in record.boxes} - {""}
    if not names:
        names = {wanted[0] if wanted else DEFAULT_LABEL}
        for record in records:
            record.boxes = [box._replace(label=min(names)) for box in record.boxes]
    if missing := [label for label in wanted if label not in names]:
        raise notes.error(f"{path}: no class {missing[0]!r}; its classes are {', '.join(sorted(names))}")
    classes = set(wanted) or names
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            notes.add("Classes that differ only in case, kept apart", f"{first} and {name}")
    left_out = Counter(box.label for record in records for box in record.boxes if box.label not in classes)
    for name in sorted(names - classes):
        notes.add("Classes that were not asked for, left out", f"{name} ({left_out[name]:,} boxes)")
    for record in records:
        labelled = record.empty or bool(record.boxes)
        record.boxes = [box for box in record.boxes if not box.label or box.label in classes]
        record.empty = labelled and not record.boxes
        for index, box in enumerate(record.boxes):
            if not box.label and box.corners and not box.ignored:
                notes.add("Boxes without a class among boxes that have one, ignored", box.place)
                record.boxes[index] = box._replace(ignored=True)
    if records[0].format == CROPS:
        records[:] = [record for record in records if record.boxes]
    return sorted(classes)
