"""The sliding-window detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.core.arguments import real_number, require
from handcraft.detect.detections import Detections
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.suppression import suppress
from handcraft.detect.template import Candidates, Template, scan_range, scan_templates, scores_of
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

    @property
    def any_angle(self) -> bool:
        return any(template.frame.turning for template in self.templates)

    def scanned_sizes(self, image_size: tuple[int, int]) -> tuple[float, float]:
        ranges = [
            np.multiply(scan_range(each.frame, each.scales, image_size, self.image_side), min(each.frame.object))
            for each in self.templates
        ]
        return float(np.min(ranges)), float(np.max(ranges))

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
        size, side = pyramid.size, self.image_side
        return [scan_range(each.frame, each.scales, size, side, smallest, largest) for each in self.templates]

    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        pyramid, (threshold, smallest, largest) = self.pyramid(pixels), options
        found = []
        for template, (boxes, evidence) in zip(
            self.templates, self.candidates(pyramid, smallest, largest), strict=True
        ):
            scores = scores_of(evidence, template.calibration) if len(evidence) else evidence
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
