"""What to propose on a photo: the detector's finds, copies of the boxes that were drawn, and pre-labels."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.detect.detections import Detections
from handcraft.detect.geometry import rectangle_overlaps, upright_rectangles
from handcraft.kernels.buffers import Array
from handcraft.label.boxes import OBJECT, PROPOSED, REJECTED, Box, rectangles_of, rounded
from handcraft.label.coco_file import PhotoLabels
from handcraft.label.copies import POSSIBLE, SURE, Example, example_of, find_copies, made_upright
from handcraft.label.learner import QuickModel
from handcraft.label.store import Store

MOST_PROPOSALS = 2_000
_EXAMPLES = 3  # of each class
_MOST_EXAMPLES = 8
_SAME_OBJECT, _SAME_PROPOSAL = 0.3, 0.5  # IoU


class Proposal(NamedTuple):
    box: Box
    score: float | None


class Proposer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._example = lru_cache(64)(self._make_example)
        self._copies = lru_cache(256)(self._find_copies)
        self._detections = lru_cache(4)(self._detect)

    def propose(self, photo: int, model: QuickModel | None) -> list[Proposal]:
        """For the places where the photo has no box, accepted or rejected. A finished photo gets none."""
        labels = self._store.labels(photo)
        if labels.done:
            return []
        candidates = [_proposal(box.label, box.rectangle, None) for box in self._store.guesses(photo)]
        if model:
            found = self._detections(photo, model)
            turned = found.rectangles if self._store.turned else None
            rectangles = upright_rectangles(found.boxes) if turned is None else turned
            known = np.isin(found.labels, self._store.classes)  # one may have been renamed since
            candidates += map(_proposal, found.labels[known].tolist(), rectangles[known], found.scores[known].tolist())
        examples = list(self._examples(photo, model))
        copies = [each for source, box in examples for each in self._like(source, box, photo, SURE)]
        proposals = _distinct(candidates + sorted(copies, key=lambda each: -(each.score or 0)), labels)
        if proposals or model or not examples or any(box.id.startswith(PROPOSED) for box in labels.boxes):
            return proposals
        return _distinct(list(self._like(*examples[0], photo, POSSIBLE)), labels)[
            :1
        ]  # one guess, until one is answered

    def _examples(self, photo: int, model: QuickModel | None) -> Iterator[tuple[int, Box]]:
        """The latest boxes drawn here, and in earlier photos those of classes that the detector has not learned."""
        taken: Counter[str] = Counter()
        for source in dict.fromkeys((photo, *reversed(self._store.edited))):
            learned = model.detector.labels if model and source != photo else ()
            for box in reversed(self._store.labels(source).boxes):
                drawn = box.kind == OBJECT and not box.id.startswith(PROPOSED) and box.label not in learned
                if drawn and taken[box.label] < _EXAMPLES and taken.total() < _MOST_EXAMPLES:
                    taken[box.label] += 1
                    yield source, box

    def _like(self, source: int, box: Box, photo: int, least: float) -> Iterator[Proposal]:
        if example := self._example(source, box.rectangle):
            rectangles, scores = self._copies(source, box.rectangle, photo, least)
            rectangles = rectangles if self._store.turned else made_upright(example, rectangles)
            yield from (_proposal(box.label, *pair) for pair in zip(rectangles, scores.tolist(), strict=True))

    def _make_example(self, photo: int, rectangle: tuple[float, ...]) -> Example | None:
        try:
            return example_of(self._store.stored(photo).pixels(), rectangle)
        except HandcraftError:  # an earlier photo may be gone
            return None

    def _find_copies(self, source: int, rectangle: tuple[float, ...], photo: int, least: float) -> tuple[Array, Array]:
        example = self._example(source, rectangle)
        assert example
        return find_copies(example, self._store.stored(photo).pixels(), least)

    def _detect(self, photo: int, model: QuickModel) -> Detections:
        found, chances = model.candidates(self._store.stored(photo))
        return replace(found, scores=chances)[chances >= 0.5]


def _proposal(label: str, rectangle: Array | tuple[float, ...], score: float | None) -> Proposal:
    """Its id follows from its place, so that accepting it in two tabs gives one box."""
    place = rounded(rectangle)
    return Proposal(Box(f"{PROPOSED}{zlib.crc32(repr(place).encode()):08x}", label, place), score)


def _distinct(candidates: list[Proposal], labels: PhotoLabels) -> list[Proposal]:
    """The first for each object that has no box yet."""
    inside = (each for each in candidates if all(0 < each.box.rectangle[i] < labels.size[i] for i in (0, 1)))
    candidates, boxes = list(inside)[:MOST_PROPOSALS], labels.boxes
    rectangles, ids = rectangles_of(each.box for each in candidates), {box.id for box in boxes}
    limits = np.array([_SAME_PROPOSAL if box.kind == REJECTED else _SAME_OBJECT for box in boxes])
    free = ~(rectangle_overlaps(rectangles, rectangles_of(boxes)) > limits).any(axis=1)
    free &= np.array([each.box.id not in ids for each in candidates], bool)
    rivals = np.triu(rectangle_overlaps(rectangles, rectangles) > _SAME_PROPOSAL, 1)
    for index in range(len(candidates)):
        if free[index]:
            free &= ~rivals[index]
    return [each for each, kept in zip(candidates, free, strict=True) if kept]
