"""Whether there is enough background to learn from, and to measure false positives on."""

import math
from collections.abc import Sequence

from handcraft.datasets.dataset import Sample
from handcraft.train.detect.job import Job

_USUAL_PHOTO = 640 * 480
_FEWEST_PHOTOS = 2  # the least background, in usual photos


def distinct_windows(samples: Sequence[Sample]) -> int:
    """About one to a pixel, over all scales. Tiling, flipping and relighting add none that are really new."""
    return sum(math.prod(sample.size) for sample in samples)


def check_backgrounds(job: Job) -> None:
    """Crops have no other source of negatives."""
    pixels = distinct_windows(job.backgrounds.samples if job.backgrounds else ())
    if pixels < _FEWEST_PHOTOS * _USUAL_PHOTO:
        job.progress.note(
            f"There is too little background: {pixels:,} pixels in all, where one 640×480 photo has {_USUAL_PHOTO:,}. "
            "Expect many more false detections than the figures below suggest. Give 50 or more photos without the "
            "object, of the kind that it will be sought in."
        )
