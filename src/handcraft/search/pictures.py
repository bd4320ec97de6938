"""Bringing images to the sizes at which they are described, and stand-ins for when there are too few to learn from."""

import numpy as np
from PIL import Image, ImageDraw

from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array, frozen

SIDE = 640  # no description looks at a larger image
SMALL_SIDE = 256  # for those that need no fine detail

_SHORTEST = 32
_LEAVES = 1500


def at_side(pixels: Array, side: int) -> Array:
    """The image with `side` pixels along its longer edge. A sliver is stretched until a descriptor fits across it."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    return frozen(smooth_resize(pixels, (max(round(width * scale), _SHORTEST), max(round(height * scale), _SHORTEST))))


def dead_leaves(random: np.random.Generator, side: int = 256) -> Array:
    """Overlapping shapes of all sizes, whose edges and corners have much the same statistics as a photo's."""
    picture = Image.new("RGB", (side, side))
    pen = ImageDraw.Draw(picture)
    for radius in np.minimum(4 / np.sqrt(1 - random.random(_LEAVES)), side / 4):
        circle, colour = (*random.uniform(0, side, 2), radius), tuple(random.integers(256, size=3))
        pen.regular_polygon(circle, int(random.integers(3, 9)), random.uniform(0, 360), colour)
    return frozen(np.asarray(picture))
