"""Noticing objects that nobody has boxed yet, so that they are not learned as background.

If the labelling is complete, the place most like a labelled object is nearly always another labelled object. The share
for which it is an unlabelled place is about the share of the objects that have no box, unless those places hold
look-alikes of another kind; a classifier can tell these apart.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.datasets.notes import first_few
from handcraft.detect.geometry import shape_boxes
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks
from handcraft.train.detect.job import Job
from handcraft.train.two_stage.photos import Photo, some_photos
from handcraft.train.two_stage.places import Places, find_places
from handcraft.train.two_stage.poses import SURELY_TURNING
from handcraft.train.two_stage.proposing import plan_proposer, proposer_rounds
from handcraft.train.two_stage.study import Study

_MOST_PHOTOS, _MOST_COMPARED = 40, 300
_FEWEST = 3  # labelled objects whose likest place must be unlabelled
_UNBOXED = 0.4  # the share of them from which boxed photos count as unfinished
_AS_FULL = 0.35  # how full photos without boxes must seem, as a share of the others
_RESEMBLANCE = 0.63  # the correlation of pixels below which the likest place is merely the least unlike
_MISTAKEN = 0.17  # how often a classifier must confuse them with labelled objects; if they are the same, half the time
_FOLDS = 5


def without_unfinished(job: Job, study: Study) -> tuple[Job, Study]:
    """Less the photos that were never labelled, and with ignored boxes on the objects that others lack boxes for."""
    job.progress.status("Looking for objects without boxes")
    random, turning = np.random.default_rng(job.seed), study.uprightness < SURELY_TURNING
    photos = study.turned if turning else study.upright
    boxed = [photo for photo in photos if len(photo.classes)]
    bare = [photo for photo in photos if not len(photo.sample.boxes) and not photo.sample.empty]
    plan = plan_proposer(np.vstack([photo.rectangles for photo in boxed]), None, turning=turning, colour=job.colour)
    proposer, _ = next(proposer_rounds(plan, boxed, study.scenes, random, quick=True), (None, None))
    some = [photo for part in (boxed, bare) for photo in some_photos(part, min(len(part), _MOST_PHOTOS), random)]
    if (
        proposer is None
        or (places := find_places(proposer.capped, some, study.scenes, random)).labelled.sum() <= _FEWEST
    ):
        return job, study
    usual = np.median(places.scores[places.labelled])  # too high, since the proposer has learned these very objects
    places = places.take(places.labelled | (places.scores > 0.4 * usual))
    in_bare = places.photos >= min(len(boxed), _MOST_PHOTOS)
    sources = np.unique([photo.sample.source for photo in some], return_inverse=True)[1][places.photos]
    # Objects in one photo share their light and their ground, so where there are other photos, only those count.
    groups = sources if len(set(sources[places.labelled])) > 2 else np.arange(len(sources))
    known = random.permutation(np.flatnonzero(places.labelled))[:_MOST_COMPARED]
    distances, resemblances = places.take(known).compare(places)
    distances[groups[known, None] == groups] = np.inf

    def seem_objects(suspects: Array, least: float) -> bool:
        likest = np.where(suspects | places.labelled, distances, np.inf).argmin(axis=1)
        strays = suspects[likest[resemblances[np.arange(len(known)), likest] > _RESEMBLANCE]]
        if strays.sum() < max(_FEWEST, least * len(strays), 0.2 * least * len(known)):
            return False
        nearness = np.where(resemblances > _RESEMBLANCE, distances, np.inf).min(axis=0)
        count = min((suspects & np.isfinite(nearness)).sum(), 2 * strays.sum() + 10, _MOST_COMPARED)
        rivals = np.argsort(np.where(suspects & np.isfinite(nearness), -places.scores, np.inf))[:count]
        return _mistaken(places, known, rivals, groups) > _MISTAKEN

    samples = {photo.sample: photo.sample for photo in photos}
    if bare and seem_objects(in_bare, _AS_FULL * min(len(bare), _MOST_PHOTOS) / len(some)):
        names = first_few([samples.pop(photo.sample).name for photo in bare])
        job.progress.note(f"Left out {len(bare):,} images without boxes, since they seem to show objects too: {names}")
    if seem_objects(~in_bare & ~places.labelled, _UNBOXED):
        examples, counts = places.take(known), {}
        for part in chunks(len(boxed), _MOST_PHOTOS):
            found = find_places(proposer, boxed[part], study.scenes, random)
            like = (examples.compare(found)[1].max(axis=0) > _RESEMBLANCE - 0.1) & ~found.labelled
            like &= found.scores > 0.1 * usual
            for index in np.unique(found.photos[like]).tolist():
                photo, boxes = boxed[part][index], shape_boxes(found.rectangles[like & (found.photos == index)], 1.5)
                samples[photo.sample], counts[photo.sample.name] = _with_ignored(photo, boxes, job.labels), len(boxes)
        job.progress.note(
            f"The labelling seems unfinished: {sum(counts.values()):,} places without a box look like the objects. "
            f"They are left out of training and validation; boxing them gives a better model: {first_few(list(counts))}"
        )
    upright, turned = (_on_samples(each, samples) for each in (study.upright, study.turned))
    dataset = replace(job.dataset, samples=tuple(samples.values()))
    return job._replace(dataset=dataset), study._replace(upright=upright, turned=turned)


def _mistaken(places: Places, known: Array, rivals: Array, groups: Array) -> float:
    """How often a rival scores above a labelled object, in a cross-validated ridge regression."""
    both = np.r_[known, rivals]
    rows, own = places.details[both] - places.details[both].mean(axis=0), np.arange(len(both)) < len(known)
    products, folds = rows @ rows.T, np.unique(groups[both], return_inverse=True)[1] % _FOLDS
    scores = np.zeros(len(both))
    for held in (folds == fold for fold in np.unique(folds)):
        gram = products[~held][:, ~held] + 0.2 * products.diagonal().mean() * np.eye((~held).sum())
        scores[held] = products[held][:, ~held] @ np.linalg.solve(gram, own[~held] - own[~held].mean())
    return float(np.mean(scores[~own, None] > scores[own]))


def _with_ignored(photo: Photo, boxes: Array, labels: Sequence[str]) -> Sample:
    """An ignored box belongs to one class, so there is one for each that the photo has."""
    sample, own = photo.sample, [labels[index] for index in np.unique(photo.classes).tolist()]
    count = len(boxes) * len(own)
    return replace(
        sample,
        boxes=np.vstack([sample.boxes, np.tile(boxes.clip(0, sample.size * 2), (len(own), 1))]),
        labels=(*sample.labels, *np.repeat(own, len(boxes)).tolist()),
        ignored=np.r_[sample.ignored, np.ones(count, bool)],
        crowds=np.r_[sample.crowds, np.zeros(count, bool)],
        outlines=sample.outlines and sample.outlines + (None,) * count,
    )


def _on_samples(photos: Sequence[Photo], samples: dict[Sample, Sample]) -> list[Photo]:
    pairs = ((photo, samples[photo.sample]) for photo in photos if photo.sample in samples)
    return [
        photo._replace(sample=new, doubtful=np.vstack([photo.doubtful, new.boxes[len(photo.sample.boxes) :]]))
        for photo, new in pairs
    ]
