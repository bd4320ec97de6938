"""A folder's photos and their labels. A change counts only once it is on disk."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import check_output, locked, real_path
from handcraft.datasets.checks import check_records
from handcraft.datasets.formats.masks import pair_masks
from handcraft.datasets.formats.revisions import REVISIONS
from handcraft.datasets.notes import Notes
from handcraft.datasets.recognise import read_for_revision
from handcraft.datasets.records import RawSample, path_key
from handcraft.datasets.versions import merge_repeats
from handcraft.image.arrays import Stored
from handcraft.io.images import read_header, read_stored
from handcraft.io.listing import list_images
from handcraft.label.boxes import CROWD, IGNORED, OBJECT, Box, checked_box, checked_label, from_shape
from handcraft.label.coco_file import LABELS, CocoFile, PhotoLabels

MOST_BOXES = 20_000  # in one photo
MOST_CLASSES = 5_000
NEW, BEGUN, DONE = "n", "b", "d"
_EXPECTED_NOTE = "Images that no annotation mentions"


@contextmanager
def open_store(folder: Path) -> Iterator["Store"]:
    """For one process at a time, since each would write over the other's work."""
    if not folder.is_dir():
        raise MissingFileError(f"{folder}: no such folder")
    check_output(folder / REVISIONS, LABELS)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / f"{REVISIONS}.open"))
        except HandcraftError:
            raise HandcraftError(f"{folder}: another `handcraft label` has it open; use that one's address") from None
        yield Store(folder)


