"""Finding the angles of objects that have only upright boxes, by aligning them to each other (congealing).

Each object is described at every angle. In turns, the chosen descriptions are averaged into a template, and each
object takes the angle at which it is most like the template of all the others.
"""

from typing import NamedTuple

import numpy as np

from handcraft.detect.geometry import shape_boxes
from handcraft.kernels.buffers import Array

STEPS = 36
ANGLES = np.arange(STEPS) * (360 / STEPS)
GUESSED_ROUNDNESSES = 1.0, 1.4, 2.0
_ROUNDS, _STARTS = 8, 10
_MOST_FOR_STARTS = 300
_SHRINKAGE = 3  # objects' worth of the common template in each class's own


def whitened(looks: Array) -> Array:
    """(objects, angles, values), less what no turn changes, with the usual variation evened out, at unit length."""
    looks = looks.astype(np.float32)
    looks -= looks.mean(axis=1, keepdims=True)
    rows = looks.reshape(-1, looks.shape[2])
    some = rows[:: 1 + len(rows) // 6000]
    variances, axes = np.linalg.eigh(some.T @ some / len(some))
    rows = rows @ (axes[:, -160:] / (variances[-160:] + 0.3 * variances[-160:].mean() + 1e-6) ** 0.5).astype(np.float32)
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)).reshape(*looks.shape[:2], -1)


def agreements(looks: Array, chosen: Array, common: Array | float = 0.0) -> Array:
    """(objects, angles): the likeness to the mean of the others at their chosen angles, and of `common`."""
    own = looks[np.arange(len(looks)), chosen]
    others = own.sum(axis=0) + _SHRINKAGE * common - own
    return np.asarray((looks @ others[..., None])[..., 0] / (len(looks) - 1 + _SHRINKAGE))


def congeal(looks: Array, chosen: Array, priors: Array, common: Array | float = 0.0) -> tuple[Array, float]:
    """The angles' places from that start, and how alike the objects then are."""
    for turn in range(_ROUNDS):
        scores = agreements(looks, chosen, common)
        better = (scores / (scores.std() + 1e-9) + priors).argmax(axis=1)
        if (better == chosen).all():
            break
        chosen = np.where((np.arange(len(looks)) + turn) % 4, better, chosen)  # or two could swap for ever
    return chosen, float(agreements(looks, chosen, common)[np.arange(len(looks)), chosen].mean())


def best_alignment(looks: Array, priors: Array, random: np.random.Generator) -> tuple[Array, float]:
    """Congealing from several starts, each of which takes one object for the template."""
    some = random.permutation(len(looks))[:_MOST_FOR_STARTS]
    few, their = looks[some], priors[some]
    seeds = few[np.arange(min(_STARTS, len(few))), their[:_STARTS].argmax(axis=1)]
    tries = [congeal(few, (few @ seed + their).argmax(axis=1), their) for seed in seeds]
    chosen, _ = max(tries, key=lambda each: each[1])
    template = few[np.arange(len(few)), chosen].mean(axis=0)
    return congeal(looks, (looks @ template + priors).argmax(axis=1), priors)


class Outline(NamedTuple):
    """What a class's upright boxes say of its shape, given its objects' angles."""

    offset: float  # degrees from those angles to its long axis
    aspect: float  # the logarithm of its length over its width
    roundness: float
    spread: float  # of the logarithms of the boxes' proportions around those expected


def box_aspects(aspects: Array | float, angles: Array, roundness: Array | float) -> Array:
    """The logarithms of the proportions of the upright boxes around such shapes."""
    cos, sin = np.abs(np.cos(np.radians(angles))) ** roundness, np.abs(np.sin(np.radians(angles))) ** roundness
    length = np.exp(aspects * roundness)
    return np.asarray(np.log((length * cos + sin) / (length * sin + cos)) / roundness)


def fit_outline(seen: Array, angles: Array, *, free: bool = False, roundness: float | None = None) -> Outline:
    """`seen` are the logarithms of the boxes' proportions. Unless it is `free`, the angles are the long axis."""
    offsets = np.arange(0, 180 if free else 1, 5.0)
    aspects, powers = np.linspace(0, 2.4, 25), np.array([roundness] if roundness else GUESSED_ROUNDNESSES)
    seen, angles = seen[:: 1 + len(seen) // 150], angles[:: 1 + len(seen) // 150]
    expected = box_aspects(aspects[:, None, None, None], angles + offsets[:, None, None], powers[:, None])
    errors = np.minimum(np.abs(expected - seen), 0.5).mean(axis=3) + 0.004 * np.abs(powers - 1.4)
    errors += 0.02 * aspects[:, None, None]  # where the angles hardly differ, many shapes fit
    aspect, offset, power = np.unravel_index(errors.argmin(), errors.shape)
    return Outline(float(offsets[offset]), float(aspects[aspect]), powers[power], max(1.25 * errors.min(), 0.06))


def rectangles_within(boxes: Array, angles: Array, outline: Outline) -> Array:
    """Rectangles at those angles whose shapes fill the boxes. Near a diagonal, the class's usual proportions decide."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    tried = outline.aspect + np.linspace(-0.6, 0.6, 25)
    misfit = box_aspects(tried, angles[:, None], outline.roundness) - np.log(sizes[:, :1] / sizes[:, 1:])
    aspects = tried[(misfit**2 + 0.3 * (tried - outline.aspect) ** 2).argmin(axis=1)]
    unit = np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, np.exp(aspects), np.ones(len(boxes)), angles])
    around = shape_boxes(unit, outline.roundness)
    unit[:, 2:4] *= np.sqrt(sizes.prod(axis=1) / (around[:, 2:] - around[:, :2]).prod(axis=1))[:, None]
    return unit
