"""YOLO: a text file of fractions for each image, with the class names and splits in `data.yaml` or in lists."""

import os
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import IMAGE_FOLDERS, ImageFinder, above, children
from handcraft.datasets.formats.lists import read_image_list
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import Shape, from_centre_and_size, from_outline
from handcraft.datasets.splits import split_of_folder
from handcraft.io.listing import list_images
from handcraft.io.text import finite_numbers, read_lines, read_text
from handcraft.io.yaml import read_yaml

YOLO = "YOLO"
_LARGEST_FRACTION = 2  # a box may overhang the image, but not by this much
_LONGEST_END = 32  # folders
_LEVELS_UP = 3  # from images/train to the set's own folder


def is_config(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def is_name_list(file: Path) -> bool:
    return file.suffix.lower() in (".names", ".labels") or file.name.lower() in ("classes.txt", "labels.txt")


def has_names(config: Path) -> bool:
    return "names" in _config(config)


def read_configured(file: Path, finder: ImageFinder, notes: Notes) -> list[RawSample]:
    """The splits that a `data.yaml` names. Nothing, if it is some other YAML file."""
    config, records, seen = _config(file), [], set()
    if "names" not in config:
        return []
    for key, entries in config.items():
        split = split_of_folder(str(key))
        for entry in (entries if isinstance(entries, list) else [entries]) if split and entries else ():
            found = _resolve(file.parent, config.get("path"), entry) if isinstance(entry, str) else None
            if found is None:
                notes.add("Splits not found, left out", f"{file}: {key}: {entry if isinstance(entry, str) else '?'}")
                continue
            if (split, found.resolve()) in seen:
                continue
            seen.add((split, found.resolve()))
            for record in image_records(list_images(found)) if found.is_dir() else read_image_list(found, finder):
                record.split = split
                records.append(record)
    return attach_labels(records, file.parent, notes, _configured_names(file, config))


def image_records(images: list[Path]) -> list[RawSample]:
    return [RawSample(YOLO, str(image), image) for image in images]


def images_of_labels(folder: Path) -> list[Path]:
    """The images that belong to a folder such as `train/labels` or `labels/train`."""
    return next(filter(None, map(list_images, _parallel_folders(folder, ("labels",), "images"))), [])


def attach_labels(
    records: list[RawSample], folder: Path, notes: Notes, names: dict[int, str] | None = None
) -> list[RawSample]:
    """`records` with the boxes of their label files. Nothing, if none of them has one."""

    @cache
    def label_files(parent: Path) -> dict[str, Path]:
        folders = (parent / "labels", parent, *_parallel_folders(parent, IMAGE_FOLDERS, "labels"))
        return {file.stem: file for each in folders for file in children(each) if file.suffix.lower() == ".txt"}

    files = [label_files(r.image.parent).get(r.image.stem) if isinstance(r.image, Path) else None for r in records]
    first = next(filter(None, files), None)
    if first is None:
        return []
    names = names_near(first.parent, folder) if names is None else names
    # YOLO takes an image without a label file for a background, but if most have none, labelling is unfinished.
    unfinished = 2 * files.count(None) > len(files)
    kept = []
    for record, file in zip(records, files, strict=True):
        record.format, record.fractions = YOLO, True
        if file:
            _read_labels(record, file, names)
        elif record.image is not None and unfinished:
            notes.add("Images without a label file, left out since most have none", record.image)
            continue
        else:
            record.remark = "Images without a label file, taken as backgrounds"
        kept.append(record)
    return kept


def _read_labels(record: RawSample, file: Path, names: dict[int, str]) -> None:
    try:
        lines = list(read_lines(file))
    except HandcraftError as error:
        record.lose(record.place, str(error))
        return
    for place, line in lines:
        first, *values = line.split()
        whole, _, decimals = first.partition(".")
        index = int(whole) if _is_index(whole) and not decimals.strip("0") else None
        if index is None:
            record.lose(place, f"{first!r:.40} is not a class number")
        elif names and index not in names:
            record.lose(place, f"class {index} is not among the {len(names)} names")
        else:
            record.add(place, names.get(index, index), _box, values)


def _is_index(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def _box(values: list[str]) -> Shape:
    numbers = finite_numbers(values)
    is_box = len(numbers) <= 5  # a fifth number is a prediction's confidence
    if max(map(abs, numbers[:4]), default=0) > _LARGEST_FRACTION:
        raise HandcraftError("these look like pixels, not fractions of the image")
    if not is_box and (len(numbers) - 4) % 3 == 0 and all(flag in (0, 1, 2) for flag in numbers[6::3]):
        is_box = len(numbers) % 2 == 1 or 2 in numbers[6::3]  # a box, then key points as x, y, visibility
    return from_centre_and_size(numbers[:4]) if is_box else from_outline(numbers)


def _parallel_folders(folder: Path, old: tuple[str, ...], new: str) -> list[Path]:
    """`folder` with the last of its parts that is in `old` replaced."""
    parts = folder.parts if any(part.lower() in old for part in folder.parts) else folder.resolve().parts
    found = [index for index, part in enumerate(parts) if part.lower() in old]
    return [Path(*parts[:index], name, *parts[index + 1 :]) for index in found[-1:] for name in (new, new.title())]


def _resolve(folder: Path, base: Any, entry: str) -> Path | None:
    """Paths in `data.yaml` are often written for another place, so ever shorter ends of them are tried too."""
    written = PurePosixPath(entry.replace("\\", "/"))
    root = folder / base.replace("\\", "/") if isinstance(base, str) else folder
    ends = [folder.joinpath(*written.parts[start:]) for start in range(len(written.parts))[-_LONGEST_END:]]
    inside = [end for end in ends if ".." not in end.parts[len(folder.parts) :]]
    # Roboflow writes ../train/images for its own train/images, while .. may well hold another set.
    candidates = [*inside[:1], root / written, *inside] if root == folder else [root / written, *inside]
    return next(filter(os.path.exists, candidates), None)


def _config(file: Path) -> dict[Any, Any]:
    content = read_yaml(file)
    if not isinstance(content, dict):
        return {}
    return {key: value for key, value in content.items() if value not in ("", "null", "~")}


def _configured_names(file: Path, config: dict[Any, Any]) -> dict[int, str]:
    names = config["names"]
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(_is_index(k) and isinstance(name, str) for k, name in names.items()):
        raise HandcraftError(f"{file}: names must be a list of class names, or map class numbers to names")
    return {int(key): name for key, name in names.items()}


def names_near(labels: Path, given: Path) -> dict[int, str]:
    folders = [labels]
    for _ in range(_LEVELS_UP - 1):
        folders.append(above(folders[-1]))
    for folder in (*folders, given):
        for file in children(folder):
            if is_config(file) and _is_of_a_set(file):
                return _configured_names(file, _config(file))
            if is_name_list(file):
                return dict(enumerate(map(str.strip, read_text(file).strip().splitlines())))
    return {}


def _is_of_a_set(config: Path) -> bool:
    try:
        return has_names(config)
    except HandcraftError:
        if config.stem.lower() in ("data", "dataset"):
            raise
        return False  # some other program's
