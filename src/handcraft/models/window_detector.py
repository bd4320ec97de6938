"""The sliding-window detector."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.core.arguments import real_number, require
from handcraft.detect.detections import Detections
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.suppression import suppress
from handcraft.detect.template import MIN_SCALE, Candidates, Template, scan_templates
from handcraft.image.planes import to_planes
from handcraft.kernels.buffers import Array
from handcraft.models.detector import Detector, ScanOptions
from handcraft.models.detector_description import describe_detector

MAX_TEMPLATES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class WindowDetector(Detector):
    """Slides a template for each shape of each class over one pyramid."""

    templates: tuple[Template, ...]
    image_side: float | None = None  # of the training scenes; larger images are also scanned for larger objects

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < len(self.templates) <= MAX_TEMPLATES, f"it has {len(self.templates)} templates")
        require(all(isinstance(template, Template) for template in self.templates), "a template is something else")
        require(len({template.scorer.method for template in self.templates}) == 1, "it mixes methods")
        real_number("image_side", self.image_side or 1, 1)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(template.label for template in self.templates))

    @property
    def method(self) -> str:
        return self.templates[0].scorer.method

    def describe(self) -> list[str]:
        """The lines that `handcraft inspect` prints."""
        return list(describe_detector(self.templates, self.threshold, self.training))

    def pyramid(self, pixels: Array) -> Pyramid:
        colour = any(template.needs_colour for template in self.templates)
        return Pyramid(to_planes(pixels, colour=colour))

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

    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        pyramid, (threshold, smallest, largest) = self.pyramid(pixels), options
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
            return Detections.empty()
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
