"""Measuring how far the training images spread, to know later what is unlike them all."""

from collections.abc import Sequence

import numpy as np

from handcraft.image.changes import CHANGES
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.vocabulary import kmeans
from handcraft.models.familiar import FamiliarRange, contrast
from handcraft.models.preprocessing import Part
from handcraft.train.classify.learners import Learner
from handcraft.train.classify.photos import Photos

_CENTRES = 12
_SKETCH = 64  # dimensions in which the clusters are found
_CHANGED = 10  # images that also count blurred, noisy, turned and so on
_LEAST_VARIANCE = 0.1  # of the values' mean variance
_DIMMEST = 0.25  # of the least contrast in training


def fit_familiar_range(learner: Learner, parts: Sequence[Part], photos: Photos, folds: Array) -> FamiliarRange:
    """Cluster the images and their altered copies, and reach well past where held-out ones lie."""
    random, scales = np.random.default_rng(photos.seed), _scales(learner)
    some = random.permutation(len(folds))[:_CHANGED]
    changed = np.concatenate(parallel_map(lambda index: _changed_vectors(parts, photos, index), some.tolist()))
    pieces = [learner.vectors[rows] for rows in chunks(len(learner.vectors), 256)] + [changed]
    starts = np.cumsum([len(piece) for piece in pieces[:-1]])
    folds = np.concatenate([folds.repeat(photos.views), folds[some].repeat(len(CHANGES))])
    origin, axes = learner.vectors[0], random.standard_normal((len(scales), _SKETCH), np.float32) * scales[:, None]
    sketches = np.concatenate([(piece - origin) @ axes for piece in pieces])
    clusters = _squared_distances(sketches, kmeans(sketches, _CENTRES, random)).argmin(axis=1)
    clusters = np.unique(clusters, return_inverse=True)[1]
    members = np.zeros((len(folds), folds.max() + 1, clusters.max() + 1), np.float32)
    members[np.arange(len(folds)), folds, clusters] = 1
    sums = np.zeros((*members.shape[1:], len(scales)), np.float32)
    for own, piece in zip(np.split(members, starts), pieces, strict=True):
        sums += np.tensordot(own, (piece - origin) * scales, (0, 0))
    counts = members.sum(axis=0)[..., None]

    distances = np.empty(len(folds))
    for fold, (others, total) in enumerate(zip(counts.sum(axis=0) - counts, sums.sum(axis=0) - sums, strict=True)):
        centres = total[others[:, 0] > 0] / others[others[:, 0] > 0]
        for piece, own, out in zip(pieces, np.split(folds == fold, starts), np.split(distances, starts), strict=True):
            out[own] = np.sqrt(_squared_distances((piece[own] - origin) * scales, centres).min(axis=1))
    radius = _reach(distances, np.append(learner.classes, np.full(len(changed), -1)))
    plain = slice(0, len(learner.vectors), photos.views)
    least = min(_reach(distances[plain], learner.classes[plain]), radius)
    radii = [_reach(distances[own], clusters[own]) for own in (clusters == each for each in np.unique(clusters))]
    centres = origin + sums.sum(axis=0) / counts.sum(axis=0) / scales
    return FamiliarRange(centres, scales, np.clip(radii, least, radius), _DIMMEST * min(map(contrast, photos.pixels)))


def _scales(learner: Learner) -> Array:
    """A value that hardly varies in training, such as the share of a colour that never occurs, tells the most."""
    variances = learner.variances * np.square(learner.scales) + 1e-12
    weights = 1 / (variances + _LEAST_VARIANCE * variances.mean())
    return (learner.scales * np.sqrt(weights * variances.sum() / (weights @ variances))).astype(np.float32)


def _reach(distances: Array, classes: Array) -> float:
    """The longer the tail of the distances, the further a new image may lie. A rare class counts in full."""
    usual, far = np.quantile(distances, (0.5, 0.99))
    far = max(far, *(np.quantile(distances[classes == index], 0.9) for index in np.unique(classes)))
    return float(max(1.1 * far, far + (far - usual) / 2)) + 0.01


def _changed_vectors(parts: Sequence[Part], photos: Photos, index: int) -> Array:
    random = np.random.default_rng([photos.seed, index])
    copies = (change(photos.pixels[index], random) for change in CHANGES.values())
    return np.array([np.concatenate([part.describe(copy) for part in parts]) for copy in copies])


def _squared_distances(points: Array, centres: Array) -> Array:
    return (np.square(points).sum(axis=1)[:, None] + np.square(centres).sum(axis=1) - 2 * points @ centres.T).clip(0)
