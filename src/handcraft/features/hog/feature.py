"""Histograms of oriented gradients (Dalal and Triggs, 2005)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from handcraft.core.arguments import one_of, real_number, require, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.features.attribution import Canvas
from handcraft.features.base import MAX_ENLARGED, Feature
from handcraft.features.hog.grid import (
    MAX_BINS,
    DalalTriggs,
    HardBins,
    Plan,
    dalal_triggs_plan,
    hard_plan,
)
from handcraft.features.hog.normalise import NORMS
from handcraft.features.hog.picture import draw_stars
from handcraft.image.smooth_resize import smooth_resize
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array


@dataclass(frozen=True)
class HOG(Feature):
    """The layout of edges: a histogram of gradient directions for each cell, normalised in overlapping blocks.

    Invariant to added brightness and, block by block, to contrast; the price is that noise in a flat region looks as
    strong as a real edge. It tolerates shifts of a few pixels, and loses detail finer than a cell. Unless `signed`,
    it cannot tell dark on light from light on dark. It is not invariant to rotation or scale.

    Pairs are (width, height), and one number stands for both. In colour, each pixel's strongest channel votes.

    Args:
        bins: directions, over 180°, or 360° if `signed`.
        cell: pixels per cell. Pixels left over at the right and bottom are dropped.
        block: cells per block. Blocks are one cell apart.
        norm: "L1", "L1-sqrt", "L2" or "L2-Hys", the only one of "dalal-triggs".
        convention: "skimage" gives each vote to one bin of one cell. "dalal-triggs" shares it between bins and
            cells under a Gaussian. Values and their order are scikit-image's and OpenCV's respectively.
        signed: tell opposite gradients apart.
        gamma: take the square root of the pixels first. By default only "dalal-triggs" does.
        clip: the cap of L2-Hys.
        sigma: the Gaussian's width in pixels, for "dalal-triggs". By default a quarter of the block's side.
        size: resize each image to this first, so that all give vectors of one length.

    Example:
        >>> hc.HOG().dense(np.zeros((128, 64), np.uint8)).shape
        (15, 7, 2, 2, 9)
    """

    bins: int = 9
    cell: int | tuple[int, int] = 8
    block: int | tuple[int, int] = 2
    norm: str = "L2-Hys"
    convention: str = "skimage"
    signed: bool = False
    gamma: bool | None = None
    clip: float = 0.2
    sigma: float | None = None
    size: int | tuple[int, int] | None = None

    def __post_init__(self) -> None:
        one_of("convention", self.convention, ("skimage", "dalal-triggs"))
        one_of("norm", self.norm, NORMS if self.convention == "skimage" else ("L2-Hys",))
        one_of("signed", self.signed, (False, True))
        one_of("gamma", self.gamma, (None, False, True))
        if real_number("clip", self.clip, 0) == 0:
            raise HandcraftError("clip must be above 0")
        if self.sigma is not None:
            real_number("sigma", self.sigma, 0.01)
            if self.convention == "skimage":
                raise HandcraftError('sigma needs convention="dalal-triggs": scikit-image\'s has no Gaussian')
        least = self._soft.block
        if self._size and (self._size[0] < least[0] or self._size[1] < least[1]):
            raise HandcraftError(f"size must hold one block of {least[0]}x{least[1]} pixels, not {self.size!r}")

    def read(self, image: ImageLike) -> Array:
        """Floats keep their precision and range in scikit-image's convention. All else becomes bytes."""
        if isinstance(image, np.ndarray) and self.convention == "skimage" and _is_opaque_float(image):
            pixels = np.asarray(image, np.float32 if image.itemsize <= 4 else np.float64)
        else:
            pixels = load_image(image)
        return _resized(pixels, self._size) if self._size and pixels.size else pixels

    def describe(self, pixels: Array) -> Array:
        return self._plan(pixels).blocks(pixels, columns_first=self.convention != "skimage")

    @property
    def common_side(self) -> int | None:
        return None if self.size else 96

    def max_values(self, area: int) -> float:
        if self._size:
            require((area := math.prod(self._size)) <= MAX_ENLARGED, f"it enlarges images to {area:,} pixels")
        cell, block = (
            self.hard_bins.cell,
            self.hard_bins.cells_per_block,
        )  # overlapping blocks visit each pixel several times
        return area * math.prod(block) * max(self.bins / math.prod(cell), 1 / 64)

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        cell = np.array(self.hard_bins.cell[::-1])
        return canvas.lattice(block_cells(self.as_blocks(terms, pixels)).sum(axis=2), (cell - 1) / 2, cell, cell)

    def dense(self, image: ImageLike) -> Array:
        """The blocks as float32 (block rows, block columns, cell rows, cell columns, bins), in both conventions."""
        pixels = self.read(image)
        return self.as_blocks(self.describe(pixels), pixels)

    def as_blocks(self, vector: Array, pixels: Array) -> Array:
        """Values in the order of the vector of `pixels`, such as weights, in the shape that `dense` gives."""
        plan, (across, down) = self._plan(pixels), self.hard_bins.cells_per_block
        if self.convention == "skimage":
            return vector.reshape(plan.rows, plan.columns, down, across, -1)
        return vector.reshape(plan.columns, plan.rows, across, down, -1).transpose(1, 0, 3, 2, 4)

    def picture(self, image: ImageLike) -> Array:
        """A star for each cell, with strokes along its edges: float32 in 0..1, the size of the image or `size`.

        It shows the cells' hard-binned histograms before normalisation, in both conventions.
        """
        pixels = self.read(image)
        cells = hard_plan(pixels.shape, self.hard_bins).cells(pixels)
        stars = draw_stars(cells, self.hard_bins.cell, pixels.shape, np.float32, signed=self.signed)
        return stars / (stars.max() or 1)

    def _plan(self, pixels: Array) -> Plan:
        if self.convention == "skimage":
            return hard_plan(pixels.shape, self.hard_bins)
        return dalal_triggs_plan(pixels.shape, self._soft)

    @cached_property
    def _size(self) -> tuple[int, int] | None:
        return None if self.size is None else whole_pair("size", self.size, 1)

    @cached_property
    def hard_bins(self) -> HardBins:
        cell, block = whole_pair("cell", self.cell, 1), whole_pair("block", self.block, 1)
        gamma = self.convention != "skimage" if self.gamma is None else bool(self.gamma)
        bins = whole_number("bins", self.bins, 1, MAX_BINS)
        return HardBins(cell, block, bins, self.norm, self.clip, gamma, bool(self.signed))

    @cached_property
    def _soft(self) -> DalalTriggs:
        cell, (across, down), bins, _, clip, gamma, signed = self.hard_bins
        return DalalTriggs((cell[0] * across, cell[1] * down), cell, cell, bins, self.sigma or -1, clip, gamma, signed)


def block_cells(blocks: Array) -> Array:
    """HOG blocks in the shape that `HOG.dense` gives, summed into (cell rows, cell columns, bins)."""
    rows, columns, down, across, bins = blocks.shape
    cells = np.zeros((rows + down - 1, columns + across - 1, bins))
    for y, x in np.ndindex(down, across):
        cells[y : y + rows, x : x + columns] += blocks[:, :, y, x]
    return cells


def _is_opaque_float(image: Array) -> bool:
    return image.dtype.kind == "f" and image.ndim >= 2 and image.shape[2:] in ((), (1,), (3,))


def _resized(pixels: Array, size: tuple[int, int]) -> Array:
    if pixels.dtype == np.uint8:
        return smooth_resize(pixels, size)
    if pixels.ndim == 3:  # Pillow has floats only in grey
        return np.stack([_resized(pixels[..., channel], size) for channel in range(pixels.shape[2])], axis=-1)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
