"""The one type that every annotation format is read into."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from handcraft.io.images import load_image
from handcraft.kernels.buffers import Array


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its objects. A background has no boxes; a crop has one, around its object."""

    name: str  # for messages
    image: Path | Array
    size: tuple[int, int]  # (width, height), upright
    source: str  # samples of one source, such as a crop and its mirror image, stay on one side of a split
    boxes: Array = field(default_factory=lambda: np.zeros((0, 4)))  # (n, 4) x1 y1 x2 y2, upright, inside the image
    labels: tuple[str, ...] = ()
    ignored: Array = field(default_factory=lambda: np.zeros(0, bool))  # neither a positive nor a false alarm
    crowds: Array = field(default_factory=lambda: np.zeros(0, bool))  # ignored boxes that hold many objects
    colour: bool = False  # whether its channels really differ
    fingerprint: str = ""  # of the pixels, to recognise a training image later
    bits: int | None = None  # the depth of 16-bit files, inferred from the whole set
    outlines: tuple[Array | None, ...] = ()  # for each box: (points, 2) if it was drawn as a polygon, a mask or turned

    def pixels(self) -> Array:
        return load_image(self.image, self.bits)


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str  # the path that it was read from
    format: str
    samples: tuple[Sample, ...]
    labels: tuple[str, ...]  # the classes that have boxes, sorted
    crops: bool = False  # each image is one object, so there are no scenes to learn sizes or negatives from
    split: str = ""  # which of the set's own splits this is, if it has any
    notes: tuple[str, ...] = ()  # what was repaired or left out, for the user

    @property
    def bits(self) -> int | None:
        return max((sample.bits for sample in self.samples if sample.bits), default=None)
