"""The three stages, with objects from sheets and negatives from backgrounds."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.detect.channels.compute import CELL, channel_count
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.channels.turning import ANGLE_STEP
from handcraft.detect.geometry import rectangle_overlaps
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.two_stage.heads import NEAR, STRAIGHTENER_OUTPUTS, Head, corrections, straighten
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.detect.two_stage.proposer import SCALE_RATIO, Proposer
from handcraft.image.planes import NEUTRAL
from handcraft.kernels.buffers import Array
from handcraft.learn.tree_boosting import arrange, boost_trees
from handcraft.learn.trees import BATCH, UNIT
from handcraft.train.detect.channels import draw_shifts, tree_sums
from handcraft.train.detect.job import NO_NEGATIVES
from handcraft.train.detect.scenes import Scenes
from handcraft.train.two_stage.examples import disturbed, relit_patches
from handcraft.train.two_stage.heads import Examples, favouring_first, fit_head, logistic, straightener_gradient
from handcraft.train.two_stage.photos import OpenPhoto, Photo, draw_objects, some_photos, visit
from handcraft.train.two_stage.proposing import Plan, any_rectangles, mine_windows, propose_in, window_cells

R = TypeVar("R")

_RATE = 0.2
_DROPPED = 0.06  # the share of the positive windows that lie below each rejection threshold
_REJECTION = -0.9, 0.0  # its limits
_RELIT, _REEXPOSED = 0.7, 0.65  # shares of the patches, and of the photos
_GAINS = 0.2, 2.0
_STRETCH = 0.05  # of the objects' proportions, as the deviation of a logarithm
_PROPOSALS = 200  # in each photo that is mined
_LENIENT = -4.0, -4.0
_NEAR_WEIGHTS = 0.4, 2.5  # of a negative and of an object, which is lost for good if the straightener drops it
_EXAMPLES, _VISITS = 10_000, 100  # in each round: positives, and visits to backgrounds
_QUOTA = _EXAMPLES // _VISITS  # of negatives, at each visit


class Sources(NamedTuple):
    plan: Plan
    objects: Sequence[Photo]
    backgrounds: Sequence[Photo]
    scenes: Scenes
    random: np.random.Generator

    def of_objects(self, function: Callable[[OpenPhoto, np.random.Generator], R]) -> list[R]:
        """Never mirrored, since a mirror image might pass for a half turn."""
        return self._visit(function, draw_objects(self.objects, _EXAMPLES, self.random), mirrored=False)

    def of_backgrounds(self, function: Callable[[OpenPhoto, np.random.Generator], R]) -> list[R]:
        return self._visit(function, some_photos(self.backgrounds, _VISITS, self.random), mirrored=True)

    def _visit(
        self, function: Callable[[OpenPhoto, np.random.Generator], R], photos: Sequence[Photo], *, mirrored: bool
    ) -> list[R]:
        def varied(photo: OpenPhoto, random: np.random.Generator) -> R:
            photo = _reexposed(photo, random) if random.random() < _REEXPOSED else photo
            return function(photo.mirrored(True) if mirrored and random.random() < 0.5 else photo, random)

        return visit(varied, photos, self.scenes, self.random)


def _reexposed(photo: OpenPhoto, random: np.random.Generator) -> OpenPhoto:
    """Faint, dark, harsh or grainy. Crops are mostly well lit, and a perceptron would come to rely on that."""
    planes, gain = photo.pyramid.octave(0).copy(), np.exp(random.uniform(*np.log(_GAINS)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.3))
    pivot = random.uniform(0, 200) if gain < 1 else random.uniform(60, 160)
    levels = np.take(((curve - pivot) * gain + pivot).astype(np.int16), planes[0])
    if grain := int(max(random.normal(0, 16), 0) * min(gain, 1)):
        levels += random.integers(-grain, grain + 1, levels.shape, np.int16)
    planes[0], planes[1:] = levels.clip(0, 255), (planes[1:] - np.float32(NEUTRAL)) * min(gain, 1) + NEUTRAL
    return photo._replace(pyramid=Pyramid(planes))


def proposer_rounds(sources: Sources, sizes: Sequence[int]) -> Iterator[tuple[Proposer, int]]:
    """The proposer with each of those numbers of trees, and the number of its negatives."""
    plan, random = sources.plan, sources.random

    def windows(photo: OpenPhoto, random: np.random.Generator) -> Array:
        rectangles, count = plan.fitted(photo.rectangles), len(photo.rectangles)
        rectangles[:, :2] += random.uniform(-0.55, 0.55, (count, 2)) * CELL * rectangles[:, 2:3] / plan.frame.object[0]
        rectangles[:, 2:4] *= SCALE_RATIO ** random.uniform(-0.55, 0.55, (count, 1))
        rectangles[:, 4] += random.uniform(-1, 1, count) * 0.55 * ANGLE_STEP
        return window_cells(plan, photo, rectangles, random.choice(plan.angles, count), np.zeros(count, bool), random)

    positives = np.concatenate(sources.of_objects(windows))
    negatives, proposer = positives[:0], None
    grey_cells, shifts = channel_count(False) * math.prod(plan.shape[1:]), partial(draw_shifts, plan.shape)
    for count in sizes:
        mined = sources.of_backgrounds(partial(mine_windows, plan, proposer, _QUOTA // 2 + 1))
        if not len(negatives := np.concatenate([negatives, *mined])):
            raise HandcraftError(NO_NEGATIVES)
        samples = arrange(positives, negatives)
        trees = boost_trees(samples, len(positives), count, _RATE, grey_cells, shifts, random, lambda _: None)
        sums = tree_sums(arrange(positives[:: 1 + len(positives) // 4000]), trees)[BATCH - 1 :: BATCH]
        rejections = np.quantile(sums, _DROPPED, axis=1).clip(*_REJECTION)
        cascade = SoftCascade(plan.frame.window, plan.colour, *trees, np.rint(rejections / UNIT))
        proposer = Proposer(cascade, *plan[:3], max(float(np.quantile(sums[-1], 0.4)), cascade.floor + 1))
        yield proposer, len(negatives)


def straightener_rounds(sources: Sources, proposer: Proposer, layout: PatchLayout, rounds: int) -> Iterator[Head]:
    plan = sources.plan

    def examples(photo: OpenPhoto, rectangles: Array, truths: Array, random: np.random.Generator) -> Examples:
        """As `straightener_gradient` takes them."""
        overlaps = np.diagonal(rectangle_overlaps(rectangles, truths)) * bool(len(photo.rectangles))
        change, fronts = corrections(layout, rectangles, truths)
        near = np.interp(overlaps, (0.25, 0.5), (0, 1))
        targets = np.column_stack([change, fronts, overlaps > 0.4, near])
        return _examples(layout, photo, rectangles, targets, random)

    def positives(photo: OpenPhoto, random: np.random.Generator) -> Examples:
        truths, count = photo.rectangles, len(photo.rectangles)
        start = np.where(random.random((count, 1)) < 0.5, plan.fitted(truths), truths)
        moved = disturbed(start, random.uniform(0.1, 0.9, count), True, random)
        moved[:, 4] += random.normal(0, 14, count) * (random.random(count) < 0.5)
        # A window that is turned the wrong way may have outscored the right one.
        moved[:, 4] += 90 * random.integers(1, 4, count) * (random.random(count) < 0.3)
        return examples(photo, moved, truths, random)

    def negatives(head: Head | None, photo: OpenPhoto, random: np.random.Generator) -> Examples:
        rectangles = propose_in(photo, proposer, _PROPOSALS, random)[0]
        chosen = favouring_first(rectangles, _QUOTA, 0, random)
        if head:  # it must also turn down what its own corrections make of them
            moved = straighten(head, photo.pyramid, rectangles, _LENIENT[:1], turns=True)[0]
            chosen = np.vstack([moved[: _QUOTA // 2], chosen[::2]])
        chosen = np.vstack([chosen, any_rectangles(plan, photo, 1 + (_QUOTA - len(chosen)) // 4, random)])
        chosen = disturbed(chosen, random.uniform(0, 0.3, len(chosen)), True, random)
        return examples(photo, chosen, chosen, random)

    def draw(head: Head | None) -> list[Examples]:
        return sources.of_objects(positives) + sources.of_backgrounds(partial(negatives, head))

    def gradient(outputs: Array, targets: Array) -> Array:
        pull = straightener_gradient(True, outputs, targets)
        pull[:, NEAR] *= np.interp(targets[:, -1], (0, 1), _NEAR_WEIGHTS)
        return pull

    return fit_head(layout, STRAIGHTENER_OUTPUTS, draw, gradient, rounds, sources.random)


def judge_rounds(
    sources: Sources, proposer: Proposer, straightener: Head, layout: PatchLayout, rounds: int
) -> Iterator[Head]:
    plan = sources.plan

    def examples(photo: OpenPhoto, rectangles: Array, random: np.random.Generator) -> Examples:
        overlaps = rectangle_overlaps(rectangles, photo.rectangles).max(axis=1, initial=0, keepdims=True)
        return _examples(layout, photo, rectangles, np.interp(overlaps, (0.35, 0.6), (0, 1)), random)

    def positives(photo: OpenPhoto, random: np.random.Generator) -> Examples:
        """Where the straightener would leave them, and some near misses."""
        count = len(photo.rectangles)
        moved = disturbed(photo.rectangles, random.uniform(0.1, 0.5, count), True, random)
        settled = straighten(straightener, photo.pyramid, moved[::2], [-np.inf], turns=True)[0]
        misses = disturbed(photo.rectangles[::8], 2.2, True, random)
        return examples(photo, np.vstack([moved[1::2], disturbed(settled, 0.15, True, random), misses]), random)

    def negatives(head: Head | None, photo: OpenPhoto, random: np.random.Generator) -> Examples:
        proposed = propose_in(photo, proposer, _PROPOSALS, random)[0]
        found = straighten(straightener, photo.pyramid, proposed, _LENIENT, turns=True)[0]
        hard = found[head(photo.pyramid, found)[:, 0] > -3] if head else found[: _QUOTA // 4]
        others = np.vstack([found, proposed, any_rectangles(plan, photo, 1 + _QUOTA // 8, random)])
        chosen = np.vstack([hard, hard, favouring_first(others, _QUOTA * 3 // 4 + 1, 0.1, random)])
        return examples(photo, disturbed(chosen, random.uniform(0, 0.3, len(chosen)), True, random), random)

    def draw(head: Head | None) -> list[Examples]:
        return sources.of_objects(positives) + sources.of_backgrounds(partial(negatives, head))

    return fit_head(layout, 1, draw, lambda outputs, targets: logistic(outputs) - targets, rounds, sources.random)


def _examples(
    layout: PatchLayout, photo: OpenPhoto, rectangles: Array, targets: Array, random: np.random.Generator
) -> Examples:
    """Patches are stretched a little, as if their objects were slimmer or wider."""
    stretched = rectangles.copy()
    stretched[:, 2:4] *= np.exp(random.normal(0, _STRETCH / 2, (len(stretched), 1)) * [1, -1])
    patches = relit_patches(layout, photo, stretched, _RELIT, random)
    return Examples(layout.describe(patches, rectangles), targets.astype(np.float32))
