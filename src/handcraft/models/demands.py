"""What a classifier's file may ask of the machine. A few bytes of settings must not cost gigabytes or minutes."""

import math
from typing import Any

import numpy as np

from handcraft.core.arguments import require

MAX_PARTS = 16
MAX_VALUES = 1 << 22  # in a classifier's vector, and in any that it is made from
MAX_ENLARGED = 1 << 20  # pixels to which an image may be brought
MAX_SCALES = 16  # circles, patch sizes or grids in one feature
MAX_PATCH_VALUES = 1 << 28  # of one image's local descriptors
MAX_REGIONS = 4096


def check_classifier(classifier: Any) -> None:
    require(len(classifier.parts) <= MAX_PARTS, f"it has more than {MAX_PARTS} features")
    values = classifier.scorer.shape[1]
    for part in classifier.parts:
        least, most = (math.prod(part.size),) * 2 if part.size else part.pixels
        require(least <= min(most, MAX_ENLARGED), f"it enlarges images to {least:,} pixels")
        values = max(values, _length(part.feature, most))
    require(values <= MAX_VALUES, f"its features give {values:,.0f} values, past the limit of {MAX_VALUES:,}")


def _length(feature: Any, pixels: int) -> float:
    """About how many values `feature` gives for an image of that area. Kinds go by name, which spares imports."""
    feature = getattr(feature, "settings", feature)
    for name in ("points", "radius", "bin_sizes", "pyramid", "types"):
        require(np.size(getattr(feature, name, ())) <= MAX_SCALES, f"it lists more than {MAX_SCALES} {name}")
    require(_area(getattr(feature, "grid", 1)) <= MAX_REGIONS, f"its grid has more than {MAX_REGIONS:,} regions")
    match type(feature).__name__:
        case "PCA":
            return _length(feature.feature, pixels)
        case "HOG":
            if feature.size is not None:
                require((pixels := _area(feature.size)) <= MAX_ENLARGED, f"it enlarges images to {pixels:,} pixels")
            # Overlapping blocks visit each pixel several times.
            return pixels * _area(feature.block) * max(feature.bins / _area(feature.cell), 1 / 64)
        case "Haar":
            return min(math.prod(feature.window or (pixels,)) ** 2 / 2, feature.count or math.inf)
        case "DenseSIFT" | "Textons":
            return pixels / feature.step**2 * len(feature.sides) * feature.length
        case "LBP":
            points, circles = int(np.max(feature.points)), max(np.size(feature.points), np.size(feature.radius))
            bins = 2**points if feature.method in ("default", "ror") else points**2
            return feature.levels * _area(feature.grid) * circles * bins * (2 if feature.completed else 1)
        case "BagOfWords" | "SpatialPyramid" | "VLAD" | "FisherVector":
            patches = _length(feature.local, min(pixels, MAX_ENLARGED))
            require(patches <= MAX_PATCH_VALUES, f"its patches hold more than {MAX_PATCH_VALUES:,} values an image")
            return feature.length
    return 0


def _area(sides: Any) -> int:
    return math.prod(map(int, np.broadcast_to(sides, 2)))
