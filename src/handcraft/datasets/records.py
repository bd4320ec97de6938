"""What an annotation file says, before anything is checked against the images."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.core.errors import HandcraftError
from handcraft.io.text import finite_numbers
from handcraft.kernels.buffers import Array

Corners = tuple[float, float, float, float]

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


@dataclass(eq=False)
class Record:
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

    def add(
        self,
        place: str,
        label: Any,
        shape: Callable[[Any], Corners],
        values: Any,
        *,
        ignored: bool = False,
        crowd: bool = False,
    ) -> None:
        """Add the box `shape(values)`. If that fails, it is lost."""
        try:
            name = class_name(label)
        except HandcraftError as error:
            raise HandcraftError(f"{place}: {error}") from None
        try:
            box = RawBox(place, name, shape(values), ignored or crowd, crowd)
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


def from_corners(values: Any) -> Corners:
    if not isinstance(values, list | tuple) or len(values) != 4:
        raise HandcraftError(f"a box needs four numbers, not {values!r:.60}")
    x1, y1, x2, y2 = finite_numbers(values)
    return x1, y1, x2, y2


def from_corner_and_size(values: Any) -> Corners:
    x, y, width, height = from_corners(values)
    return x, y, x + width, y + height


def from_centre_and_size(values: Any) -> Corners:
    x, y, width, height = from_corners(values)
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def from_outline(values: Iterable[Any]) -> Corners:
    """The box that encloses the points x, y, x, y, ..."""
    numbers = finite_numbers(values)
    if len(numbers) < 4 or len(numbers) % 2:
        raise HandcraftError(f"an outline needs two or more x, y pairs, not {len(numbers)} numbers")
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def turned(corners: Corners, degrees: Any, *, ellipse: bool = False) -> Corners:
    """The box that encloses a rectangle, or the ellipse within it, once turned about its centre."""
    angle = math.radians(finite_numbers([degrees or 0])[0])
    if not angle:
        return corners
    x1, y1, x2, y2 = corners
    cos, sin, width, height = abs(math.cos(angle)), abs(math.sin(angle)), abs(x2 - x1), abs(y2 - y1)
    reaches = (width * cos, height * sin), (width * sin, height * cos)
    sides = [math.hypot(*reach) if ellipse else sum(reach) for reach in reaches]
    return from_centre_and_size([(x1 + x2) / 2, (y1 + y2) / 2, *sides])
