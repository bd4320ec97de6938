"""Naming a straightened object: a linear discriminant on a finer patch, and the sizes that each class came in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.detect.two_stage.surface import SURFACE_VALUES, surface_values
from handcraft.image.planes import NEUTRAL
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.affine import Affine

_RIM = 0.22  # of a patch at each side, which is not surely the object's surface
_ODD_SIZES = 0.05  # the density of sizes that training did not see
_RESIZED = 0.8  # the chance that an image of another size is a resized one, and not more or less of a scene
_BATCH = 64


@dataclass(frozen=True, eq=False)
class Namer(Checked):
    layout: PatchLayout
    weights: Array  # (classes, values)
    bias: Array
    sizes: Array  # (classes, 2): the mean and the deviation of `log_sizes`, in the training photos
    grey: "Namer | None" = None  # its stand-in for images without colour

    def __post_init__(self) -> None:
        require(isinstance(self.layout, PatchLayout) and min(self.layout.size) >= 16, "its namer has no patch")
        classes, values = len(self.bias), self.layout.length + SURFACE_VALUES
        self._freeze(
            weights=(np.float32, (classes, values)), bias=(np.float32, (classes,)), sizes=(np.float32, (classes, 2))
        )
        require((self.sizes[:, 1] > 1e-3).all(), "its classes' sizes are out of range")
        require(
            self.grey is None or (isinstance(self.grey, Namer) and len(self.grey.bias) == classes), "its namers differ"
        )

    def __call__(self, pyramid: Pyramid, rectangles: Array, growth: float) -> Array:
        """(n, classes) log odds, in an image whose side is `growth` times the training photos'."""
        if self.grey and _is_grey(pyramid):
            return self.grey(pyramid, rectangles, growth)
        looks = parallel_map(
            lambda batch: self._linear(
                naming_rows(self.layout, self.layout.cut(pyramid, rectangles[batch]), rectangles[batch])
            ),
            chunks(len(rectangles), _BATCH),
        )
        return np.concatenate([np.zeros((0, len(self.bias))), *looks]) + self.size_odds(rectangles, growth)

    def size_odds(self, rectangles: Array, growth: float) -> Array:
        mean, deviation = self.sizes.T
        strays = (log_sizes(rectangles)[:, None] - mean - np.log([growth, 1])[:, None, None]) / deviation
        resized, unchanged = np.exp(-0.5 * strays**2) / (2.5 * deviation)
        return np.asarray(np.log(_RESIZED * resized + (1 - _RESIZED) * unchanged + _ODD_SIZES))

    @cached_property
    def _linear(self) -> Affine:
        return Affine(self.weights.T, self.bias)


def _is_grey(pyramid: Pyramid) -> bool:
    chroma = pyramid.octave(0)[1:, ::4, ::4]
    return bool(chroma.min(initial=NEUTRAL) >= NEUTRAL - 2 and chroma.max(initial=NEUTRAL) <= NEUTRAL + 2)


def log_sizes(rectangles: Array) -> Array:
    return np.asarray(np.log(rectangles[:, 2] * rectangles[:, 3]) / 2)


def naming_rows(layout: PatchLayout, patches: Array, rectangles: Array) -> Array:
    across, down = (MARGIN + round(_RIM * side) for side in layout.size)
    return np.hstack([layout.describe(patches, rectangles), surface_values(patches, (across, down))])
