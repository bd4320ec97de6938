"""The one type that all labelled images are read into: with boxes, outlines, masks, or one label each."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from handcraft.image.depth import Bits
from handcraft.io.images import load_image
from handcraft.kernels.buffers import Array

Label = str | int


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and what is known of it. A background has no boxes; a crop has one, around its object."""

    name: str  # for messages
    image: Path | Array
    size: tuple[int, int]  # (width, height), upright
    source: str  # the first of its near-copies and its group, which all stay on one side of a split
    boxes: Array = field(default_factory=lambda: np.zeros((0, 4)))  # (n, 4) x1 y1 x2 y2, upright, inside the image
    labels: tuple[str, ...] = ()
    ignored: Array = field(default_factory=lambda: np.zeros(0, bool))  # neither a positive nor a false alarm
    crowds: Array = field(default_factory=lambda: np.zeros(0, bool))  # ignored boxes that hold many objects
    colour: bool = False  # whether its channels really differ
    fingerprint: str = ""  # of the pixels, to recognise a training image later
    bits: Bits = None  # the scale of an image of more than 8 bits, judged from the whole set
    outlines: tuple[Array | None, ...] = ()  # for each box: (points, 2) if it was drawn as a polygon, a mask or turned
    empty: bool = False  # its file vouches that it holds no object, rather than just listing it without boxes
    label: Label = ""  # of the whole image
    mask: Path | None = None  # an image that is not black where this one is flawed
    group: str = ""  # as the user named it
    thumbnail: Array | None = field(default=None, repr=False)  # to seek its near-copies
    signature: bytes = field(default=b"", repr=False)  # for a model to keep; none if most of its class would match it

    def pixels(self) -> Array:
        return load_image(self.image, self.bits)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked images with their labels, as `read_dataset` gives them."""

    name: str  # the path that it was read from
    format: str
    samples: tuple[Sample, ...]
    labels: tuple[str, ...]  # the classes of its boxes or else of its images, sorted
    crops: bool = False  # each image is one object, so there are no scenes to learn sizes or negatives from
    split: str = ""  # which of the set's own splits this is, if it has any
    notes: tuple[str, ...] = ()  # what was repaired or left out, for the user

    @property
    def bits(self) -> Bits:
        return next((sample.bits for sample in self.samples if sample.bits), None)
