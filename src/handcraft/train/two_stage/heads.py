"""Training the straightener and the judge, in rounds that each draw fresh examples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.geometry import rectangle_overlaps
from handcraft.detect.two_stage.heads import (
    CORRECTION,
    FRONT,
    NEAR,
    STRAIGHTENER_OUTPUTS,
    Head,
    corrections,
    straighten,
)
from handcraft.detect.two_stage.patches import ASPECT_VALUES, PatchLayout
from handcraft.detect.two_stage.proposer import Proposer
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.learn.backpropagation import Member, Scaling, joined
from handcraft.learn.scorers import softmax
from handcraft.train.two_stage.examples import Workshop, disturbed, misdirected, relit_patches
from handcraft.train.two_stage.photos import OpenPhoto, Photo, some_photos
from handcraft.train.two_stage.proposing import any_rectangles, propose_enlarged, propose_in

ROUNDS = 4
_COPIES, _EXAMPLES = 80, (3000, 9000)  # positives in each round: of each object, and in all
_EPOCHS = 4  # a round's steps, in passes over its own examples; they are drawn from all rounds so far
_MEMBERS, _UNITS = 2, 48
_RELIT = 0.8
_MOST_MINED, _MOST_PROPOSALS = 120, 300  # photos; in each
_LENIENT = -6.0, -6.0  # the straightener has seen these photos, and lets more through in others

Places = Mapping[tuple[Sample, bool], Array]  # rectangles in each photo and in its mirror image, best first


class Examples(NamedTuple):
    rows: Array
    targets: Array


class Mined(NamedTuple):
    photos: Sequence[Photo]
    proposals: Places
    examples: int  # positives in each round, and as many proposals

    @property
    def quota(self) -> int:
        return -(-self.examples // (2 * len(self.photos)))


def mine(shop: Workshop, proposer: Proposer) -> Mined:
    def proposals(photo: OpenPhoto, mirrored: bool, random: np.random.Generator) -> Array:
        found = [propose_in(photo, proposer, _MOST_PROPOSALS, random)]
        if mirrored:
            found.append(propose_enlarged(photo, proposer, _MOST_PROPOSALS // 10, random))
        rectangles, scores = map(np.concatenate, zip(*found, strict=True))
        return np.asarray(rectangles[(-scores).argsort(kind="stable")])

    photos = some_photos(shop.photos, min(len(shop.photos), _MOST_MINED), shop.random)
    places = _places(shop, photos, proposals)
    return Mined(photos, places, int(np.clip(_COPIES * len(shop.rectangles), *_EXAMPLES)))


def _places(
    shop: Workshop, photos: Sequence[Photo], find: Callable[[OpenPhoto, bool, np.random.Generator], Array]
) -> Places:
    keys = [(photo.sample, mirrored) for photo in photos for mirrored in (False, True)]
    return dict(zip(keys, shop.both_ways(find, photos), strict=True))


def straightener_rounds(shop: Workshop, mined: Mined, rounds: int) -> Iterator[Head]:
    plan, turning, layout = shop.plan, shop.plan.turning, shop.layout(32, 0.6)

    def examples(
        photo: OpenPhoto, rectangles: Array, truths: Array, overlaps: Array, random: np.random.Generator
    ) -> Examples:
        """Targets are the correction, the front, whether those count, and how near an object is."""
        near = np.interp(overlaps, (0.2, 0.45), (0, 1))
        targets = np.column_stack([*corrections(layout, rectangles, truths), overlaps > 0.35, near])
        return _examples(layout, photo, rectangles, targets, random)

    def positives(photo: OpenPhoto, random: np.random.Generator) -> Examples:
        truths, count = photo.rectangles, len(photo.rectangles)
        coarse = random.random(count) < 0.4
        start = np.where(coarse[:, None], plan.fitted(truths), truths)
        moved = disturbed(start, np.where(coarse, 1, random.uniform(0.15, 0.9, count)), turning, random)
        return examples(photo, misdirected(moved, 0.7 * turning, random), truths, np.ones(count), random)

    def proposals(head: Head | None, photo: OpenPhoto, mirrored: bool, random: np.random.Generator) -> Examples:
        rectangles = favouring_first(mined.proposals[photo.sample, mirrored], mined.quota, 0, random)
        rectangles = np.vstack(
            [rectangles, any_rectangles(plan, photo, (mined.quota - len(rectangles)) // 2 + 1, random)]
        )
        if head:  # it must also turn down what its own corrections make of them
            moved = straighten(head, photo.pyramid, rectangles, [-np.inf], turns=turning)[0]
            rectangles = np.vstack([moved[: mined.quota // 2], rectangles[::2]])
        else:
            rectangles = _reshaped(rectangles, shapes, random)
        rectangles = disturbed(rectangles, random.random(len(rectangles)) * 0.5, turning, random)
        rectangles[:, 4] += 180 * turning * random.integers(2, size=len(rectangles))
        if not len(photo.rectangles):
            return examples(photo, rectangles, rectangles, np.zeros(len(rectangles)), random)
        overlaps = np.maximum(
            *(rectangle_overlaps(rectangles, each) for each in (photo.rectangles, plan.fitted(photo.rectangles)))
        )
        return examples(photo, rectangles, photo.rectangles[overlaps.argmax(axis=1)], overlaps.max(axis=1), random)

    def draw(head: Head | None) -> list[Examples]:
        return shop.of_objects(positives, mined.examples) + shop.both_ways(partial(proposals, head), mined.photos)

    shapes = shop.rectangles
    return fit_head(layout, STRAIGHTENER_OUTPUTS, draw, partial(straightener_gradient, turning), rounds, shop.random)


def straightener_gradient(turning: bool, outputs: Array, targets: Array) -> Array:
    pull = np.empty_like(outputs)
    pull[:, CORRECTION] = (3 * (outputs[:, CORRECTION] - targets[:, CORRECTION])).clip(-1, 1)
    pull[:, FRONT] = turning * (softmax(outputs[:, FRONT]) - (targets[:, 5:6] == np.arange(4)))
    pull[:, :NEAR] *= 0.5 * targets[:, 6:7]
    pull[:, NEAR] = logistic(outputs[:, NEAR]) - targets[:, -1]
    return pull


def judge_rounds(shop: Workshop, mined: Mined, straightener: Head, rounds: int) -> Iterator[Head]:
    plan, turning, layout, shapes = shop.plan, shop.plan.turning, shop.layout(40, 0.4), shop.rectangles

    def straightened(photo: OpenPhoto, mirrored: bool, _: np.random.Generator) -> Array:
        return straighten(
            straightener, photo.pyramid, mined.proposals[photo.sample, mirrored], _LENIENT, turns=turning
        )[0]

    def positives(photo: OpenPhoto, random: np.random.Generator) -> Examples:
        count = len(photo.rectangles)
        moved = disturbed(photo.rectangles, random.uniform(0.15, 0.7, count), turning, random)
        return _examples(layout, photo, misdirected(moved, 0.6 * turning, random), np.ones((count, 1)), random)

    def proposals(photo: OpenPhoto, mirrored: bool, random: np.random.Generator) -> Examples:
        found, others = survivors[photo.sample, mirrored], mined.proposals[photo.sample, mirrored]
        others = _reshaped(np.vstack([others, any_rectangles(plan, photo, mined.quota, random)]), shapes, random)
        rectangles = favouring_first(np.vstack([found, found[:20], others]), mined.quota, 0.1, random)
        rectangles = disturbed(rectangles, random.random(len(rectangles)) * 0.5, turning, random)
        if len(photo.rectangles):
            misses = disturbed(random.choice(photo.rectangles, mined.quota // 8), 2.2, turning, random)
            rectangles = np.vstack([rectangles, misses])
        overlaps = rectangle_overlaps(rectangles, photo.rectangles).max(axis=1, initial=0, keepdims=True)
        targets = np.interp(overlaps, (0.35, 0.65), (0, 1))
        return _examples(layout, photo, misdirected(rectangles, 0.6 * turning, random), targets, random)

    def draw(_: Head | None) -> list[Examples]:
        return shop.of_objects(positives, mined.examples) + shop.both_ways(proposals, mined.photos)

    survivors = _places(shop, mined.photos, straightened)
    return fit_head(layout, 1, draw, lambda outputs, targets: logistic(outputs) - targets, rounds, shop.random)


def _examples(
    layout: PatchLayout, photo: OpenPhoto, rectangles: Array, targets: Array, random: np.random.Generator
) -> Examples:
    """The last of the targets says whether there is an object. Where there may be an unlabelled one, nothing does."""
    kept = (targets[:, -1] > 0.5) | ~photo.is_doubtful(rectangles)
    patches = relit_patches(layout, photo, rectangles[kept], _RELIT, random)
    return Examples(layout.describe(patches, rectangles[kept]), targets[kept].astype(np.float32))


def favouring_first(rectangles: Array, count: int, order: float, random: np.random.Generator) -> Array:
    """A random choice, which follows their order the more strictly the nearer `order` is to 1."""
    return rectangles[np.argsort(np.arange(len(rectangles)) * random.uniform(order, 1, len(rectangles)) ** 2)[:count]]


def _reshaped(rectangles: Array, shapes: Array, random: np.random.Generator) -> Array:
    """Most of them in the proportions of some object, or the window's own would give the background away."""
    like, reshaped = random.choice(shapes, len(rectangles))[:, 2:4], rectangles.copy()
    sizes = like * np.sqrt(rectangles[:, 2:4].prod(axis=1) / like.prod(axis=1))[:, None]
    reshaped[:, 2:4] = np.where(random.random((len(like), 1)) < 0.6, sizes, rectangles[:, 2:4])
    return reshaped


