"""Local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002) and their completed form (Guo, Zhang and Zhang, 2010).

Each pixel is compared with samples on a circle around it, starting at the right and turning anticlockwise. Sample p
sets bit p if it is at least the centre. Samples between pixels are bilinear, and pixels outside the image are 0.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from handcraft.core.arguments import one_of, real_number, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.features.attribution import BinMap, Canvas, grid_cells
from handcraft.features.base import Feature, limit_settings
from handcraft.features.lbp.circle import circle
from handcraft.features.lbp.labels import METHODS, ROR, UNIFORM, VAR, label_count, write_labels
from handcraft.features.lbp.maps import LARGEST_RADIUS, MOST_POINTS, Counter, code_image, octaves
from handcraft.image.grey import to_grey
from handcraft.image.resize import halve
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array, frozen

_MOST_POINTS_COUNTED_RAW = 16
_MOST_VALUES = 1 << 26
_LEVEL_WEIGHT = 0.6


@dataclass(frozen=True)
class LBP(Feature):
    """Histograms of local binary patterns, each summing to 1, ordered by level, circle, grid row and grid column.

    Invariant to any change of brightness and contrast, at the price of ignoring how strong a texture is, and of
    noise deciding the bits in flat areas. `ror` and `uniform` are also invariant to turns by 360° / `points`, and
    so cannot tell upright stripes from level ones. Position counts only through the grid. Not invariant to scale.

    Args:
        points: samples on the circle, up to 32; or one number for each radius.
        radius: of the circle, in pixels; or several.
        method: `default` (the raw code), `ror` (its smallest rotation), `uniform` (the number of ones, if they make
            one run), `nri_uniform` (that run's length and start) or `var` (the samples' variance, in 16 octaves).
        grid: cells with histograms of their own, as (columns, rows) or one number for both.
        levels: of a pyramid, each half the size of the one before.
        completed: follow each histogram of signs by one of magnitudes, and by the two's joint `uniform` histogram.
        border: `zero` counts every pixel; `skip` only those whose circle lies in the image. A cell with none gives 0s.

    Example:
        >>> hc.LBP(radius=(1, 2), grid=2)(np.zeros((32, 32), np.uint8)).shape
        (80,)
    """

    points: int | tuple[int, ...] = 8
    radius: float | tuple[float, ...] = 1.0
    method: str = "uniform"
    grid: int | tuple[int, int] = 1
    levels: int = 1
    completed: bool = False
    border: str = "zero"

    is_histogram = True

    def __post_init__(self) -> None:
        points = [whole_number("points", value, 1, MOST_POINTS) for value in _several(self.points)]
        radii = [real_number("radius", value, 0.001, LARGEST_RADIUS) for value in _several(self.radius)]
        grid = [whole_number("grid", value, 1, 1024) for value in _several(self.grid)]
        if not points or not radii or (len(points) != len(radii) and min(len(points), len(radii)) > 1):
            raise HandcraftError(f"points and radius must pair up, not {self.points!r} and {self.radius!r}")
        if len(grid) not in (1, 2):
            raise HandcraftError(f"grid must be a number or (columns, rows), not {self.grid!r}")
        one_of("method", self.method, METHODS)
        one_of("completed", self.completed, (False, True))
        one_of("border", self.border, ("zero", "skip"))
        if self.completed and self.method == "var":
            raise HandcraftError("completed needs a method that gives codes, not var")
        for name, values in (("points", points), ("radius", radii), ("grid", grid)):
            object.__setattr__(self, name, values[0] if len(values) == 1 else tuple(values))
        object.__setattr__(self, "levels", whole_number("levels", self.levels, 1, 16))

    @classmethod
    def multiscale(cls) -> "LBP":
        """The settings that tell textures apart best: completed patterns at two radii on four levels."""
        return cls(radius=(1, 2), method="nri_uniform", levels=4, completed=True, border="skip")

    def read(self, image: ImageLike) -> Array:
        return to_grey(load_image(image))

    def codes(self, image: ImageLike) -> Array:
        """Each pixel's label, as (h, w), or (circles, h, w) for several: uint8 if they fit, else uint32.

        `var` gives the variance as float64. The grid, levels and border play no part.
        """
        return self._code_images(image, sizes=False)

    def magnitude_codes(self, image: ImageLike) -> Array:
        """Like `codes`, but a bit says that a sample differs from the centre by at least the image's mean contrast.

        That is the mean absolute difference of pixels one (rounded) radius apart along rows and columns.
        """
        if self.method == "var":
            raise HandcraftError("magnitude codes need a method that gives codes, not var")
        return self._code_images(image, sizes=True)

    def describe(self, pixels: Array) -> Array:
        grey = to_grey(pixels)
        if not grey.size:
            raise HandcraftError("the image has no pixels")
        shape, spans, reach = self.layout
        counter = Counter(
            grey.shape[1], reach, self._method, completed=bool(self.completed), skip_border=self.border == "skip"
        )
        counts = [np.zeros((self.levels, *shape, span), np.int64) for span in spans]
        for level, plane in enumerate(self._pyramid(grey)):
            for (points, radius), counted in zip(self.circles, counts, strict=True):
                counter.add(plane, points, radius, counted[level])
        shares = [self._shares(points, counted) for (points, _), counted in zip(self.circles, counts, strict=True)]
        return np.concatenate(shares, axis=1, dtype=np.float32).ravel()

    def max_values(self, area: int) -> float:
        limit_settings(self.grid, points=self.points, radius=self.radius)
        points = max(points for points, _ in self.circles)
        bins = 2**points if self.method in ("default", "ror") else points**2
        return self.histograms * bins * (2 / 3 if self.completed else 1)  # the joint histograms are short

    @property
    def histograms(self) -> int:
        """How many make up the vector."""
        regions = math.prod((_several(self.grid) * 2)[:2])
        return int(self.levels * len(self.circles) * regions * (3 if self.completed else 1))

    def value_weights(self, length: int) -> Array:
        """Coarse levels count few pixels, so most of their variance is noise."""
        return (_LEVEL_WEIGHT ** np.arange(self.levels)).repeat(length // self.levels)

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        return canvas.histogram(terms, self.bin_maps(pixels))

    def bin_maps(self, pixels: Array) -> Iterator[BinMap]:
        """For each level, circle and kind of code, the value of the vector that each pixel counts towards."""
        (rows, columns), first = self.layout[0], 0
        for level, plane in enumerate(self._pyramid(to_grey(pixels))):
            for points, radius in self.circles:
                kinds = self._bin_images(plane, points, radius)
                span, margin = sum(bins for _, bins in kinds), circle(points, radius).reach * (self.border == "skip")
                inner = tuple(slice(margin, max(side - margin, 0)) for side in plane.shape)
                starts = first + span * grid_cells(plane[inner].shape, rows, columns)
                for image, bins in kinds:
                    yield BinMap(starts + image[inner], 2**level, margin, radius)
                    starts += bins
                first += rows * columns * span

    def _bin_images(self, grey: Array, points: int, radius: float) -> list[tuple[Array, int]]:
        """Each pixel's bin in each histogram of one circle, with the number of bins."""

        def labels(method: int, *, sizes: bool) -> tuple[Array, int]:
            image = code_image(grey, points, radius, method, np.float64 if method == VAR else np.uint32, sizes=sizes)
            if method == ROR:
                return np.searchsorted(kept := _smallest_rotations(points), image), len(kept)
            return octaves(image) if method == VAR else image, label_count(points, method)

        if not self.completed:
            return [labels(self._method, sizes=False)]
        (signs, bins), (sizes, _) = labels(UNIFORM, sizes=False), labels(UNIFORM, sizes=True)
        joint = signs * bins + sizes, bins**2
        return [labels(self._method, sizes=False), labels(self._method, sizes=True), joint]

    def _pyramid(self, grey: Array) -> list[Array]:
        planes = [grey]
        while len(planes) < self.levels and min(planes[-1].shape) >= 2:
            planes.append(frozen(halve(planes[-1])))
        return planes

    def _shares(self, points: int, counts: Array) -> Array:
        bins = label_count(points, self._method)
        pixels = np.maximum(counts[..., :bins].sum(axis=-1, keepdims=True), 1)
        if self._method == ROR:  # most codes are not the smallest of their rotations
            kept = _smallest_rotations(points)
            counts = counts[..., np.r_[kept, bins + kept, 2 * bins : counts.shape[-1]] if self.completed else kept]
        return (counts / pixels).reshape(self.levels, -1)

    def _code_images(self, image: ImageLike, *, sizes: bool) -> Array:
        grey, method = self.read(image), self._method
        small = all(label_count(points, method) <= 256 for points, _ in self.circles)
        dtype = np.float64 if method == VAR else np.uint8 if small else np.uint32
        images = [code_image(grey, points, radius, method, dtype, sizes=sizes) for points, radius in self.circles]
        return images[0] if len(images) == 1 else np.stack(images)

    @cached_property
    def _method(self) -> int:
        return METHODS.index(self.method)

    @cached_property
    def circles(self) -> list[tuple[int, float]]:
        points, radii = np.broadcast_arrays(_several(self.points), _several(self.radius))
        return list(zip(points.tolist(), radii.tolist(), strict=True))

    @cached_property
    def layout(self) -> tuple[tuple[int, int], list[int], int]:
        """The grid's rows and columns, the counts in a cell for each circle, and the circles' furthest reach."""
        spans = []
        for points, _ in self.circles:
            if self.method in ("default", "ror") and points > _MOST_POINTS_COUNTED_RAW:
                raise HandcraftError(
                    f"a histogram of {self.method} codes takes at most {_MOST_POINTS_COUNTED_RAW} points, "
                    f"not {points}: use a uniform method, or ask for codes()"
                )
            bins = label_count(points, self._method)
            spans.append(2 * bins + (points + 2) ** 2 if self.completed else bins)
        columns, rows = (_several(self.grid) * 2)[:2]
        if (values := self.levels * rows * columns * sum(spans)) > _MOST_VALUES:
            raise HandcraftError(f"this grid and method give {values:,} values for each image, which is too many")
        return (rows, columns), spans, max(circle(*pair).reach for pair in self.circles)


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list) or np.ndim(value) == 1 else [value]


@cache
def _smallest_rotations(points: int) -> Array:
    codes = np.arange(max(2**points, 256), dtype=np.uint32).reshape(1, -1)
    labels = np.empty(codes.size, np.uint32)
    write_labels(codes, 0, 2**points, points, ROR, labels, 0)
    return np.unique(labels[: 2**points]).astype(np.intp)
