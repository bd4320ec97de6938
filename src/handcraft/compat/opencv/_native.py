"""A handcraft detector, answering in the terms of `detectMultiScale`."""

import numpy as np

from handcraft.core.arguments import Pair
from handcraft.kernels.buffers import Array
from handcraft.models.detector import Detector
from handcraft.models.window_detector import WindowDetector
from handcraft.opencv.grouping import Groups

_AT_THRESHOLD = 4  # the neighbours of a box at the model's threshold: the fewest that OpenCV's default keeps
_LARGEST = 1e6


def native_groups(detector: Detector, pixels: Array, neighbours: int, smallest: Pair, largest: Pair) -> Groups:
    """A box's neighbours grow in step with the odds of its score, so `minNeighbors` still trades misses for errors."""
    usual = min(max(detector.threshold, 1e-6), 1 - 1e-6)
    odds_each = usual / (1 - usual) / _AT_THRESHOLD
    needed = max(neighbours, 0) + 1
    # As in OpenCV, a small minSize never enlarges the image beyond what the model does by itself.
    templates = detector.templates if isinstance(detector, WindowDetector) else ()
    own = min((template.scales[0] * min(template.frame.object) for template in templates), default=0)
    low = min(min(smallest), _LARGEST) if min(smallest) > own else None
    found = detector.detect(
        pixels[..., ::-1] if pixels.ndim == 3 else pixels,
        threshold=detector.threshold if needed == _AT_THRESHOLD else 1 - 1 / (1 + needed * odds_each),
        min_size=low,
        max_size=min(max(*largest, low or 1), _LARGEST) if all(largest) else None,
    )
    boxes = np.rint(found.boxes).astype(np.int32)
    boxes[:, 2:] -= boxes[:, :2]
    counts = found.scores / np.maximum(1 - found.scores, 1e-9) / odds_each
    return Groups(boxes, counts.clip(needed, 2**31 - 1).astype(np.int32), found.scores)
