"""What the labelled scenes show before anything is trained: each object's place and pose."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.geometry import upright_rectangles
from handcraft.kernels.buffers import Array
from handcraft.train.detect.job import Job
from handcraft.train.detect.scenes import Scenes
from handcraft.train.two_stage.photos import Photo, with_rectangles
from handcraft.train.two_stage.poses import find_poses

MOST_OBJECTS = 5_000  # more add little, and are neither learned nor taken for background
_PATCH_SIDE = 56  # photos are kept large enough to give their objects this many pixels


class Study(NamedTuple):
    upright: list[Photo]  # with their objects as labelled
    turned: list[Photo]  # the same, with each at its angle
    roundness: Array
    uprightness: float  # see `Poses`
    scenes: Scenes


def study_scenes(job: Job) -> Study:
    job.progress.status("Comparing the objects at every angle")
    random = np.random.default_rng(job.seed)
    photos, outlines = _photos(job.dataset.samples, job.labels, random)
    sides = np.concatenate([photo.rectangles[:, 2:4] for photo in photos]).prod(axis=1) ** 0.5
    scenes = Scenes(job.colour, float(np.quantile(sides, 0.05)) / _PATCH_SIDE)
    rectangles, roundness, uprightness = find_poses(photos, outlines, scenes, random)
    return Study(photos, with_rectangles(photos, rectangles), roundness, uprightness, scenes)


def _photos(
    samples: Sequence[Sample], labels: Sequence[str], random: np.random.Generator
) -> tuple[list[Photo], list[Array | None]]:
    """With upright rectangles; and the outline of each object."""
    places = {label: index for index, label in enumerate(labels)}
    counts = Counter(
        label
        for sample in samples
        for label, ignored in zip(sample.labels, sample.ignored, strict=True)
        if label in places and not ignored
    )
    photos, outlines, most = [], [], MOST_OBJECTS * np.sqrt(np.array(list(counts.values())) / counts.total())
    chances = dict(zip(counts, most * MOST_OBJECTS / most.sum() / list(counts.values()), strict=True))
    for sample in samples:
        chance = [1 if counts.total() <= MOST_OBJECTS else chances.get(label, 0) for label in sample.labels]
        own = np.isin(sample.labels, labels) & ~sample.ignored & (random.random(len(chance)) < chance)
        classes = np.array([places[sample.labels[index]] for index in np.flatnonzero(own)], int)
        photos.append(Photo(sample, upright_rectangles(sample.boxes[own]), classes, sample.boxes[~own]))
        outlines += [sample.outlines[index] if sample.outlines else None for index in np.flatnonzero(own)]
    return photos, outlines
