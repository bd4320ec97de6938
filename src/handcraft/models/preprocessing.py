"""From an image to the vector that a classifier scores. Training and prediction both go this way."""

import math
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import flag, require, settle, whole_number, whole_numbers, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.features.base import MAX_ENLARGED, Feature, checked_vector
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array, frozen

_MOST_PIXELS = 1 << 24


@dataclass(frozen=True)
class Preprocessing:
    """Cuts out `region` (x, y, width, height), and shrinks what has more than `most_pixels`."""

    region: tuple[int, ...] | None = None
    most_pixels: int = _MOST_PIXELS
    grey: bool = False

    def __post_init__(self) -> None:
        settle(self, most_pixels=whole_number("most_pixels", self.most_pixels, 1), grey=flag("grey", self.grey))
        if self.region is not None:
            require(np.shape(self.region) == (4,), f"region must be (x, y, width, height), not {self.region!r}")
            lows = {"x": 0, "y": 0, "width": 1, "height": 1}.items()
            checked = (whole_number(f"the region's {n}", v, low) for (n, low), v in zip(lows, self.region, strict=True))
            settle(self, region=tuple(checked))

    def __call__(self, pixels: Array) -> Array:
        require(pixels.size, "the image has no pixels")
        if self.region:
            x, y, width, height = self.region
            if x + width > pixels.shape[1] or y + height > len(pixels):
                size = f"{pixels.shape[1]}x{len(pixels)}"
                raise HandcraftError(f"the region {x},{y},{width},{height} does not fit in this image of {size}")
            pixels = pixels[y : y + height, x : x + width].copy()  # a view would keep the whole image in memory
        return within(to_grey(pixels) if self.grey else pixels, 1, self.most_pixels)


@dataclass(frozen=True, eq=False)
class Part:
    """A feature, of the image at `size` (width, height) or else with an area in `pixels`, square-rooted if `root`."""

    feature: Feature
    root: bool = False
    size: tuple[int, int] | None = None
    pixels: tuple[int, int] = (1, _MOST_PIXELS)

    def __post_init__(self) -> None:
        require(isinstance(self.feature, Feature), f"{self.feature!r:.60} is not a feature")
        settle(self, root=flag("root", self.root), pixels=whole_numbers("pixels", self.pixels, 1, _MOST_PIXELS))
        settle(self, size=None if self.size is None else whole_pair("size", self.size, 1))
        require(len(self.pixels) == 2, "its range of areas must have two ends")
        require(math.prod(self.size or ()) <= _MOST_PIXELS, "its images are too large")

    def max_values(self) -> float:
        """About how many values the largest image costs. It refuses to enlarge images past the limit."""
        least, most = (math.prod(self.size),) * 2 if self.size else self.pixels
        require(least <= min(most, MAX_ENLARGED), f"it enlarges images to {least:,} pixels")
        return self.feature.max_values(most)

    def read(self, framed: Array) -> Array:
        """The pixels that the feature describes."""
        pixels = frozen(smooth_resize(framed, self.size)) if self.size else within(framed, *self.pixels)
        return self.feature.read(pixels)

    def describe(self, framed: Array) -> Array:
        vector = checked_vector(self.feature, self.read(framed))
        return np.sqrt(np.maximum(vector, 0)) if self.root else vector


def within(pixels: Array, fewest: int, most: int) -> Array:
    """The image with its area brought into that range."""
    return frozen(smooth_resize(pixels, size_within(pixels, fewest, most)))


def size_within(pixels: Array, fewest: int, most: int) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    if fewest <= height * width <= most:
        return width, height
    scale = math.sqrt(min(max(height * width, fewest), most) / (height * width))
    return max(round(width * scale), 1), max(round(height * scale), 1)
