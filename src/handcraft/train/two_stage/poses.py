"""From labels to turned rectangles: whether the objects turn, and each one's angle and front."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.detect.geometry import quarter_turned, shape_boxes, tightest_rectangle, wrapped
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.kernels.buffers import Array
from handcraft.train.detect.scenes import Scenes
from handcraft.train.two_stage.alignment import (
    ANGLES,
    GUESSED_ROUNDNESSES,
    STEPS,
    agreements,
    best_alignment,
    box_aspects,
    congeal,
    fit_outline,
    rectangles_within,
    whitened,
)
from handcraft.train.two_stage.photos import OpenPhoto, Photo, visit, with_rectangles

SURELY_TURNING, SURELY_UPRIGHT = 0.35, 0.7  # uprightness
UNKNOWN_ROUNDNESS = 1.5  # its box is near enough for a square and for a disc
_LOOK = PatchLayout((28, 28), 0.0, False)
_SHAPE_CHANNELS = slice(2, 10)  # no brightness or contrast
_ELONGATED = 1.25
_FEWEST_FOR_OWN_START = 8
_ROUNDNESSES = np.array([1.0, 1.15, 1.3, 1.5, 1.75, 2.0, 2.5, 3.0])


class Poses(NamedTuple):
    """The objects of all the photos in a row."""

    rectangles: Array
    roundness: Array  # of each class
    uprightness: float  # how alike the objects are as they lie, as a share of how alike they are once aligned


def find_poses(
    photos: Sequence[Photo], outlines: Sequence[Array | None], scenes: Scenes, random: np.random.Generator
) -> Poses:
    """`photos` have upright rectangles. Outlines give an object's axis, and leave only its front to be found."""
    upright, classes = (np.concatenate(each) for each in list(zip(*photos, strict=True))[1:3])
    boxes, (known, given) = shape_boxes(upright, 1), _outlined(outlines, upright)
    looks = _looks(photos, given, scenes, random)
    priors = np.where(known[:, None] & (ANGLES % np.where(_is_elongated(given), 180, 90)[:, None] != 0), -np.inf, 0)
    chosen, _ = best_alignment(looks, priors, random)
    common = looks[np.arange(len(looks)), chosen].mean(axis=0)
    members = [classes == index for index in range(classes.max() + 1)]
    candidates, likeness = np.empty((len(GUESSED_ROUNDNESSES), *given.shape)), []
    for own in members:
        if own.any():
            candidates[:, own], alike = _align_class(
                looks[own], chosen[own], priors[own], common, given[own], known[own], random
            )
            likeness.append((own.sum(), *alike))
    rectangles = candidates[0] if known.all() else _steadiest(photos, candidates, members, scenes, random)
    roundness = np.array([_roundness(rectangles[own], boxes[own]) if own.any() else 1 for own in members])
    uprightness = _uprightness(*np.transpose(likeness))
    if (telling := known & _is_elongated(given)).sum() >= 5 and _lean(given[telling, 4]) > 0.2:
        uprightness = 0.0
    return Poses(rectangles, roundness, uprightness)


def _uprightness(counts: Array, unturned: Array, aligned: Array) -> float:
    """Round objects under one lamp seem upright, so one class that clearly turns is enough to raise a doubt."""
    overall = float(counts @ unturned / max(counts @ aligned, 1e-9))
    turning = (counts >= _FEWEST_FOR_OWN_START) & (unturned < 0.6 * SURELY_TURNING * aligned)
    return min(overall, (SURELY_TURNING + SURELY_UPRIGHT) / 2) if turning.any() else overall


def with_mirror_fronts(photos: Sequence[Photo], scenes: Scenes, random: np.random.Generator) -> list[Photo]:
    """The photos, knowing which end of each class's mirror image is its front: the one that looks more like it."""
    classes = np.concatenate([photo.classes for photo in photos])
    plain = _cells(photos, np.zeros(1), scenes, random)[:, 0]
    flipped = _cells(photos, np.array([0, 180]), scenes, random, mirrored=True)

    def is_reversed(own: Array) -> bool:
        return bool(np.linalg.norm(flipped[own].mean(axis=0) - plain[own].mean(axis=0), axis=1).argmin())

    chosen = tuple(index for index in np.unique(classes).tolist() if is_reversed(classes == index))
    return [photo._replace(reversed_classes=chosen) for photo in photos]


def _outlined(outlines: Sequence[Array | None], upright: Array) -> tuple[Array, Array]:
    """Which objects have outlines, and their rectangles. Some formats write mere boxes as four corners."""
    drawn = np.array([outline is not None for outline in outlines])
    boxlike = np.array(
        [outline is not None and max(map(len, map(set, outline.round(1).T))) <= 2 for outline in outlines]
    )
    known = drawn & ~boxlike if boxlike.sum() > 0.7 * drawn.sum() else drawn
    given = upright.copy()
    for index in np.flatnonzero(known).tolist():
        given[index] = tightest_rectangle(np.asarray(outlines[index]))
    given[:, 2:4] = np.maximum(given[:, 2:4], np.maximum(given[:, 2:3] / 50, 1))
    return known, given


def _is_elongated(rectangles: Array) -> Array:
    return np.asarray(rectangles[:, 2] > _ELONGATED * rectangles[:, 3])


def _lean(angles: Array) -> float:
    """The share that is far from the nearer of level and upright, whichever is commoner."""
    return min(float(np.mean(np.abs(wrapped(angles - axis, 180)) > 12)) for axis in (0, 90))


