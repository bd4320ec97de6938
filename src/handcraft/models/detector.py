"""The detector: templates that share one pyramid."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from handcraft.checked import Checked, require
from handcraft.data.frames import Frames, stream_frames
from handcraft.data.images import ImageLike, load_image
from handcraft.detect.detections import Detections
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.suppression import suppress
from handcraft.detect.template import MIN_SCALE, Candidates, Template, scan_templates
from handcraft.errors import real_number, whole_number
from handcraft.files import PathLike
from handcraft.image.planes import to_planes
from handcraft.kernels.buffers import Array
from handcraft.models.detector_description import describe_detector
from handcraft.models.file import write_record

MAX_TEMPLATES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Detector(Checked):
    """Finds objects. It is immutable, safe to share between threads, and can be pickled."""

    templates: tuple[Template, ...]
    threshold: float = 0.5
    bits: int | None = None  # the depth of the 16-bit images that it was trained on
    image_side: float | None = None  # of the training scenes; larger images are also scanned for larger objects
    training: Mapping[str, Any] = field(default_factory=dict)  # what it was trained on, and how well it validated
    image_hashes: Array = field(default_factory=lambda: np.zeros(0, np.uint64))

    def __post_init__(self) -> None:
        require(0 < len(self.templates) <= MAX_TEMPLATES, f"it has {len(self.templates)} templates")
        require(all(isinstance(template, Template) for template in self.templates), "a template is something else")
        require(len({template.scorer.method for template in self.templates}) == 1, "it mixes methods")
        require(isinstance(self.training, Mapping), "its training record is damaged")
        real_number("threshold", self.threshold, 0, 1)
        whole_number("bits", self.bits or 16, 8, 16)
        real_number("image_side", self.image_side or 1, 1)
        self._freeze(image_hashes=(np.uint64, (len(self.image_hashes),)))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(template.label for template in self.templates))

    @property
    def method(self) -> str:
        return self.templates[0].scorer.method

    @cached_property
    def fingerprints(self) -> frozenset[str]:
        """Of the images that it was trained on."""
        return frozenset(f"{value:016x}" for value in self.image_hashes.tolist())

    def detect(
        self,
        image: ImageLike,
        *,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> Detections:
        """Find the objects in an image: a path, or an array that is grey or RGB.

        `threshold` is the least score, by default the model's own; 0 gives every candidate. `min_size` limits an
        object's shorter side and `max_size` its longer one, in pixels, in place of the sizes that training chose.
        """
        threshold, smallest, largest = self.check_options(threshold, min_size, max_size)
        pyramid = self.pyramid(image)
        if min(pyramid.size) == 0:
            return _nothing()
        return self._find(pyramid, threshold, smallest, largest)

    def stream(
        self,
        frames: Frames,
        *,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> Iterator[Detections]:
        """`detect` in each frame of a video file, a folder or any iterable of images: in order, on all cores."""
        self.check_options(threshold, min_size, max_size)
        return stream_frames(partial(self.detect, threshold=threshold, min_size=min_size, max_size=max_size), frames)

    def check_options(
        self, threshold: float | None, min_size: float | None, max_size: float | None
    ) -> tuple[float, Any, Any]:
        """`detect`'s options, or an error that names the bad one."""
        smallest = None if min_size is None else real_number("min_size", min_size, 0, 1e6)
        largest = None if max_size is None else real_number("max_size", max_size, max(smallest or 0, 1), 1e6)
        return self.threshold if threshold is None else real_number("threshold", threshold, 0, 1), smallest, largest

    def save(self, path: PathLike) -> None:
        """Write the model. A file that is already there stays whole until the new one is complete."""
        write_record(self, path)

    def describe(self) -> list[str]:
        """The lines that `handcraft inspect` prints."""
        return list(describe_detector(self.templates, self.threshold, self.training))

    def pyramid(self, image: ImageLike) -> Pyramid:
        colour = any(template.needs_colour for template in self.templates)
        return Pyramid(to_planes(load_image(image, self.bits), colour=colour))

    def candidates(
        self, pyramid: Pyramid, smallest: float | None = None, largest: float | None = None
    ) -> list[Candidates]:
        """Each template's boxes and evidence, before refinement and calibration."""
        return scan_templates(pyramid, self.templates, self.scan_ranges(pyramid, smallest, largest))

    def scan_ranges(
        self, pyramid: Pyramid, smallest: float | None = None, largest: float | None = None
    ) -> list[tuple[float, float]]:
        """The least and the greatest scale at which each template is scanned."""
        growth = max(1, math.sqrt(math.prod(pyramid.size)) / self.image_side) if self.image_side else 1
        ranges = []
        for template in self.templates:
            (low, high), sides = template.scales, template.frame.object
            low = max(smallest / min(sides), MIN_SCALE) if smallest else low
            high = largest / max(sides) if largest else high * growth if low <= high * growth else math.inf
            ranges.append((low if smallest or low <= high else max(high, MIN_SCALE), high))
        return ranges

    def _find(self, pyramid: Pyramid, threshold: float, smallest: float | None, largest: float | None) -> Detections:
        found = []
        for template, (boxes, evidence) in zip(
            self.templates, self.candidates(pyramid, smallest, largest), strict=True
        ):
            scores = template.scores(evidence) if len(evidence) else evidence
            kept = (scores >= threshold).nonzero()[0]
            boxes, scores = boxes[kept], scores[kept]
            found.append((template.refiner.refine(pyramid, boxes) if template.refiner and len(kept) else boxes, scores))
        return self.merge(found, pyramid.size)

    def merge(self, found: Sequence[tuple[Array, Array]], size: tuple[int, int]) -> Detections:
        """Each template's (boxes, scores) as one result: cut to the image, best first, one box to an object."""
        if not any(counts := [len(scores) for _, scores in found]):
            return _nothing()
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        boxes, classes = np.minimum(np.maximum(boxes, 0), size * 2), self._classes.repeat(counts)
        order = (-scores).argsort(kind="stable")
        order = order[((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]))[order]]
        overlap = max(template.overlap for template in self.templates)
        order = order[suppress(boxes[order], overlap, classes[order]) == np.arange(len(order))]
        return Detections(boxes[order], scores[order], np.array(self.labels)[classes[order]])

    @cached_property
    def _classes(self) -> Array:
        """Each template's place in `labels`."""
        return np.array([self.labels.index(template.label) for template in self.templates])

    def _repr_html_(self) -> str:
        from handcraft.report.notebook import model_html

        return model_html(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(self.labels)} by {self.method}>"


def _nothing() -> Detections:
    return Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, str))
