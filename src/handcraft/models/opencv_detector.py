"""One of OpenCV's cascades as a detector, which gives the boxes of OpenCV's default `detectMultiScale`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.detections import Detections
from handcraft.detect.frame import WindowLayout
from handcraft.detect.template import MAX_HITS, Template
from handcraft.kernels.buffers import Array
from handcraft.models.detector import ScanOptions
from handcraft.models.window_detector import WindowDetector
from handcraft.opencv.cascade_reader import read_cascade
from handcraft.opencv.grouping import clip_groups, group_boxes
from handcraft.opencv.scan_plan import opencv_hits

_SCALE_FACTOR = 1.1
_EVEN_ODDS = 4  # the neighbours that score 0.5, which is OpenCV's default of more than three


@dataclass(frozen=True, eq=False, repr=False)
class OpenCVDetector(WindowDetector):
    """A box with n neighbours scores n / (n + 4)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.templates) == 1 and isinstance(self.templates[0].scorer, Cascade), "it is not one cascade")

    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        pyramid, (threshold, smallest, largest) = self.pyramid(pixels), options
        cascade: Any = self.templates[0].scorer
        low, high = math.ceil(smallest or 0), math.floor(largest or 0)
        needed = math.ceil(_EVEN_ODDS * threshold / max(1 - threshold, 1e-9) - 1e-9)
        hits = opencv_hits(pyramid, cascade, _SCALE_FACTOR, (low, low), (high, high), MAX_HITS)
        boxes, counts, _ = clip_groups(group_boxes(*hits, max(needed - 1, 0)), pyramid.size)
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        found = Detections(corners, counts / (counts + _EVEN_ODDS), np.repeat(self.labels, len(counts)))
        return found[np.argsort(-counts, kind="stable")]


def read_opencv_detector(path: Path) -> OpenCVDetector:
    cascade = read_cascade(path)
    label = path.stem.removeprefix("haarcascade_").removeprefix("lbpcascade_")
    return OpenCVDetector((Template(label, cascade, WindowLayout(cascade.window, cascade.window), (1.0, 1e6)),))
