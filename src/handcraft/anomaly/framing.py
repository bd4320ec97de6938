"""From an image to the view that is judged: its region, at the working size, with the part aligned."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from handcraft.anomaly.alignment import Alignment, window_maps
from handcraft.anomaly.cells import octave_cells
from handcraft.anomaly.columns import OCTAVES, PLACE
from handcraft.anomaly.margins import between_margins
from handcraft.core.arguments import flag, real_number, require, settle, whole_number, whole_pair
from handcraft.image.planes import to_planes
from handcraft.image.smooth_resize import smooth_resize
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked

Size = tuple[int, int]  # width and height
SMALLEST = 2 * PLACE  # of a view's sides
MOST_PIXELS = 1 << 22  # that an image is enlarged to
_LEAST_SEEN = 0.7


class View(NamedTuple):
    planes: Array  # (1 or 3, height, width), with sides that are multiples of PLACE
    to_image: Array  # (2, 3): takes its (x, y, 1) to the image
    seen: Array | None = None  # for each place, whether it lies in the image; None if all do


@dataclass(frozen=True, eq=False)
class Framing(Checked):
    source: Size  # of the training images, or of their region
    size: Size  # what that is resized to
    stretches: bool  # every image is resized to `size`. If not, one of another shape is shrunk by the same factor.
    colour: bool
    lights: tuple[int, int] = (8, 255)  # the mean grey levels that count as a change of light
    region: tuple[int, int, int, int] | None = None  # x, y, width and height
    alignment: Alignment | None = None
    window: Size | None = None  # what is cut out around the part
    margins: bool = False  # a line scan's blank ends are cut off

    def __post_init__(self) -> None:
        for name, low in (("source", 1), ("size", SMALLEST), ("lights", 1)):
            settle(self, **{name: whole_pair(name, getattr(self, name), low)})
        settle(self, stretches=flag("stretches", self.stretches), colour=flag("colour", self.colour))
        settle(self, region=checked_region(self.region), margins=flag("margins", self.margins))
        require(not self.margins or not (self.stretches or self.window), "only a texture can have margins")
        require(isinstance(self.alignment, Alignment if self.window else type(None)), "its alignment is damaged")
        if self.window:
            settle(self, window=whole_pair("window", self.window, SMALLEST))
        for size in (self.size, self.window or self.size):
            require(math.prod(size) <= MOST_PIXELS and not size[0] % PLACE + size[1] % PLACE, "its size is damaged")
        real_number("enlargement", self.scale, 0, 16)
        require(self.lights[0] <= self.lights[1] <= 255, "its range of light is damaged")

    @property
    def scale(self) -> float:
        return math.sqrt(math.prod(self.size) / math.prod(self.source))

    def view(self, pixels: Array) -> View:
        """Of standard pixels that are not empty."""
        pixels, (left, top) = cut_region(pixels, self.region), (self.region or (0, 0))[:2]
        height, width = pixels.shape[:2]
        size = self._size_for(width, height)
        if self.colour:
            planes = to_planes(smooth_resize(pixels, size), colour=True)
        else:
            planes = smooth_resize(to_planes(pixels, colour=False)[0], size)[None]
        to_image = np.array([[width / size[0], 0, left], [0, height / size[1], top]])
        if self.margins:
            rows, columns = between_margins(planes[0])
            to_image[:, 2] = to_image @ (columns.start, rows.start, 1)
            planes = planes[:, rows, columns]
        if not self.alignment or not self.window:
            return View(planes, to_image)
        pose = window_maps(self.alignment.pose(planes[0])[None], self.window)[0]
        # A board that fills the frame may shift a little out of it. Any other part that does is missing a piece.
        inside = None if self.alignment.stands_out else places_inside(pose, self.window, size)
        seen = inside if inside is not None and inside.mean() > _LEAST_SEEN else None
        return View(warp(planes, pose[None], self.window)[0], to_image @ np.vstack([pose, (0, 0, 1)]), seen)

    def cells(self, planes: Array, surround: float = 1) -> list[Array]:
        """Of each octave of a view, or of a piece of a view that is `surround` times as bright as the piece."""
        light = int(planes[0, ::2, ::2].mean() * surround)
        return octave_cells(planes, OCTAVES + 1, min(max(light, self.lights[0]), self.lights[1]))

    def _size_for(self, width: int, height: int) -> Size:
        if self.stretches:
            return self.size
        scale = min(self.scale, max(math.sqrt(MOST_PIXELS / (width * height)), 1))
        return whole_places(width * scale), whole_places(height * scale)


def whole_places(length: float) -> int:
    return max(round(length / PLACE) * PLACE, SMALLEST)


def places_inside(pose: Array, window: Size, size: Size) -> Array:
    """Which of a window's places lie inside an image of `size`, and not beside a place that does not."""
    y, x = np.ogrid[PLACE // 2 : window[1] : PLACE, PLACE // 2 : window[0] : PLACE]
    across, down = (
        abs(a * x + b * y + c - side / 2) <= side / 2 - 2.5 for (a, b, c), side in zip(pose, size, strict=True)
    )
    inside = across & down
    for lines in (inside, inside.T):
        lines[1:] &= lines[:-1].copy()
        lines[:-1] &= lines[1:].copy()
    return np.asarray(inside)


def checked_region(region: object) -> tuple[int, int, int, int] | None:
    if region is None:
        return None
    values = list(region) if isinstance(region, tuple | list | np.ndarray) else []
    require(len(values) == 4, f"region must be (x, y, width, height), not {region!r}")
    x, y = (whole_number("the region's corner", value, 0) for value in values[:2])
    width, height = (whole_number("the region's size", value, SMALLEST) for value in values[2:])
    return x, y, width, height


def cut_region(pixels: Array, region: tuple[int, int, int, int] | None) -> Array:
    if region is None:
        return pixels
    (x, y, width, height), (rows, columns) = region, pixels.shape[:2]
    require(
        x + width <= columns and y + height <= rows,
        f"the region {x},{y},{width},{height} does not fit in an image of {columns}x{rows}",
    )
    return pixels[y : y + height, x : x + width]
