"""What an annotation file says, before anything is checked against the images."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.core.errors import HandcraftError
from handcraft.datasets.shapes import Corners, Shape
from handcraft.io.text import finite_numbers
from handcraft.kernels.buffers import Array

MAX_BOXES = 100_000  # in one image
MAX_LABEL = 255  # characters
_BLANK = re.compile(r"[\s\x00-\x1f]")


class RawBox(NamedTuple):
    place: str  # the file, and the line or object
    label: str  # empty if the file names none
    corners: Corners | None  # None for an object whose box could not be read
    ignored: bool = False
    crowd: bool = False
    fault: str = ""  # why it could not
    outline: Array | None = None
    degrees: float = 0  # a clockwise turn that a box in fractions still needs, once it is in pixels


@dataclass(eq=False)
class RawSample:
    """One image, as an annotation file describes it."""

    format: str
    place: str
    image: Path | Array | None  # None if it was not found
    fault: str = ""  # why it was not
    boxes: list[RawBox] = field(default_factory=list)
    size: tuple[int, int] | None = None  # (width, height), if the file declares it
    fractions: bool = False  # corners are shares of the width and height
    split: str = ""
    remark: str = ""  # a kind of note to count this image under, if it is used
    empty: bool = False  # the file says that it holds no object, rather than just giving none
    unfinished: bool = False  # the file says that nobody has labelled it
    scored: bool = False  # every box has a score, so a model made them
    upright: bool = False  # the tool shows photos upright, whatever size it declares
    origin: Path | None = None  # its annotation file, or that file's folder if each image has its own
    file: Path | None = None  # its annotation file
    tags: tuple[str, ...] = ()  # the classes given to the whole image
    label: str = ""  # its class, if it has exactly one
    group: str = ""  # images of one group stay on one side of a split
    mask: Path | None = None

    @property
    def key(self) -> str:
        """The same for all records of one image."""
        return path_key(self.image) if isinstance(self.image, Path) else f"record {id(self)}"

    def tag(self, labels: Iterable[Any]) -> None:
        self.tags = tuple(dict.fromkeys(filter(None, (self._name(self.place, label) for label in labels))))
        self.label = self.tags[0] if len(self.tags) == 1 else ""

    def add(
        self,
        place: str,
        label: Any,
        shape: Callable[[Any], Shape],
        values: Any,
        *,
        ignored: bool = False,
        crowd: bool = False,
    ) -> None:
        """Add the box `shape(values)`. If that fails, it is lost."""
        name = self._name(place, label)
        try:
            corners, outline = shape(values)
            box = RawBox(place, name, corners, ignored or crowd, crowd, outline=outline)
        except HandcraftError as error:
            box = RawBox(place, name, None, fault=str(error))
        self.append(box)

    def lose(self, place: str, fault: str) -> None:
        """Remember an object whose box cannot be read, so that it is never taken for background."""
        self.append(RawBox(place, "", None, fault=fault))

    def append(self, box: RawBox) -> None:
        if len(self.boxes) == MAX_BOXES:
            raise HandcraftError(f"{box.place}: past the limit of {MAX_BOXES:,} boxes in one image")
        self.boxes.append(box)

    @staticmethod
    def _name(place: str, label: Any) -> str:
        try:
            return class_name(label)
        except HandcraftError as error:
            raise HandcraftError(f"{place}: {error}") from None


def path_key(path: Path) -> str:
    return os.path.normpath(path.absolute())


def class_name(label: Any) -> str:
    """One spelling for names that look the same: macOS parts accents from letters, and web pages have odd spaces."""
    name = "" if label is None else str(label)
    if len(name) > MAX_LABEL:
        raise HandcraftError(f"the class name {name!r:.40}... is past the limit of {MAX_LABEL} characters")
    return unicodedata.normalize("NFC", _BLANK.sub(" ", name).strip())


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """A declared image size, or None for the zeros and blanks that tools write when they don't know it."""
    try:
        across, down = map(round, finite_numbers((width, height)))
    except HandcraftError:
        return None
    return (across, down) if across > 0 and down > 0 else None