def _looks(photos: Sequence[Photo], given: Array, scenes: Scenes, random: np.random.Generator) -> Array:
    """Each object at every angle from its own, in a square that holds it whichever way it lies."""
    around = shape_boxes(given, UNKNOWN_ROUNDNESS)
    sides = around[:, 2:] - around[:, :2]
    squares = given.copy()
    squares[:, 2:4] = (0.55 * sides.max(axis=1) + 0.44 * np.hypot(*sides.T))[:, None]

    return whitened(_cells(with_rectangles(photos, squares), ANGLES, scenes, random))


def _cells(
    photos: Sequence[Photo], turns: Array, scenes: Scenes, random: np.random.Generator, *, mirrored: bool = False
) -> Array:
    """(objects, turns, values): the edges in each rectangle, once it is turned further by each of `turns`."""

    def look(photo: OpenPhoto, _: np.random.Generator) -> Array:
        photo = photo.mirrored(True) if mirrored else photo
        turned = photo.rectangles.repeat(len(turns), axis=0)
        turned[:, 4] += np.tile(turns, len(photo.rectangles))
        return _LOOK(photo.pyramid, turned)[:, : np.prod(_LOOK.shape)].reshape(-1, *_LOOK.shape)[:, _SHAPE_CHANNELS]

    cells = np.sqrt(
        np.concatenate(visit(look, [each for each in photos if len(each.classes)], scenes, random)), dtype="f"
    )
    y, x = np.indices(_LOOK.shape[1:]) - (_LOOK.shape[1] - 1) / 2
    cells *= np.exp(-(x * x + y * y) / 13.5).astype(np.float32)  # the corners show only background
    return cells.reshape(len(cells) // len(turns), len(turns), -1)


def _align_class(
    looks: Array, start: Array, priors: Array, common: Array, given: Array, known: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """A class's rectangles for each guess at its roundness, and how alike its objects are: unturned, and aligned."""
    rows = np.arange(len(looks))
    chosen, likeness = congeal(looks, start, priors, common)
    if len(looks) >= _FEWEST_FOR_OWN_START:
        other, more = congeal(looks, best_alignment(looks, priors, random)[0], priors)
        chosen, common = (other, 0 * common) if more > 1.15 * likeness else (chosen, common)
    level = np.rint(-given[:, 4] / ANGLES[1]).astype(int) % STEPS
    alike = np.array([agreements(looks, each)[rows, each].mean() for each in (level, chosen)])
    rectangles = np.array([quarter_turned(given, chosen * known // (STEPS // 4))] * len(GUESSED_ROUNDNESSES))
    if not known.all():
        boxes = shape_boxes(given, 1 + (UNKNOWN_ROUNDNESS - 1) * known)
        seen = np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))
        outline = fit_outline(seen, given[:, 4] + ANGLES[chosen], free=not known.any())
        misfits = box_aspects(outline.aspect, ANGLES + outline.offset, outline.roundness) - seen[:, None]
        priors = priors - np.minimum((misfits / outline.spread) ** 2 / 8, 3) * ~known[:, None]
        chosen, _ = congeal(looks, chosen, priors, common)
        before, best, after = (agreements(looks, chosen, common)[rows, (chosen + step) % STEPS] for step in (-1, 0, 1))
        between = ((after - before) / np.maximum(4 * best - 2 * after - 2 * before, 1e-9)).clip(-0.5, 0.5)
        angles = (chosen + between) * ANGLES[1] + outline.offset
        for each, roundness in zip(rectangles, GUESSED_ROUNDNESSES, strict=True):
            shape = fit_outline(seen, np.where(known, each[:, 4], angles), roundness=roundness)
            each[~known] = rectangles_within(boxes, angles, shape)[~known]
    if abs(wrapped(rectangles[0, :, 4])).mean() > 90:  # either end could be called the front
        rectangles[..., 4] += 180
    return rectangles, alike


def _steadiest(
    photos: Sequence[Photo], candidates: Array, members: Sequence[Array], scenes: Scenes, random: np.random.Generator
) -> Array:
    """For each class, the candidates in which its objects look most alike: a square's box grows as it turns."""
    sizes = np.log(candidates[..., 2:4]).mean(axis=2)
    likeness = []
    for rectangles, own_sizes in zip(candidates, sizes, strict=True):
        framed = rectangles.copy()
        for own in filter(np.any, members):
            framed[own, 2:4] *= 1.25 * np.exp(np.mean(sizes[1, own] - own_sizes[own]))  # the same view, on average
        cells = _cells(with_rectangles(photos, framed), np.zeros(1), scenes, random)[:, 0]
        cells -= cells.mean(axis=1, keepdims=True)
        cells /= np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6
        likeness.append([np.linalg.norm(cells[own].sum(axis=0)) for own in members])
    best = np.argmax(likeness, axis=0)[np.argmax(members, axis=0)]
    return candidates[best, np.arange(len(best))]


def _roundness(rectangles: Array, boxes: Array) -> float:
    sides = np.log(boxes[:, 2:] - boxes[:, :2])
    tried = (shape_boxes(rectangles, each) for each in _ROUNDNESSES)
    return float(_ROUNDNESSES[np.argmin([np.abs(np.log(each[:, 2:] - each[:, :2]) - sides).mean() for each in tried])])
