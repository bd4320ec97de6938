"""Examples for the second stage: rectangles that are a little off, in patches under other light."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.geometry import rotations
from handcraft.detect.two_stage.patches import POOLED, PatchLayout
from handcraft.kernels.buffers import Array
from handcraft.train.detect.scenes import Scenes
from handcraft.train.two_stage.light import varied_light
from handcraft.train.two_stage.photos import OpenPhoto, Photo, draw_objects, visit
from handcraft.train.two_stage.proposing import Plan

R = TypeVar("R")

_SQUARE = 0.3  # the logarithm of the proportions up to which any side may be taken for the front


class Workshop(NamedTuple):
    """What every part of the second stage is trained with."""

    plan: Plan
    photos: Sequence[Photo]
    scenes: Scenes
    random: np.random.Generator

    @property
    def rectangles(self) -> Array:
        return np.concatenate([photo.rectangles for photo in self.photos])

    def layout(self, side: int, context: float) -> PatchLayout:
        """A patch of about `side` squared, in the objects' usual proportions."""
        extents = PatchLayout((8, 8), context, False).extents(self.rectangles)
        stretch = np.sqrt(np.median(extents[:, 0] / extents[:, 1])).clip(0.5, 2)
        width, height = (POOLED * round(each / POOLED) for each in (side * stretch, side / stretch))
        return PatchLayout((width, height), context, self.plan.colour)

    def both_ways(
        self, function: Callable[[OpenPhoto, bool, np.random.Generator], R], photos: Sequence[Photo]
    ) -> list[R]:
        """`function` of each photo, and then of its mirror image."""

        def pair(photo: OpenPhoto, random: np.random.Generator) -> tuple[R, R]:
            return function(photo, False, random), function(photo.mirrored(self.plan.turning), True, random)

        return [each for both in visit(pair, photos, self.scenes, self.random) for each in both]

    def of_objects(self, function: Callable[[OpenPhoto, np.random.Generator], R], count: int) -> list[R]:
        """`function` of photos that list `count` objects in all. Every second one is a mirror image."""

        def half(photo: OpenPhoto, mirrored: bool, random: np.random.Generator) -> R:
            own = slice(int(mirrored), None, 2)
            return function(photo._replace(rectangles=photo.rectangles[own], classes=photo.classes[own]), random)

        return self.both_ways(half, draw_objects(self.photos, count, self.random))


def disturbed(rectangles: Array, strengths: Array | float, turning: bool, random: np.random.Generator) -> Array:
    """At a strength of 1, about as far off as a proposal."""
    moved, noise = rectangles.copy(), random.standard_normal((len(rectangles), 6)).clip(-2.5, 2.5)
    noise *= np.reshape(strengths, (-1, 1))
    reach = (rectangles[:, 2:4] + rectangles[:, 2:4].mean(axis=1, keepdims=True)) / 2
    moved[:, :2] += (rotations(rectangles[:, 4]) @ (0.13 * noise[:, :2] * reach)[..., None])[..., 0]
    moved[:, 2:4] *= np.exp(0.16 * noise[:, 2:3] + 0.1 * noise[:, 3:5])
    moved[:, 4] += noise[:, 5] * (14 if turning else 4)
    return moved


def misdirected(rectangles: Array, share: float, random: np.random.Generator) -> Array:
    """That share of them with either end as the front, or any direction if they are nearly square."""
    count, moved = len(rectangles), rectangles.copy()
    square = np.abs(np.log(rectangles[:, 2] / rectangles[:, 3])) < _SQUARE
    turns = np.where(
        square & (random.random(count) < 0.6), random.uniform(0, 360, count), 180 * random.integers(2, size=count)
    )
    moved[:, 4] += turns * (random.random(count) < share)
    return moved


def relit_patches(
    layout: PatchLayout, photo: OpenPhoto, rectangles: Array, share: float, random: np.random.Generator
) -> Array:
    """That share of them under other light."""
    patches = layout.cut(photo.pyramid, rectangles, MARGIN + 1)
    cut, chosen = patches[..., 1:-1, 1:-1].copy(), random.random(len(patches)) < share
    if chosen.any():
        cut[chosen] = varied_light(patches[chosen], random)
    return cut
