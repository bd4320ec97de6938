"""The second stage: one perceptron moves a rectangle onto its object, and another judges whether there is one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.geometry import quarter_turned, rotations
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.suppression import suppress_rectangles
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.perceptron import Perceptron

# The straightener's outputs: a correction, the odds of each side being the front, and those of an object being near.
CORRECTION, FRONT, NEAR, STRAIGHTENER_OUTPUTS = slice(0, 5), slice(5, 9), 9, 10
CORRECTION_UNITS = np.array([0.08, 0.08, 0.15, 0.15, 12.0])  # of the patch across and down, logarithms, degrees
LARGEST_CORRECTION = 4.0  # in those units
SAME_PLACE = 0.7  # the IoU at which corrected rectangles go on as one
_BATCH = 96


@dataclass(frozen=True, eq=False)
class Head:
    layout: PatchLayout
    perceptron: Perceptron

    def __post_init__(self) -> None:
        require(isinstance(self.layout, PatchLayout) and isinstance(self.perceptron, Perceptron), "it lacks a stage")
        require(self.layout.length == self.perceptron.inputs, "its second stage reads patches of another size")

    def __call__(self, pyramid: Pyramid, rectangles: Array) -> Array:
        """(n, outputs)"""
        found = parallel_map(
            lambda batch: self.perceptron(self.layout(pyramid, rectangles[batch])), chunks(len(rectangles), _BATCH)
        )
        return np.concatenate([np.zeros((0, self.perceptron.outputs)), *found])


def straighten(
    head: Head, pyramid: Pyramid, rectangles: Array, least: Sequence[float], *, turns: bool
) -> tuple[Array, Array, Array]:
    """Correct the rectangles once for each of `least`, dropping those whose log odds of being near are below it.

    Gives those that are left, their last such odds, and their places among the ones that were given.
    """
    origins, near = np.arange(len(rectangles)), np.zeros(len(rectangles))
    for limit in least:
        outputs = head(pyramid, rectangles)
        order = (-outputs[:, NEAR]).argsort(kind="stable")[: (outputs[:, NEAR] > limit).sum()]
        rectangles = corrected(head.layout, rectangles[order], outputs[order], turns=turns)
        kept = suppress_rectangles(rectangles, SAME_PLACE)
        rectangles, near, origins = rectangles[kept], outputs[order[kept], NEAR], origins[order[kept]]
    return rectangles, near, origins


def corrected(layout: PatchLayout, rectangles: Array, outputs: Array, *, turns: bool) -> Array:
    """The rectangles where a straightener's outputs put them."""
    change = outputs[:, CORRECTION].clip(-LARGEST_CORRECTION, LARGEST_CORRECTION) * CORRECTION_UNITS
    moved = rectangles.copy()
    moved[:, :2] += (rotations(rectangles[:, 4]) @ (change[:, :2] * layout.extents(rectangles))[..., None])[..., 0]
    moved[:, 2:4] *= np.exp(change[:, 2:4])
    if not turns:
        return moved
    moved[:, 4] += change[:, 4]
    return quarter_turned(moved, outputs[:, FRONT].argmax(axis=1))


def corrections(layout: PatchLayout, rectangles: Array, targets: Array) -> tuple[Array, Array]:
    """The inverse: what takes each rectangle to its target, and the quarter turns that then bring the front round."""
    fronts = np.rint((targets[:, 4] - rectangles[:, 4]) / 90).astype(int)
    targets = quarter_turned(targets, -fronts)
    shift = ((targets[:, None, :2] - rectangles[:, None, :2]) @ rotations(rectangles[:, 4]))[:, 0]
    growth, turn = np.log(targets[:, 2:4] / rectangles[:, 2:4]), targets[:, 4] - rectangles[:, 4]
    return np.column_stack([shift / layout.extents(rectangles), growth, turn]) / CORRECTION_UNITS, fronts % 4
