"""What a classifier's file may ask of the machine. A few bytes of settings must not cost gigabytes or minutes."""

import math
from typing import Any

from handcraft.core.arguments import require
from handcraft.features.base import MAX_ENLARGED, MAX_VALUES

MAX_PARTS = 16


def check_classifier(classifier: Any) -> None:
    require(len(classifier.parts) <= MAX_PARTS, f"it has more than {MAX_PARTS} features")
    values = classifier.scorer.shape[1]
    for part in classifier.parts:
        least, most = (math.prod(part.size),) * 2 if part.size else part.pixels
        require(least <= min(most, MAX_ENLARGED), f"it enlarges images to {least:,} pixels")
        values = max(values, part.feature.max_values(most))
    require(values <= MAX_VALUES, f"its features give {values:,.0f} values, past the limit of {MAX_VALUES:,}")
