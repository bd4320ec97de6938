"""Joint histograms of colours."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.arguments import one_of, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.features.attribution import BinMap, Canvas, grid_cells
from handcraft.features.base import Feature, limit_settings
from handcraft.features.color.counts import BIAS, RUN, count_colours, write_shares
from handcraft.image.hsv import HUES, to_hsv
from handcraft.image.lab import to_lab
from handcraft.io.images import ImageLike, is_batch
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import parallel_map

_DEFAULT_BINS = {"hs": (30, 32), "hsv": (8, 4, 4), "rgb": (8, 8, 8), "lab": (8, 8, 8)}
_MAX_VALUES = 1 << 24  # places are computed in float32
_BAND_PIXELS = 1 << 19
_NO_MASK = frozen(np.empty((0, 0), np.uint8))


class Binning(NamedTuple):
    scales: Array  # empty if multiplying cannot reproduce the tables
    tables: Array
    copies: int


@dataclass(frozen=True)
class ColorHistogram(Feature):
    """The share of the pixels in each bin of a colour space, equal to OpenCV's counts divided by their sum.

    Invariant to rotation, mirroring and any other rearrangement of the pixels, and nearly to scale; the price is that
    it knows nothing of shape or texture. A grid buys back coarse layout and gives up that invariance. "hs" also
    ignores brightness, so it cannot tell black from white. A change in the colour of the light changes every space.

    Args:
        space: "hs" (hue and saturation), "hsv", "rgb" or "lab". The first channel varies slowest in the vector.
        bins: for each channel, or one number for all. By default (30, 32), (8, 4, 4), 8 and 8 respectively.
        grid: (columns, rows) of regions, listed row by row. Each sums to 1, or is zero if it has no pixels.

    Example:
        >>> hc.ColorHistogram("rgb", 4)(np.zeros((32, 32, 3), np.uint8)).shape
        (64,)
    """

    space: str = "hs"
    bins: int | tuple[int, ...] | None = None
    grid: int | tuple[int, int] = 1

    is_histogram = True

    def __post_init__(self) -> None:
        one_of("space", self.space, _DEFAULT_BINS)
        length = math.prod(self.channel_bins + self.regions)
        if length > _MAX_VALUES:
            raise HandcraftError(f"bins and grid give {length:,} values, and the most is {_MAX_VALUES:,}")

    def __call__(self, images: ImageLike | Iterable[ImageLike], mask: ArrayLike | None = None) -> Array:
        """As for any feature. Only pixels where `mask`, (h, w), is not zero count; a batch shares one mask."""
        if mask is None:
            return super().__call__(images)
        return _Masked(self, frozen(np.asarray(mask) != 0).view(np.uint8))(images)

    def dense(self, image: ImageLike, mask: ArrayLike | None = None) -> Array:
        """The histograms as (grid rows, grid columns, bins of each channel...)."""
        if is_batch(image):
            raise HandcraftError("dense takes one image, not a batch")
        return self(image, mask).reshape(*self.regions[::-1], *self.channel_bins)

    def describe(self, pixels: Array, mask: Array | None = None) -> Array:
        height, width = pixels.shape[:2]
        if mask is not None and mask.shape != (height, width):
            raise HandcraftError(f"mask must have the image's shape {(height, width)}, not {mask.shape}")
        pixels, (columns, rows) = _in_colour(pixels), self.regions
        shares = np.empty((rows, columns, self._size), np.float32)
        each = max(_BAND_PIXELS, 16 * self._size * columns) // max(width, 1) + 1
        for row in range(rows):
            top, bottom = height * row // rows, height * (row + 1) // rows
            if bottom - top <= each:
                counts = self._count(pixels, mask, slice(top, bottom))
            else:
                bands = [slice(start, min(start + each, bottom)) for start in range(top, bottom, each)]
                counts = reduce(np.add, parallel_map(partial(self._count, pixels, mask), bands))
            write_shares(counts, shares[row])
        return shares.ravel()

    def max_values(self, area: int) -> float:
        limit_settings(self.grid)
        return self._size * math.prod(self.regions)

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        return canvas.histogram(terms, self.bin_maps(pixels))

    def bin_maps(self, pixels: Array) -> Iterator[BinMap]:
        """The value of the vector that each pixel counts towards."""
        levels, (_, tables, copies) = self._converted(_in_colour(pixels)), self.binning
        bins = sum(tables[channel].take(levels[..., channel]) for channel in range(3)) // copies
        yield BinMap(bins + self._size * grid_cells(pixels.shape, *self.regions[::-1]))

    def _converted(self, pixels: Array) -> Array:
        return pixels if self.space == "rgb" else to_lab(pixels) if self.space == "lab" else to_hsv(pixels)

    def _count(self, pixels: Array, mask: Array | None, band: slice) -> Array:
        """The counts of a band of rows, for each column of the grid."""
        (scales, tables, copies), hsv = self.binning, self.space.startswith("hs")
        part = frozen(pixels[band] if hsv and scales.size else self._converted(pixels[band]))
        counts, places = np.zeros((self.regions[0], self._size * copies), np.int32), np.empty(RUN, np.int32)
        count_colours(part, _NO_MASK if mask is None else mask[band], hsv, scales, tables, copies, places, counts)
        return counts

    @cached_property
    def _size(self) -> int:
        return math.prod(self.channel_bins)

    @cached_property
    def regions(self) -> tuple[int, int]:
        return whole_pair("grid", self.grid, 1)

    @property
    def _levels(self) -> tuple[int, ...]:
        return (HUES if self.space.startswith("hs") else 256, 256, 256)[: len(self.space)]

    @cached_property
    def channel_bins(self) -> tuple[int, ...]:
        given = _DEFAULT_BINS[self.space] if self.bins is None else self.bins
        bins = tuple(given) if isinstance(given, Iterable) else (given,) * len(self._levels)
        if len(bins) != len(self._levels):
            raise HandcraftError(f"bins must be one number or {len(self._levels)} for {self.space}, not {self.bins!r}")
        return tuple(whole_number("bins", count, 1, levels) for count, levels in zip(bins, self._levels, strict=True))

    @cached_property
    def binning(self) -> Binning:
        copies = 4 if self._size <= 2048 else 1
        scales, tables, linear = np.zeros((2, 3)), np.zeros((3, 256)), True
        for channel, (bins, levels) in enumerate(zip(self.channel_bins, self._levels, strict=True)):
            scale, stride = bins / levels, math.prod(self.channel_bins[channel + 1 :]) * copies
            places = np.floor(np.arange(levels) * scale)  # as OpenCV has it: a few levels fall short of their edges
            short = np.flatnonzero(places < np.arange(levels) * bins // levels)
            scale -= 1.5 * BIAS / short[0] if len(short) else 0
            linear &= all(np.array_equal(places, np.floor(np.arange(levels) * scale + BIAS * e)) for e in (0.8, 1.2))
            scales[:, channel], tables[channel, :levels] = (scale, stride), places * stride
        return Binning(frozen(scales.ravel() if linear else [], np.float32), frozen(tables, np.int32), copies)


def _in_colour(pixels: Array) -> Array:
    return np.stack([pixels] * 3, axis=-1) if pixels.ndim == 2 else pixels


@dataclass(frozen=True)
class _Masked(Feature):
    histogram: ColorHistogram
    mask: Array

    def describe(self, pixels: Array) -> Array:
        return self.histogram.describe(pixels, self.mask)
