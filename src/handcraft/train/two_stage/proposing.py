"""Training the first stage: ever larger soft cascades, each on the false proposals of those before it."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from handcraft.detect.channels.compute import CELL, MARGIN, channel_count, patch_channels
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.channels.turning import ANGLE_STEP, turned_cells
from handcraft.detect.frame import WindowLayout
from handcraft.detect.geometry import rectangle_overlaps, rotations
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.template import MIN_SCALE
from handcraft.detect.two_stage.proposer import SCALE_RATIO, Proposer
from handcraft.kernels.buffers import Array
from handcraft.learn.tree_boosting import BoostedTrees, arrange, boost_trees
from handcraft.learn.trees import BATCH, UNIT
from handcraft.train.detect.channels import draw_shifts, tree_sums
from handcraft.train.detect.scenes import Scenes
from handcraft.train.two_stage.light import varied_light
from handcraft.train.two_stage.photos import OpenPhoto, Photo, draw_objects, some_photos, visit

_SIDES = 12, 20  # of a square with the object's area in the window: for the smallest objects, and for large ones
_CONTEXT = 0.3  # around it, as a share of that side
_LONGEST_DIAGONAL = 124  # of a window that must still be within the limit once it is turned
_RARE = 0.03  # the share of the objects that may be smaller than the scan is planned for
_ROUNDS = (32, 40), (64, 50), (160, 100)  # trees, and photos to mine
_POSITIVES, _NEGATIVES = 12_000, 9_000  # the latter in each round
_RATE = 0.15
_WRONG = 0.3  # a window is a negative if its IoU with every object is below this
# A scan's time goes to the windows that outlast the first trees, so the rejection threshold rises to limit them.
_REJECTION, _FIRST_TREES = (-0.9, 0.3), 16
_UPRIGHT_REJECTION = -3.0  # a scan at one angle can afford to start lower
_SURVIVORS = 2500 / (640 * 480)  # for each pixel
COLUMNS = "round", "negatives", "trees"


class Plan(NamedTuple):
    frame: WindowLayout
    angles: tuple[int, ...]
    scales: tuple[float, float]
    colour: bool

    @property
    def turning(self) -> bool:
        return len(self.angles) > 1

    @property
    def shape(self) -> tuple[int, int, int]:
        return channel_count(self.colour), self.frame.window[1] // CELL, self.frame.window[0] // CELL

    def fitted(self, rectangles: Array) -> Array:
        """In the window's proportions."""
        scales = np.sqrt(rectangles[:, 2:4].prod(axis=1, keepdims=True) / math.prod(self.frame.object))
        return np.column_stack([rectangles[:, :2], scales * self.frame.object, rectangles[:, 4]])


def plan_proposer(rectangles: Array, window: tuple[int, int] | None, *, turning: bool, colour: bool) -> Plan:
    """The window and the scales that suit these objects. Both ends of a turning object count as its front."""
    sides = np.sqrt(rectangles[:, 2:4].prod(axis=1))
    aspect = np.median(np.log(rectangles[:, 2] / rectangles[:, 3])).clip(-2.5, 2.5)
    unit, smallest = np.exp(np.array([aspect, -aspect]) / 2), float(np.quantile(sides, _RARE))
    if window and turning and (excess := math.hypot(*window) / _LONGEST_DIAGONAL) > 1:
        window = max(round(window[0] / excess), 8), max(round(window[1] / excess), 8)
    extent = unit + 2 * _CONTEXT
    side = float(np.min(window / extent) if window else np.clip(0.9 * smallest, *_SIDES))
    width, height = (CELL * round(each / CELL) for each in window or side * extent)
    size = np.maximum(side * unit, np.array([width, height]) / 8)
    # Few objects say little about the sizes to come. Where the photos need no enlarging, a margin costs little.
    slack = 1 + 1.5 / math.sqrt(len(sides))
    low = max(smallest / side / slack / np.interp(smallest / side, (1.2, 2.5), (1, 1.4)), 2 * MIN_SCALE)
    scales = float(low), float(max(sides.max() / side * (slack + 0.2) ** 2, low))
    angles = tuple(range(0, 180, ANGLE_STEP)) if turning else (0,)
    return Plan(WindowLayout((width, height), (size[0], size[1])), angles, scales, colour)


