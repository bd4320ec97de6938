"""What an anomaly detector returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from handcraft.anomaly.columns import PLACE
from handcraft.core.registry import dispatch
from handcraft.detect.detections import Detections
from handcraft.detect.geometry import box_corners
from handcraft.detect.source import Source
from handcraft.kernels.buffers import Array

LABEL = "anomaly"
_SOFTNESS = 4.0  # the level that scores 0.75
_FRINGE = 1.5  # how far under the threshold a flaw's places may lie
_MOST_BOXES = 100


@dataclass(frozen=True, eq=False)
class Inspection:
    """The verdict on one image.

    Attributes:
        score: from 0 to 1, that of the worst place. Training puts the threshold at 0.5.
        anomalous: whether the score reaches the threshold.
        map: (height, width) float32, the score of each pixel. It is 0 outside what was judged.
        boxes: (n, 4) x1 y1 x2 y2 around the flaws, worst first. A good image has none.
        detections: those boxes with their scores.

    Example:
        >>> result = model.detect("part.png")
        >>> if result.anomalous:
        ...     print(result.score, result.boxes)
    """

    score: float
    anomalous: bool
    threshold: float
    size: tuple[int, int] = field(repr=False)  # the image's width and height
    levels: Array = field(repr=False)  # of each place of the view; see `to_scores`
    to_image: Array = field(repr=False)  # (2, 3), from the view's pixels
    source: Source = field(repr=False)

    @cached_property
    def map(self) -> Array:
        return self.map_at(self.size)

    def map_at(self, size: tuple[int, int]) -> Array:
        """The map, as if the image had this width and height."""
        to_grid = np.linalg.inv(np.vstack([self.to_image, (0, 0, 1)]))[:2] / PLACE
        to_grid[:, :2] *= np.divide(self.size, size)
        grid = Image.fromarray(to_scores(self.levels).astype(np.float32))
        return np.array(
            grid.transform(size, Image.Transform.AFFINE, to_grid.ravel().tolist(), Image.Resampling.BILINEAR)
        )

    @property
    def boxes(self) -> Array:
        return self.detections.boxes

    @cached_property
    def detections(self) -> Detections:
        if not self.anomalous:
            return Detections.empty()
        boxes, peaks = flawed_places(self.levels, min(to_level(self.threshold), float(self.levels.max())))
        return Detections(self.in_image(boxes), to_scores(peaks), np.full(len(peaks), LABEL))

    def in_image(self, boxes: Array) -> Array:
        """The upright boxes in the image that enclose (n, 4) boxes of the view."""
        corners = (box_corners(boxes) @ self.to_image[:, :2].T + self.to_image[:, 2]).clip(0, self.size)
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])

    def _repr_html_(self) -> str:
        return str(dispatch("html", self))


def to_scores(levels: Array | float) -> Array:
    """From levels, which are 0 at the trained threshold, to 0..1. Its long tails keep gross flaws in their order."""
    levels = np.asarray(levels, np.float64)
    return np.asarray(0.5 + 0.5 * levels / (abs(levels) + _SOFTNESS))


def to_level(score: float) -> float:
    return _SOFTNESS * (2 * score - 1) / max(1 - abs(2 * score - 1), 1e-9)


def flawed_places(levels: Array, least: float) -> tuple[Array, Array]:
    """Boxes in the view around the patches of places that reach `least`, and their peaks, worst first."""
    from scipy import ndimage

    patches, count = ndimage.label(levels >= least - _FRINGE, np.ones((3, 3)))
    peaks = np.full(count + 1, -np.inf)
    np.maximum.at(peaks, patches, levels)
    order = np.argsort(-peaks[1:], kind="stable")[:_MOST_BOXES]
    order, windows, boxes = order[peaks[1:][order] >= least], ndimage.find_objects(patches), []
    for index in order:
        window = windows[index]
        # A strong flaw raises its surroundings too, so its box ends part of the way up.
        high = levels[window] >= 0.35 * peaks[index + 1] + 0.65 * (max(least, levels.min()) - _FRINGE)
        y, x = np.nonzero(high & (patches[window] == index + 1))
        y, x = y + window[0].start, x + window[1].start
        boxes.append((x.min(), y.min(), x.max() + 1, y.max() + 1))
    return PLACE * np.array(boxes, float).reshape(-1, 4), peaks[1:][order]
