"""YOLO: a text file of fractions for each image, with the class names and splits in `data.yaml` or in lists."""

import math
import os
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import IMAGE_FOLDERS, ImageFinder, above, as_uploaded, children, without_upload_prefix
from handcraft.datasets.formats.lists import read_image_list
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.datasets.shapes import Shape, from_centre_and_size, from_outline
from handcraft.datasets.splits import split_of_folder
from handcraft.datasets.versions import is_corrected
from handcraft.io.listing import list_images
from handcraft.io.text import finite_numbers, read_bytes, read_lines, read_text
from handcraft.io.yaml import read_yaml
from handcraft.kernels.buffers import Array

YOLO = "YOLO"
_LARGEST_FRACTION = 2  # a box may overhang the image, but not by this much
_LONGEST_END = 32  # folders
_CONFIG_FOLDERS = ("config", "configs", "cfg", "conf", "data", "yaml")
_LEVELS_UP = 3  # from images/train to the set's own folder


class _Setup(NamedTuple):
    names: dict[int, str]
    classes: int = 0  # their number, if it is stated
    key_points: int = 0  # the numbers that follow each box


def is_config(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def is_name_list(file: Path) -> bool:
    if file.suffix.lower() == ".labels":  # Edge Impulse's are JSON
        return read_bytes(file).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b"") and file.stem != "bounding_boxes"
    return file.suffix.lower() == ".names" or file.name.lower() in ("classes.txt", "labels.txt")


def describes_a_set(file: Path) -> bool:
    config = _config(file)
    return "names" in config or ("nc" in config and "backbone" not in config)  # a network's file has `nc` too


def read_configured(file: Path, finder: ImageFinder, notes: Notes) -> list[RawSample]:
    """The splits that a `data.yaml` names. Nothing, if it is some other YAML file."""
    if not describes_a_set(file):
        return []
    config, records, seen = _config(file), [], set()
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
    return attach_labels(records, file.parent, notes, file)


def image_records(images: list[Path]) -> list[RawSample]:
    return [RawSample(YOLO, str(image), image) for image in images]


def images_of_labels(folder: Path) -> list[Path]:
    """The images that belong to a folder such as `train/labels` or `labels/train`."""
    return next(filter(None, map(list_images, _parallel_folders(folder, ("labels",), "images"))), [])


def attach_labels(records: list[RawSample], folder: Path, notes: Notes, config: Path | None = None) -> list[RawSample]:
    """`records` with the boxes of their label files. Nothing, if none of them has one."""

    @cache
    def corrections(parent: Path) -> list[Path]:
        return _texts_in(filter(is_corrected, children(parent)))

    @cache
    def label_files(parent: Path) -> dict[str, Path]:
        folders = (parent / "labels", parent, *_parallel_folders(parent, IMAGE_FOLDERS, "labels"))
        beside = corrections(above(parent)) if parent.name.lower() in IMAGE_FOLDERS else []
        texts = corrections(parent) or beside or _texts_in(folders)
        texts = texts or _texts_in(_parallel_folders(parent, IMAGE_FOLDERS, "annotations"))
        uploads = {f"/{as_uploaded(stem)}": f for f in texts if (stem := without_upload_prefix(f.stem)) != f.stem}
        return uploads | {file.stem: file for file in texts}

    def label_file(image: Path) -> Path | None:
        known = label_files(image.parent)
        return known.get(image.stem) or known.get(image.name) or known.get(f"/{as_uploaded(image.stem)}")

    files = [label_file(record.image) if isinstance(record.image, Path) else None for record in records]
    first = next(filter(None, files), None)
    if first is None:
        return []
    setup = _setup_near(first.parent, folder, config)
    fifths: list[tuple[RawSample, int, float]] = []
    # YOLO takes an image without a label file for a background, but if most have none, labelling is unfinished.
    unfinished = 2 * files.count(None) > len(files)
    for record, file in zip(records, files, strict=True):
        record.format, record.fractions = YOLO, True
        if file:
            record.file, record.origin = file, file.parent
            fifths += _read_labels(record, file, setup)
        elif record.image is not None and unfinished:
            record.unfinished = True
            record.remark = "Images without a label file, left out since most have none"
        else:
            record.remark = "Images without a label file, taken as backgrounds"
    _apply_fifths(fifths, notes)
    _mend_poses(records, notes)
    return records


