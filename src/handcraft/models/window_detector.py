"""The sliding-window detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from handcraft.core.arguments import real_number, require
from handcraft.detect.detections import Detections
from handcraft.detect.pyramid import Hits, Level, Pyramid
from handcraft.detect.scorer import Scan
from handcraft.detect.suppression import suppress
from handcraft.detect.template import Template, plan_scan, scan_range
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
        return Pyramid(to_planes(pixels, colour=self._needs_colour))

    def hits(
        self, pyramid: Pyramid, smallest: float | None = None, largest: float | None = None
    ) -> tuple[tuple[Level, ...], list[Hits]]:
        """The levels that are scanned, and each template's hits on them."""
        levels, scan = _planned(self, pyramid.size, smallest, largest)
        return levels, scan(pyramid)

    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        pyramid, (threshold, smallest, largest) = self.pyramid(pixels), options
        levels, hits = self.hits(pyramid, smallest, largest)
        found = []
        for template, own in zip(self.templates, hits, strict=True):
            boxes, scores = template.detections(own, levels, threshold)
            found.append(
                (template.refiner.refine(pyramid, boxes) if template.refiner and len(boxes) else boxes, scores)
            )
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

    @cached_property
    def _needs_colour(self) -> bool:
        return any(template.needs_colour for template in self.templates)


@lru_cache(maxsize=64)
def _planned(
    detector: WindowDetector, size: tuple[int, int], smallest: float | None, largest: float | None
) -> tuple[tuple[Level, ...], Scan]:
    templates, kind = detector.templates, type(detector.templates[0].scorer)
    ranges = tuple(
        scan_range(each.frame, each.scales, size, detector.image_side, smallest, largest) for each in templates
    )
    levels, spans = plan_scan(size, tuple(each.frame for each in templates), ranges, kind.scale_ratio)
    return levels, kind.plan(levels, [each.scorer for each in templates], spans)