def logistic(odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(odds / 2)


def channel_gains(layout: PatchLayout, rows: Array) -> Array:
    """What evens out the variation of the channels, and of the proportions."""
    cells = layout.length - ASPECT_VALUES
    spreads = rows[:, :cells].var(axis=0, dtype=np.float32).reshape(layout.shape[0], -1).mean(axis=1) ** 0.5
    return 1 / np.r_[np.maximum(spreads, 6).repeat(cells // len(spreads)), np.full(ASPECT_VALUES, 30)].astype(
        np.float32
    )


def fit_head(
    layout: PatchLayout,
    outputs: int,
    draw: Callable[[Head | None], list[Examples]],
    gradient: Callable[[Array, Array], Array],
    rounds: int,
    random: np.random.Generator,
    units: int = _UNITS,
    epochs: float = _EPOCHS,
) -> Iterator[Head]:
    members: list[Member] = []
    pool, head = Examples(np.zeros((0, layout.length), np.uint8), np.zeros(0)), None

    def learn(job: tuple[Member, Array, int]) -> None:
        member, order, number = job
        span = number / rounds, (number + 1) / rounds
        member.learn(pool.rows, order, lambda values, chosen: gradient(values, pool.targets[chosen]), span)

    for number in range(rounds):
        before = len(pool.rows)
        pool = Examples(*map(np.concatenate, zip(*draw(head), *[pool] * bool(before), strict=True)))
        if not members:
            some = pool.rows[:: 1 + len(pool.rows) // 4000]
            scaling = Scaling(some.mean(axis=0, dtype=np.float32), channel_gains(layout, some))
            members = [Member(scaling, units, outputs, own) for own in random.spawn(_MEMBERS)]
        steps = int(epochs * (len(pool.rows) - before))
        parallel_map(
            learn, [(member, np.resize(random.permutation(len(pool.rows)), steps), number) for member in members]
        )
        yield (head := Head(layout, joined(members)))