def _texts_in(folders: Iterable[Path]) -> list[Path]:
    return [file for folder in folders for file in children(folder) if file.suffix.lower() == ".txt"]


def _read_labels(record: RawSample, file: Path, setup: _Setup) -> list[tuple[RawSample, int, float]]:
    """Add the boxes, and give the index and the fifth number of those that have one."""
    try:
        lines = list(read_lines(file))
    except HandcraftError as error:
        record.lose(record.place, str(error))
        return []
    fifths = []
    for place, line in lines:
        first, *values = line.split()
        whole, _, decimals = first.partition(".")
        index = int(whole) if _is_index(whole) and not decimals.strip("0") else None
        if index is None:
            record.lose(place, f"{first!r:.40} is not a class number")
        elif setup.names and index not in setup.names:
            record.lose(place, f"class {index} is not among the {len(setup.names)} names")
        elif not setup.names and 0 < setup.classes <= index:
            record.lose(place, f"class {index} is not among the {setup.classes} classes")
        else:
            record.add(place, setup.names.get(index, index), partial(_box, key_points=setup.key_points), values)
            if len(values) == 5 and record.boxes[-1].corners:
                fifths.append((record, len(record.boxes) - 1, float(values[4])))
    return fifths


def _apply_fifths(fifths: list[tuple[RawSample, int, float]], notes: Notes) -> None:
    """A number after the box is a confidence if it always could be one, a track if it counts, and else an angle."""
    numbers = [number for _, _, number in fifths]
    if all(0 < number <= 1 for number in numbers):
        for record, _, _ in fifths:
            record.scored = True
    elif all(number >= 0 and (number <= 1 or number.is_integer()) for number in numbers):
        notes.add("Sets with a fifth number after each box, which was not read", fifths[0][0].file)
    else:
        unit = "degrees" if max(map(abs, numbers)) > math.tau else "radians"
        notes.add(f"Sets with a fifth number after each box, read as its clockwise turn in {unit}", fifths[0][0].file)
        for record, index, angle in fifths:
            record.boxes[index] = record.boxes[index]._replace(
                degrees=angle if unit == "degrees" else math.degrees(angle)
            )


def _mend_poses(records: list[RawSample], notes: Notes) -> None:
    """Without `kpt_shape`, a box and its key points pass for a polygon."""
    outlines = [box.outline for record in records for box in record.boxes if box.outline is not None]
    if len({len(outline) for outline in outlines}) != 1:
        return
    rows = np.reshape(outlines, (len(outlines), -1))
    if any(_are_poses(rows, values) for values in (2, 3) if (rows.shape[1] - 4) % values == 0):
        notes.add("Sets whose rows were read as a box and key points, without a kpt_shape", records[0].place)
        for record in records:
            for index, box in enumerate(record.boxes):
                if box.outline is not None:
                    corners = from_centre_and_size(box.outline[:2].ravel().tolist()).corners
                    record.boxes[index] = box._replace(corners=corners, outline=None)


def _are_poses(rows: Array, values: int) -> bool:
    """Every point is in its box. And as a polygon's corner, the box's size would be astray or its centre amid them."""
    centres, sizes, points = rows[:, :2], rows[:, 2:4], rows[:, 4:].reshape(len(rows), -1, values)[..., :2]
    offsets, given = (points - centres[:, None]) / np.maximum(sizes[:, None], 1e-9), points.any(axis=2)
    offsets[~given] = 0
    astray = (abs(sizes - centres) > 0.55 * sizes).any(axis=1)
    amid = ((offsets.min(axis=1) < -0.15) & (offsets.max(axis=1) > 0.15)).all(axis=1)
    return bool(given.any() and (abs(offsets) <= 0.55).all() and (astray | amid).mean() > 0.5)