class Store:
    """Photos are known by their places in `names`. It is safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file, notes = folder, CocoFile(folder / REVISIONS), Notes()
        self.names = self._list(notes)
        self.classes, self._labels = self.file.read()
        older = [record for record in read_for_revision(folder, notes) if record.file != self.file.path]
        self._older = self._by_name([record for record in older if not record.unfinished])
        self._guesses = self._by_name([record for record in older if record.unfinished and record.boxes])
        found = {box.label for name, record in self._older.items() if name not in self._labels for box in record.boxes}
        self.classes += sorted(found - {"", *self.classes})
        self.notes = [line for line in notes.lines() if not line.startswith(_EXPECTED_NOTE)]
        self.stored = lru_cache(3)(self.read)
        self._converted = lru_cache(16)(self._convert)
        self.revision = 0  # counts the changes
        self.finished_revision = 0  # that of the last change to what a model learns from
        self.edited: list[int] = []  # photos, the latest last
        self._lock = threading.RLock()
        self._summaries = [self._summary(name) for name in self.names]

    def read(self, photo: int) -> Stored:
        """As `stored`, which keeps the last few."""
        return read_stored(self._path(photo))

    def labels(self, photo: int) -> PhotoLabels:
        if labels := self._labels.get(name := self.names[photo]):
            return labels
        if name in self._older and (labels := self._converted(self._older[name])):
            return labels
        return PhotoLabels(read_header(self._path(photo)).size)

    def guesses(self, photo: int) -> tuple[Box, ...]:
        """The boxes that another model left in the folder."""
        labels = (record := self._guesses.get(self.names[photo])) and self._converted(record)
        return labels.boxes if labels else ()

    def states(self) -> str:
        """A letter for each photo."""
        return "".join(state for state, _, _ in self._summaries)

    def counts(self) -> Counter[str]:
        """The boxes of each class."""
        counts: Counter[str] = Counter()
        for _, own, _ in self._summaries:
            counts.update(own)
        return counts

    @property
    def turned(self) -> bool:
        """Whether any box is."""
        return any(turned for _, _, turned in self._summaries)

    def edit(self, photo: int, put: Sequence[Any] = (), remove: Sequence[Any] = (), done: bool | None = None) -> None:
        """Add or replace the boxes in `put`, and delete those whose ids are in `remove`. Twice is the same as once."""
        require(isinstance(put, list | tuple) and isinstance(remove, list | tuple), "the boxes must be in lists")
        require(all(isinstance(id, str) for id in remove) and isinstance(done, bool | None), "the change is damaged")
        with self._lock:
            before, gone = self.labels(photo), set(remove)
            require(len(put) <= MOST_BOXES, f"past the limit of {MOST_BOXES:,} boxes in one photo")
            boxes = {box.id: box for box in before.boxes if box.id not in gone}
            boxes |= {box.id: box for box in (checked_box(fields, before.size) for fields in put)}
            require(len(boxes) <= MOST_BOXES, f"past the limit of {MOST_BOXES:,} boxes in one photo")
            after = PhotoLabels(before.size, tuple(boxes.values()), before.done if done is None else done)
            self._commit([*self.classes, *(box.label for box in after.kept)], {photo: after}, before.done or after.done)
            self.edited = [*(other for other in self.edited if other != photo), photo]

    def add_class(self, name: Any) -> str:
        with self._lock:
            self._commit([*self.classes, name := checked_label(name)], {}, learned=False)
        return str(name)

    def rename_class(self, old: Any, new: Any) -> str:
        """In all photos. A name that is taken is refused, since merged classes could not be parted again."""
        with self._lock:
            new = checked_label(new)
            require(old in self.classes, f"there is no class {old!r:.40}")
            require(new == old or new not in self.classes, f"there is a class {new!r} already")
            changed = {}
            for photo in (photo for photo, (_, counts, _) in enumerate(self._summaries) if old in counts):
                labels = self.labels(photo)
                boxes = (box._replace(label=new) if box.label == old else box for box in labels.boxes)
                changed[photo] = replace(labels, boxes=tuple(boxes))
            classes = [new if name == old else name for name in self.classes]
            self._commit(classes, changed, any(labels.done for labels in changed.values()))
        return str(new)

    def _commit(self, classes: list[str], changed: dict[int, PhotoLabels], learned: bool) -> None:
        labels = self._labels | {self.names[photo]: each for photo, each in changed.items()}
        classes = list(dict.fromkeys(classes))
        require(len(classes) <= max(MOST_CLASSES, len(self.classes)), f"past the limit of {MOST_CLASSES:,} classes")
        self.file.write(classes, labels)
        self.classes, self._labels = classes, labels
        for photo in changed:
            self._summaries[photo] = self._summary(self.names[photo])
        self.revision += 1
        if learned:
            self.finished_revision = self.revision

    def _summary(self, name: str) -> tuple[str, Counter[str], bool]:
        """Without opening the photo: its state, its boxes of each class, and whether any is turned."""
        if labels := self._labels.get(name):
            state, kept = DONE if labels.done else BEGUN if labels.kept else NEW, labels.kept
            return state, Counter(box.label for box in kept), any(box.turned for box in kept)
        if record := self._older.get(name):
            turned = any(box.outline is not None or box.degrees for box in record.boxes)
            return DONE, Counter(box.label for box in record.boxes if box.label), turned
        return NEW, Counter(), False

    def _list(self, notes: Notes) -> list[str]:
        names, images = [], list_images(self.folder)
        for path in pair_masks(self.folder, images).photos:
            if self._holds(path):
                names.append(path.relative_to(self.folder).as_posix())
            else:
                notes.add("Links that lead to no file in the folder, not shown", path)
        if not names:
            raise notes.error(f"{self.folder}: no images in this folder")
        return names

    def _holds(self, path: Path) -> bool:
        return real_path(path).is_relative_to(real_path(self.folder)) and path.is_file()

    def _path(self, photo: int) -> Path:
        require(self._holds(path := self.folder / self.names[photo]), f"{path}: it is no longer a file in the folder")
        return path

    def _by_name(self, records: list[RawSample]) -> dict[str, RawSample]:
        merged = {record.key: record for record in merge_repeats(records)}
        return {name: merged[key] for name in self.names if (key := path_key(self.folder / name)) in merged}

    def _convert(self, record: RawSample) -> PhotoLabels | None:
        """As training would read it, which takes the photo's size and orientation. None if they do not fit."""
        for sample in check_records([replace(record, boxes=list(record.boxes))], self.classes, Notes()):
            kinds = (
                CROWD if c else IGNORED if i else OBJECT for c, i in zip(sample.crowds, sample.ignored, strict=True)
            )
            shapes = zip(sample.labels, sample.boxes.tolist(), sample.outlines, kinds, strict=True)
            boxes = tuple(from_shape(f"old-{number}", *shape) for number, shape in enumerate(shapes))
            return PhotoLabels(sample.size, boxes, done=True)
        return None
