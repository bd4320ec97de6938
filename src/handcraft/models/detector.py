"""What every kind of detector has in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from handcraft.core.arguments import real_number, require, settle
from handcraft.detect.detections import Detections
from handcraft.detect.source import Source
from handcraft.image.depth import Bits, check_bits
from handcraft.io.frames import Frames, stream_frames
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.models.base import Predictor
from handcraft.models.training_record import TrainingRecord


class ScanOptions(NamedTuple):
    """`detect`'s options, checked."""

    threshold: float
    smallest: float | None
    largest: float | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detector(Predictor):
    """Finds objects. It is immutable, safe to share between threads, and can be pickled.

    `train_detector` makes one, and `load` reads one.

    Attributes:
        threshold: the least score that `detect` reports by default.
        bits: the depth or the range of the images that it was trained on, if they had over 8 bits.
        training: what it was trained on, and how it did in validation.

    Example:
        >>> detector = hc.load("face")
        >>> len(detector.detect("team.jpg"))
    """

    noun: ClassVar[str] = "a detector"

    threshold: float = 0.5
    bits: Bits = None  # the depth or the range of the deep images that it was trained on
    training: TrainingRecord = field(default_factory=TrainingRecord)
    image_hashes: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    image_signatures: Array = field(default_factory=lambda: np.zeros((0, 128), np.int8))  # to know near copies

    def __post_init__(self) -> None:
        require(isinstance(self.training, Mapping), "its training record is damaged")
        settle(self, training=TrainingRecord(**self.training), bits=check_bits(self.bits))
        real_number("threshold", self.threshold, 0, 1)
        self._freeze(image_hashes=(np.uint64, (len(self.image_hashes),)))
        self._freeze(image_signatures=(np.int8, (len(self.image_signatures), 128)))

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """The classes that it finds."""

    @property
    @abstractmethod
    def method(self) -> str:
        """The name under which it was trained."""

    @property
    def turns(self) -> bool:
        """Whether its detections have angles and corners of their own."""
        return False

    @property
    def any_angle(self) -> bool:
        """Whether it was trained to find turned objects, with or without their angles."""
        return self.turns

    def scanned_sizes(self, image_size: tuple[int, int]) -> tuple[float, float] | None:
        """The range of objects' shorter sides that it seeks by default in an image of (width, height), if it knows."""
        return None

    @abstractmethod
    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        """`detect`, for standard pixels that are not empty."""

    def detect(
        self,
        image: ImageLike,
        *,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> Detections:
        """Find the objects in an image.

        Args:
            image: a path, or an array that is grey (h, w) or RGB (h, w, 3).
            threshold: the least score, from 0 to 1. By default the model's own; 0 gives every candidate.
            min_size: the least length of an object's shorter side, in pixels, in place of what training chose.
            max_size: the greatest length of its longer side, likewise.

        Returns:
            The objects, best first: `boxes` (n, 4) as x1 y1 x2 y2, `corners` (n, 4, 2), `angles`, `scores`, `labels`.

        Example:
            >>> found = hc.load("face").detect("team.jpg", min_size=30)
            >>> sure = found[found.scores > 0.8]
        """
        options, pixels = self.check_options(threshold, min_size, max_size), load_image(image, self.bits)
        found = self.find(pixels, options) if pixels.size else Detections.empty(turned=self.turns)
        settle(found, source=Source(image, pixels))
        return found

    def stream(
        self,
        frames: Frames,
        *,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> Iterator[Detections]:
        """`detect` in each frame, in order and on all cores. Of a live source it takes the newest frame each time.

        Args:
            frames: a video file, a folder, any iterable of images, or a live source as `read_video` takes it.
            threshold: as in `detect`.
            min_size: as in `detect`.
            max_size: as in `detect`.

        Example:
            >>> counts = [len(found) for found in hc.load("face").stream("clip.mp4")]
        """
        self.check_options(threshold, min_size, max_size)
        return stream_frames(partial(self.detect, threshold=threshold, min_size=min_size, max_size=max_size), frames)

    def check_options(self, threshold: float | None, min_size: float | None, max_size: float | None) -> ScanOptions:
        """`detect`'s options, or an error that names the bad one."""
        smallest = None if min_size is None else real_number("min_size", min_size, 0, 1e6)
        largest = None if max_size is None else real_number("max_size", max_size, max(smallest or 0, 1), 1e6)
        least = self.threshold if threshold is None else real_number("threshold", threshold, 0, 1)
        return ScanOptions(least, smallest, largest)

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.labels)} by {self.method}>"
