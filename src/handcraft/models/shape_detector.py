"""The detector that is made from one example of each class."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.detections import Detections
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners
from handcraft.detect.shape.match import match
from handcraft.detect.shape.template import SCALE_LIMITS, ShapeTemplate
from handcraft.kernels.buffers import Array
from handcraft.models.detector import Detector, ScanOptions

MAX_CLASSES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class ShapeDetector(Detector):
    """Locates rigid parts by their edges, with their angles, to a fraction of a pixel.

    Example:
        >>> found = hc.train_detector("part.png").detect("tray.png")
        >>> found.corners, found.angles
    """

    templates: tuple[ShapeTemplate, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < len(self.templates) <= MAX_CLASSES, f"it has {len(self.templates)} templates")
        require(all(isinstance(each, ShapeTemplate) for each in self.templates), "a template is something else")

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The classes that it finds."""
        return tuple(dict.fromkeys(template.label for template in self.templates))

    @property
    def method(self) -> str:
        """Always "shape"."""
        return "shape"

    @property
    def turns(self) -> bool:
        """Its detections have angles and corners of their own."""
        return True

    def scanned_sizes(self, image_size: tuple[int, int]) -> tuple[float, float]:
        """The range of its examples' shorter sides, over their scales."""
        sides = [min(template.size) * scale for template in self.templates for scale in template.scales]
        return min(sides), max(sides)

    def describe(self) -> list[str]:
        """The lines that `handcraft inspect` prints."""
        heading = f"Detector of {', '.join(self.labels)}; method shape; threshold {self.threshold:g}"
        return [heading, f"Trained on {self.training.data or 'an example'}", *map(describe_template, self.templates)]

    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        """`detect`, for standard pixels that are not empty."""
        templates = list(self._sought(options))
        rectangles, scores, indices = match(templates, pixels, options.threshold)
        boxes = enclosing_boxes(rectangle_corners(rectangles)).clip(0, pixels.shape[1::-1] * 2)
        return Detections(boxes, scores, np.array([templates[index].label for index in indices], str), rectangles)

    def _sought(self, options: ScanOptions) -> Iterator[ShapeTemplate]:
        """The templates, with `min_size` and `max_size` in place of the ends of their ranges of scales."""
        for template in self.templates:
            low = (
                max(options.smallest / min(template.size), SCALE_LIMITS[0]) if options.smallest else template.scales[0]
            )
            high = min(options.largest / max(template.size), SCALE_LIMITS[1]) if options.largest else template.scales[1]
            if low <= high:
                yield template if (low, high) == template.scales else _rescaled(template, low, high)


@lru_cache(64)
def _rescaled(template: ShapeTemplate, low: float, high: float) -> ShapeTemplate:
    return replace(template, scales=(low, high))


def describe_template(template: ShapeTemplate) -> str:
    (first, last), (low, high) = template.angles, template.scales
    angles = "any angle" if last - first >= 360 else f"{first:g}° to {last:g}°"
    sizes = "the example's size" if low == high == 1 else f"{low:g} to {high:g} times the example's size"
    likeness = "round" if template.round else f"alike every {360 / template.symmetry:.4g}°"
    symmetry = f"; {likeness}{', but for small marks' * bool(len(template.marks))}" * (template.symmetry > 1)
    points = f"{template.counts[0]:,} edge points, searched at 1/{2 ** (len(template.counts) - 1)} size"
    points = points.replace("1/1 size", "full size")
    return f"{template.label}: {template.size[0]:g}×{template.size[1]:g}, {points}; {angles}, at {sizes}{symmetry}"
