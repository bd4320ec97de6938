"""An image's pyramid, and which of its levels meets which of a template's."""

import math
from typing import NamedTuple

from handcraft.detect.shape.template import ShapeTemplate
from handcraft.image.grey import to_grey
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array, frozen


class Stage(NamedTuple):
    """Points, and the image in which to seek them."""

    image: Array
    points: Array
    zooms: tuple[float, float] = (1.0, 1.0)  # the size of a pixel of each, in pixels of level 0

    def first(self, count: int) -> "Stage":
        return Stage(self.image, self.points[:count], self.zooms)


class Levels:
    """A grey image and its halves, made when first asked for."""

    def __init__(self, pixels: Array) -> None:
        self._images = [to_grey(pixels)]

    def __getitem__(self, level: int) -> Array:
        while len(self._images) <= level:
            self._images.append(frozen(halve(self._images[-1])))
        return self._images[level]

    def stage(self, template: ShapeTemplate, level: int, octave: int = 0) -> Stage:
        """For a level of the template, or the nearest that the image has, when the part is `octave` levels larger."""
        level = max(level, -octave)
        own = max(level, 0)
        return Stage(self[level + octave], template.levels[own], (2.0 ** (level + octave), 2.0**own))


def octave_of(template: ShapeTemplate, scale: float) -> int:
    """How many levels further up the image's pyramid a part of this scale looks like the example."""
    return max(round(math.log2(scale)), 1 - len(template.counts))
