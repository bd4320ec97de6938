"""Cutting a rectangle out along its own sides, and describing it by its channels."""

from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.channels.compute import MARGIN, channel_count, patch_channels
from handcraft.detect.geometry import rotations
from handcraft.detect.pyramid import Pyramid
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array

POOLED = 4  # pixels to the side of a described cell
ASPECT_VALUES = 16
_ASPECT_STEPS = np.linspace(-1.6, 2.2, ASPECT_VALUES)  # logarithms, about each of which one value rises


@dataclass(frozen=True)
class PatchLayout:
    """A rectangle and its surroundings, stretched to `size` pixels."""

    size: tuple[int, int]
    context: float  # added to the width and to the height, as a share of their mean
    colour: bool

    def __post_init__(self) -> None:
        sides = range(2 * POOLED, 129, POOLED)
        require(len(self.size) == 2 and all(side in sides for side in self.size), "its patch is out of range")
        require(-0.5 <= self.context <= 2, "its patch's context is out of range")
        vars(self).update(size=tuple(map(int, self.size)), context=float(self.context), colour=bool(self.colour))

    def __str__(self) -> str:
        return f"a {self.size[0]}×{self.size[1]} patch"

    @property
    def shape(self) -> tuple[int, int, int]:
        return channel_count(self.colour), self.size[1] // POOLED, self.size[0] // POOLED

    @property
    def length(self) -> int:
        return int(np.prod(self.shape)) + ASPECT_VALUES

    def extents(self, rectangles: Array) -> Array:
        """The width and the height that each patch covers in the image."""
        return rectangles[:, 2:4] + self.context / 2 * (rectangles[:, 2:3] + rectangles[:, 3:4])

    def cut(self, pyramid: Pyramid, rectangles: Array, margin: int = MARGIN) -> Array:
        """(n, planes, rows, columns)"""
        size, maps = (self.size[0] + 2 * margin, self.size[1] + 2 * margin), np.empty((len(rectangles), 2, 3))
        maps[..., :2] = rotations(rectangles[:, 4]) * (self.extents(rectangles) / self.size)[:, None]
        maps[..., 2] = rectangles[:, :2] - maps[..., :2] @ np.divide(size, 2)
        return pyramid.warp(maps, size)

    def describe(self, patches: Array, rectangles: Array) -> Array:
        """A row of bytes for each patch: its pooled channels, and then the proportions that stretching took away."""
        values = np.empty((len(patches), self.length), np.uint8)
        cells = self.length - ASPECT_VALUES
        values[:, :cells] = halve(patch_channels(patches[:, : 3 if self.colour else 1]).view(np.uint8)).reshape(
            len(patches), cells
        )
        aspects = np.log(rectangles[:, 2:3] / rectangles[:, 3:4])
        values[:, cells:] = np.minimum(np.maximum((aspects - _ASPECT_STEPS) * 128 + 64, 0), 127)
        return values

    def __call__(self, pyramid: Pyramid, rectangles: Array) -> Array:
        return self.describe(self.cut(pyramid, rectangles), rectangles)
