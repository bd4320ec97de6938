"""From raw records to samples: the one place where boxes are checked against their images, and repaired."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.datasets.formats.crops import CROPS
from handcraft.datasets.formats.vec import VEC
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawBox, RawSample
from handcraft.datasets.samples import Listed, surveyed_samples
from handcraft.datasets.shapes import Shape, around, rectangle, turned
from handcraft.datasets.survey import Survey, survey_images
from handcraft.image.depth import Bits
from handcraft.io.images import ImageHeader
from handcraft.kernels.buffers import Array

MAX_IGNORED = 5_000_000  # boxes without a class, times classes
_OVERHANG = 0.1  # of the image: more than a hand or a rounding puts a box outside it
_ROUNDING = 0.01  # pixels by which fractions written with few digits overshoot an edge


def check_records(
    records: list[RawSample], classes: Collection[str], notes: Notes, *, bits: Bits = None
) -> list[Sample]:
    """The usable images. Boxes without a label are ignored regions of all `classes`."""
    nameless = [box for record in records for box in record.boxes if not box.label]
    if len(nameless) * len(classes) > MAX_IGNORED:
        raise HandcraftError(
            f"{nameless[0].place}: this and {len(nameless) - 1:,} more boxes have no class or cannot be read. "
            f"To ignore them in {len(classes):,} classes is past the limit of {MAX_IGNORED:,}; choose fewer classes"
        )
    usable = _usable(records, notes)
    _mend_sizes_and_corners([(record, survey.header.size) for record, survey in usable], notes)
    names = [str(record.image) if isinstance(record.image, Path) else record.place for record, _ in usable]
    listed = [
        Listed(name, record.image) for name, (record, _) in zip(names, usable, strict=True) if record.image is not None
    ]
    plain = surveyed_samples(listed, [survey for _, survey in usable], notes, bits)
    samples = []
    for (record, survey), sample in zip(usable, plain, strict=True):
        if record.remark:
            notes.add(record.remark, sample.name)
        boxes = [
            box._replace(label=label)
            for box in _checked_boxes(record, survey.header, notes)
            for label in ([box.label] if box.label else classes)
        ]
        samples.append(
            replace(
                sample,
                boxes=np.array([box.corners for box in boxes], np.float64).reshape(-1, 4),
                labels=tuple(box.label for box in boxes),
                ignored=np.array([box.ignored for box in boxes], bool),
                crowds=np.array([box.crowd for box in boxes], bool),
                empty=record.empty,
                outlines=tuple(box.outline for box in boxes),
            )
        )
    return samples


def _usable(records: list[RawSample], notes: Notes) -> list[tuple[RawSample, Survey]]:
    surveys = iter(survey_images([record.image for record in records if record.image is not None]))
    usable = []
    for record in records:
        if record.image is None:
            notes.add("Images not found, left out", record.fault)
        elif isinstance(survey := next(surveys), str):
            notes.add("Unreadable images, left out", survey)
        elif record.size and record.size not in (survey.header.size, _stored_size(survey.header)):
            declared, actual = ("{}x{}".format(*size) for size in (record.size, survey.header.size))
            case = f"{record.place} says {declared}, but {record.image} is {actual}"
            notes.add("Images of another size than their annotation says, left out", case)
        else:
            usable.append((record, survey))
    return usable


def _mend_sizes_and_corners(sized: list[tuple[RawSample, tuple[int, int]]], notes: Notes) -> None:
    """Converters mix up a box's far corner and its size. Then many boxes are absurd, and all fit the other way."""
    plain = [
        (record, index, box, size)
        for record, size in sized
        for index, box in enumerate(record.boxes)
        if box.corners and box.outline is None and not record.fractions and record.format not in (CROPS, VEC)
    ]
    corners = np.array([box.corners for _, _, box, _ in plain], np.float64).reshape(-1, 2, 2)
    near, far, sizes = corners[:, 0], corners[:, 1], np.reshape([size for *_, size in plain], (-1, 2))
    for absurd, other, kind in (
        (far < near, far + near, "Boxes whose xmax and ymax can only be a width and a height, read so"),
        (far > sizes * (1 + _OVERHANG), far - near, "Boxes whose width and height can only be xmax and ymax, read so"),
    ):
        many = absurd.any(axis=1).sum() >= max(len(plain) / 4, 3)
        if many and (other > near).all() and (other <= sizes + 1).all():
            for (record, index, box, _), (x1, y1), (x2, y2) in zip(plain, near.tolist(), other.tolist(), strict=True):
                record.boxes[index] = box._replace(corners=(x1, y1, x2, y2))
                notes.add(kind, box.place)
            return


def _checked_boxes(record: RawSample, header: ImageHeader, notes: Notes) -> list[RawBox]:
    width, height = header.size
    rotate = _drawn_on_stored_pixels(record, header)
    if rotate:
        notes.add("Images whose boxes were drawn before EXIF rotation, and were rotated to match", record.image)
    elif header.orientation > 1 and record.boxes and not record.upright and record.size in (None, _stored_size(header)):
        notes.add("Images with EXIF rotation whose boxes were taken as drawn on the upright picture", record.image)
    boxes = []
    for box in record.boxes:
        if box.corners is None:
            notes.add("Unreadable boxes; their images give no negatives or false alarms", f"{box.place}: {box.fault}")
            boxes.append(box._replace(corners=(0, 0, width, height), ignored=True, crowd=True))
            continue
        (x1, y1, x2, y2), outline = box.corners, box.outline
        if record.fractions:
            x1, y1, x2, y2 = x1 * width, y1 * height, x2 * width, y2 * height
            outline = None if outline is None else outline * header.size
            if box.degrees:
                (x1, y1, x2, y2), outline = turned(Shape((x1, y1, x2, y2)), box.degrees)
        if x1 == x2 or y1 == y2:
            notes.add("Boxes without area, skipped", box.place)
            continue
        if x1 > x2 or y1 > y2:
            notes.add("Boxes with reversed corners (or a width and height for xmax and ymax?), put in order", box.place)
        x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        if rotate:
            x1, y1, x2, y2 = around(_upright(rectangle((x1, y1, x2, y2)), header)).corners
            outline = None if outline is None else _upright(outline, header)
        inside = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        if inside[0] >= inside[2] or inside[1] >= inside[3]:
            notes.add("Boxes wholly outside their image, skipped", box.place)
            continue
        if max(-x1, -y1, x2 - width, y2 - height) > _ROUNDING:
            notes.add("Boxes partly outside their image, clipped", box.place)
        boxes.append(box._replace(corners=inside, outline=outline))
    return boxes


def _stored_size(header: ImageHeader) -> tuple[int, int]:
    return header.size[::-1] if header.orientation >= 5 else header.size


def _drawn_on_stored_pixels(record: RawSample, header: ImageHeader) -> bool:
    """Boxes that fit only the stored or only the upright pixels tell. Otherwise the declared size does."""
    stored = _stored_size(header)
    if stored == header.size or record.fractions or record.upright or not record.boxes or record.size == header.size:
        return False
    reach = np.array([box.corners for box in record.boxes if box.corners]).reshape(-1, 2).max(0, initial=0)
    if record.size:
        return not ((reach <= header.size).all() and (reach > np.multiply(stored, 1 + _OVERHANG)).any())
    return bool((reach <= stored).all() and (reach > header.size).any())


def _upright(points: Array, header: ImageHeader) -> Array:
    """Orientations 5 to 8 are a transposition followed by flips."""
    flipped = header.orientation in (6, 7), header.orientation in (7, 8)
    return np.where(flipped, header.size - points[:, ::-1], points[:, ::-1])
