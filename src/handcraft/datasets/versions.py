"""Several annotations of the same images: pre-labels and their corrections, two exports, or a file for each class."""

import re
from collections import Counter
from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.datasets.splits import stricter

_PRELABELS = re.compile(r"pre[-_ ]?(label|annot)|predict|auto[-_ ]?(label|annot)|pseudo", re.IGNORECASE)
_CORRECTED = re.compile(r"(?<![a-z])(corrected|corrections?|fixed|reviewed|checked|verified|edited)", re.IGNORECASE)


def choose_versions(records: list[RawSample], notes: Notes) -> list[RawSample]:
    """Of the files in a folder, those in one format that do not contradict each other."""
    records = _main_format(_without_prelabels(records, notes), notes)
    sizes = Counter(record.origin for record in records if record.boxes)
    dropped, doubtful = set(), set()
    for (first, second), images in _disagreements(records).items():
        if is_corrected(first) != is_corrected(second):
            old, new = (second, first) if is_corrected(first) else (first, second)
            notes.add("Annotations that have a corrected copy, not read", f"{old}, corrected in {new}")
            dropped.add(old)
        elif 2 * len(images) > min(sizes[first], sizes[second]):
            raise _rivals(first, second, notes)
        else:
            doubtful |= images
            for image in sorted(images):
                notes.add("Images with different boxes in two files, left out", f"{image} in {first} and {second}")
    return [record for record in records if record.origin not in dropped and record.key not in doubtful]


def merge_repeats(records: list[RawSample]) -> list[RawSample]:
    """One record for each image, with the boxes of all the lines and files that mention it."""
    merged: dict[str, RawSample] = {}
    known: dict[str, set[object]] = {}
    for record in records:
        first = merged.setdefault(key := record.key, record)
        if first is not record:
            if key not in known:
                known[key] = {(box.label, box.corners) for box in first.boxes}
            for box in record.boxes:
                if (box.label, box.corners) not in known[key]:
                    first.append(box)
            known[key].update((box.label, box.corners) for box in record.boxes)
            first.split = stricter(first.split, record.split)
            first.empty |= record.empty
    return list(merged.values())


def _rivals(first: object, second: object, notes: Notes) -> HandcraftError:
    return notes.error(
        f"{first} and {second} give different boxes for the same images; name the one to read, or move the other away"
    )


def _mostly_differ(first: list[RawSample], second: list[RawSample]) -> bool:
    """In their numbers of boxes, since formats round differently."""
    one, other = ({r.key: len(r.boxes) for r in records if r.boxes} for records in (first, second))
    return 2 * sum(other.get(key, count) != count for key, count in one.items()) > max(len(one), len(other))


def is_corrected(origin: Path | None) -> bool:
    return bool(origin and _CORRECTED.search(origin.name))


def guessed_origins(records: list[RawSample]) -> set[Path]:
    """The files whose boxes a model made."""
    origins = {record.origin for record in records if record.origin and record.boxes}
    by_hand = {record.origin for record in records if record.boxes and not record.scored}
    return {o for o in origins if (o not in by_hand or _PRELABELS.search(o.name)) and not is_corrected(o)}


def _without_prelabels(records: list[RawSample], notes: Notes) -> list[RawSample]:
    """A model's guesses are not read beside what a person made of them, not even for the images still to do."""
    if not (guessed := guessed_origins(records)):
        return records
    checked = {r.key: r.origin for r in records if r.origin not in guessed and (r.boxes or r.empty)}
    replaced = {r.origin: checked[r.key] for r in records if r.origin in guessed and r.key in checked}
    for old, new in replaced.items():
        notes.add("Annotations that have a corrected copy, not read", f"{old}, corrected in {new}")
    return [record for record in records if record.origin not in replaced]


def _main_format(records: list[RawSample], notes: Notes) -> list[RawSample]:
    boxes: Counter[str] = Counter()
    for record in records:
        boxes[record.format] += sum(box.corners is not None for box in record.boxes)
    corrected = {record.format for record in records if record.boxes and is_corrected(record.origin)}
    formats = sorted(boxes, key=lambda name: (name not in corrected, -boxes[name]))
    kept = [record for record in records if record.format == formats[0]]
    files = {None, *(record.file for record in kept)}  # a text file is tried in several formats
    for name in formats[1:]:
        if others := [record for record in records if record.format == name and record.file not in files]:
            if (name in corrected) == (formats[0] in corrected) and _mostly_differ(kept, others):
                raise _rivals(kept[0].origin or kept[0].place, others[0].origin or others[0].place, notes)
            case = f"{name} for {len(others):,} images, such as {others[0].place}"
            notes.add(f"Annotations in other formats than {formats[0]}, not read", case)
    return kept


def _disagreements(records: list[RawSample]) -> dict[tuple[Path, Path], set[str]]:
    """For two files, the images in which they have different boxes of a class that both use."""
    classes: dict[Path, set[str]] = {}
    by_image: dict[str, dict[Path, list[RawSample]]] = {}
    for record in records:
        if record.origin and (record.boxes or record.empty):
            classes.setdefault(record.origin, set()).update(box.label for box in record.boxes if box.corners)
            by_image.setdefault(record.key, {}).setdefault(record.origin, []).append(record)
    found: dict[tuple[Path, Path], set[str]] = {}
    for image, versions in by_image.items():
        firsts: dict[str, tuple[Path, set[object]]] = {}
        for origin, own in versions.items() if len(versions) > 1 else ():
            boxes: dict[str, set[object]] = {label: set() for label in classes[origin]}
            for box in (box for record in own for box in record.boxes if box.corners):
                boxes[box.label].add(box.corners)
            for label, corners in boxes.items():
                other, others = firsts.setdefault(label, (origin, corners))
                if others != corners:
                    found.setdefault((other, origin), set()).add(image)
    return found