def _is_index(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def _box(values: list[str], key_points: int) -> Shape:
    numbers = finite_numbers(values)
    if max(map(abs, numbers[:4]), default=0) > _LARGEST_FRACTION:
        raise HandcraftError("these look like pixels, not fractions of the image")
    is_box = len(numbers) <= 5 or key_points > 0
    if not is_box and (len(numbers) - 4) % 3 == 0 and all(flag in (0, 1, 2) for flag in numbers[6::3]):
        # A box, then key points as x, y, visibility, unless it is a polygon along the image's border.
        x, y, width, height = numbers[:4]
        seen = [numbers[at : at + 2] for at in range(4, len(numbers), 3) if numbers[at + 2]]
        inside = all(abs(across - x) <= width / 2 and abs(down - y) <= height / 2 for across, down in seen)
        is_box = len(numbers) % 2 == 1 or 2 in numbers[6::3] or (inside and bool(seen))
    if is_box:
        return from_centre_and_size(numbers[:4])
    return from_outline(numbers[:8] if len(numbers) == 9 else numbers)  # four corners may have a confidence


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
    if folder.name.lower() in _CONFIG_FOLDERS or not any(map(Path.is_dir, children(folder))):
        candidates += [above(folder) / end.relative_to(folder) for end in inside if end != folder]
    found = next(filter(os.path.exists, [*candidates, folder / written]), None)
    plain = found and Path(os.path.normpath(found))
    return plain if found and plain and plain.resolve() == found.resolve() else found


def _config(file: Path) -> dict[Any, Any]:
    content = read_yaml(file)
    if not isinstance(content, dict):
        return {}
    return {key: value for key, value in content.items() if value not in ("", "null", "~")}


def _configured(file: Path) -> _Setup:
    config = _config(file)
    count, shape = config.get("nc", "0"), config.get("kpt_shape", ["0", "0"])
    if not isinstance(shape, list) or len(shape) != 2 or not all(_is_index(str(each)) for each in shape):
        raise HandcraftError(f"{file}: kpt_shape must be the number of key points and of their values, such as [17, 3]")
    return _Setup(
        _configured_names(file, config), int(count) if _is_index(str(count)) else 0, int(shape[0]) * int(shape[1])
    )


def _configured_names(file: Path, config: dict[Any, Any]) -> dict[int, str]:
    names = config.get("names", {})
    if isinstance(names, str) and (listed := _resolve(file.parent, config.get("path"), names)) and listed.is_file():
        return _listed_names(listed)
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(_is_index(k) and isinstance(name, str) for k, name in names.items()):
        raise HandcraftError(f"{file}: names must be a list of class names, or map class numbers to names")
    return {int(key): name for key, name in names.items()}


def _listed_names(file: Path) -> dict[int, str]:
    return dict(enumerate(map(str.strip, read_text(file).strip().splitlines())))


def names_near(labels: Path, given: Path) -> dict[int, str]:
    return _setup_near(labels, given, None).names


def _setup_near(labels: Path, given: Path, config: Path | None) -> _Setup:
    """From `config` or the nearest `data.yaml`. If that has no names, the nearest list has them."""
    setup = _configured(config) if config else None
    folders = [labels]
    for _ in range(_LEVELS_UP - 1):
        folders.append(above(folders[-1]))
    for folder in (*folders, given, *(given / name for name in _CONFIG_FOLDERS)):
        if setup and setup.names:
            break
        files = children(folder)
        setup = setup or next((_configured(file) for file in files if is_config(file) and is_of_a_set(file)), None)
        if not (setup and setup.names) and (listed := next(filter(is_name_list, files), None)):
            return (setup or _Setup({}))._replace(names=_listed_names(listed))
    return setup or _Setup({})


def is_of_a_set(config: Path) -> bool:
    try:
        return describes_a_set(config)
    except HandcraftError:
        if config.stem.lower() in ("data", "dataset"):
            raise
        return False  # some other program's