def proposer_rounds(
    plan: Plan, photos: Sequence[Photo], scenes: Scenes, random: np.random.Generator, *, quick: bool = False
) -> Iterator[tuple[Proposer, tuple[int, int]]]:
    """The proposer after each round, with its numbers of negatives and trees. There is none without negatives."""
    objects, thrift = sum(len(photo.classes) for photo in photos), 3 if quick else 1
    drawn = draw_objects(photos, min(3000 + 40 * objects, _POSITIVES) // thrift, random)
    positives = np.concatenate(visit(partial(_positives, plan), drawn, scenes, random))
    negatives, proposer = positives[:0], None
    # Colour alone often tells the training examples apart, and then fails on a faded or oddly lit object.
    grey_cells, shifts = channel_count(False) * math.prod(plan.shape[1:]), partial(draw_shifts, plan.shape)
    for count, visits in _ROUNDS:
        some = some_photos(photos, min(visits, 8 * len(photos)), random)
        mined = visit(
            partial(mine_windows, plan, proposer, -(-_NEGATIVES // (thrift * len(some)))), some, scenes, random
        )
        if not len(negatives := np.concatenate([negatives, *mined])):
            return
        samples = arrange(positives, negatives)
        trees = boost_trees(samples, len(positives), count, _RATE, grey_cells, shifts, random, lambda _: None)
        strong = float(np.quantile(tree_sums(arrange(positives[::10]), trees)[-1], 0.25))
        rejection = _affordable_rejection(plan, trees, some[:8], scenes, random)
        proposer = Proposer(_cascade(plan, trees, rejection), *plan[:3], max(strong, rejection + 1))
        yield proposer, (len(negatives), count)


def _cascade(plan: Plan, trees: Sequence[Array], rejection: float) -> SoftCascade:
    cells, thresholds, leaves = trees
    rejections = np.full(len(leaves) // BATCH, round(rejection / UNIT))
    return SoftCascade(plan.frame.window, plan.colour, cells, thresholds, leaves, rejections)


def _affordable_rejection(
    plan: Plan, trees: BoostedTrees, photos: Sequence[Photo], scenes: Scenes, random: np.random.Generator
) -> float:
    lowest = _REJECTION[0] if plan.turning else _UPRIGHT_REJECTION
    start = Proposer(_cascade(plan, [each[:_FIRST_TREES] for each in trees], lowest), *plan[:3])

    def needed(photo: OpenPhoto, _: np.random.Generator) -> float:
        most = round(_SURVIVORS * max(math.prod(photo.pyramid.size), 640 * 480)) + 50 * len(photo.classes)
        scores = start.scan(photo.pyramid, (plan.scales[0] / photo.shrink, plan.scales[1] / photo.shrink), most)[1]
        return float(scores[-1]) if len(scores) == most else lowest

    return float(np.clip(np.mean(visit(needed, photos, scenes, random)), lowest, _REJECTION[1]))


def propose_in(photo: OpenPhoto, proposer: Proposer, most: int, random: np.random.Generator) -> tuple[Array, Array]:
    """On levels of its own at each visit."""
    low, high = np.array(proposer.scales) / photo.shrink * SCALE_RATIO ** random.uniform(-0.3, 0.7)
    return proposer.capped.propose(photo.pyramid, (float(low), float(high)), most)


def propose_enlarged(
    photo: OpenPhoto, proposer: Proposer, most: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """In a part of the photo, below the objects' sizes: the specks that a camera with more pixels would offer."""
    zoom = random.uniform(2, 4)
    size = np.ceil(np.divide(photo.pyramid.size, 1.3 * zoom)).astype(int)
    left, top = random.integers(photo.pyramid.size - size + 1)
    part, low = (
        Pyramid(photo.pyramid.octave(0)[:, top : top + size[1], left : left + size[0]]),
        proposer.scales[0] / photo.shrink,
    )
    rectangles, scores = proposer.capped.propose(part, (low / zoom, low / 1.5), most)
    return rectangles + np.array([left, top, 0, 0, 0]), scores


def _positives(plan: Plan, photo: OpenPhoto, random: np.random.Generator) -> Array:
    """Each as far from its window as the scan's steps allow."""
    rectangles, count = plan.fitted(photo.rectangles), len(photo.rectangles)
    rectangles[:, :2] += random.uniform(-0.6, 0.6, (count, 2)) * CELL * rectangles[:, 2:3] / plan.frame.object[0]
    rectangles[:, 2:4] *= SCALE_RATIO ** random.uniform(-0.6, 0.6, (count, 1))
    reach = 0.55 * ANGLE_STEP if plan.turning else 6
    rectangles[:, 4] += random.uniform(-reach, reach, count) + 180 * plan.turning * random.integers(2, size=count)
    return window_cells(plan, photo, rectangles, random.choice(plan.angles, count), random.random(count) < 0.5, random)


def mine_windows(
    plan: Plan, proposer: Proposer | None, count: int, photo: OpenPhoto, random: np.random.Generator
) -> Array:
    photo = photo.mirrored(plan.turning) if random.random() < 0.5 else photo
    if proposer:
        rectangles, _ = propose_in(photo, proposer, 2 * count + 2 * len(photo.classes), random)
    else:
        rectangles = any_rectangles(plan, photo, count, random)
    truths = np.vstack([photo.rectangles, plan.fitted(photo.rectangles)])
    wrong = (rectangle_overlaps(rectangles, truths) < _WRONG).all(axis=1) & ~photo.is_doubtful(rectangles)
    rectangles = rectangles[wrong]
    rectangles = rectangles[np.argsort(np.arange(len(rectangles)) * random.random(len(rectangles)))[:count]]
    return window_cells(plan, photo, rectangles, rectangles[:, 4], np.zeros(len(rectangles), bool), None)


def any_rectangles(plan: Plan, photo: OpenPhoto, count: int, random: np.random.Generator) -> Array:
    low, high = np.log(plan.scales)
    scales = np.exp(random.triangular(low, low, high + 0.01, (count, 1)))
    centres = random.random((count, 2)) * photo.pyramid.size
    return np.column_stack([centres, scales / photo.shrink * plan.frame.object, random.choice(plan.angles, count)])


def window_cells(
    plan: Plan, photo: OpenPhoto, rectangles: Array, angles: Array, mirrored: Array, light: np.random.Generator | None
) -> Array:
    """The cells that the cascade would read if it were turned by `angles` and each rectangle lay that way."""
    flips = np.where(mirrored[:, None], (1, -1) if plan.turning else (-1, 1), 1)
    linear = rotations(rectangles[:, 4]) * flips[:, None] @ rotations(-angles) * rectangles[:, 2, None, None]
    cells = np.empty((len(rectangles), math.prod(plan.shape)), np.int8)
    for angle in plan.angles:
        if (own := angles == angle).any():
            window, places = turned_cells(plan.shape, angle)
            size = np.add(window, 2 * (MARGIN + bool(light)))
            maps = linear[own] / plan.frame.object[0]
            maps = np.dstack([maps, rectangles[own, :2] - maps @ (size / 2)])
            patches = photo.pyramid.warp(maps, (int(size[0]), int(size[1])))
            channels = patch_channels(varied_light(patches, light) if light else patches)
            cells[own] = channels.reshape(len(channels), -1)[:, places[:-1]]
    return cells
