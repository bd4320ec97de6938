"""Measuring how far the training images spread, to know later what is unlike them all."""

import numpy as np

from handcraft.kernels.threads import chunks
from handcraft.models.familiar import FamiliarRange, contrast, distances
from handcraft.train.classify.learners import Learner
from handcraft.train.classify.photos import Photos

_MARGIN = 1.5
_DIMMEST = 0.25  # of the least contrast in training


def fit_familiar_range(learner: Learner, photos: Photos) -> FamiliarRange:
    """The altered copies count too, so that other light or distance is no surprise."""
    centres, reaches = [], []
    for index, count in enumerate(np.bincount(photos.classes)):
        rows = np.flatnonzero(learner.classes == index)
        pieces = [rows[piece] for piece in chunks(len(rows), 256)]
        centre = sum(learner.vectors[piece].sum(axis=0, dtype=float) for piece in pieces) / len(rows)
        spread = np.concatenate([distances(learner.vectors[piece], centre, learner.scales) for piece in pieces])
        centres.append(centre)
        reaches.append(np.quantile(spread, 0.99) * (count + 1) / (count - 1))  # a few images understate their class
    radii = _MARGIN * np.maximum(reaches, np.median(reaches)) + 0.01
    least = min(map(contrast, photos.pixels))
    return FamiliarRange(np.array(centres), learner.scales, radii, _DIMMEST * float(least))
