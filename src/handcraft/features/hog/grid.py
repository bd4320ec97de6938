"""The grid of normalised HOG blocks of an image, in either convention. Pairs are (width, height).

A plan holds the tables for one image shape. Large images go band by band, on all cores, with the same result.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import Pair, real_number, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.features.hog.cells import bin_edges, byte_thresholds, count_cells, edge_keys
from handcraft.features.hog.cells import work_floats as cell_work_floats
from handcraft.features.hog.float_cells import LARGEST_GRADIENT, count_float_cells, work_doubles
from handcraft.features.hog.gradients import Lines
from handcraft.features.hog.normalise import NORMS, OPENCV_L2_HYS, normalise_blocks
from handcraft.features.hog.soft_blocks import BLOCKS, column_floats, count_blocks
from handcraft.features.hog.soft_blocks import work_floats as soft_work_floats
from handcraft.kernels.buffers import Array, aligned, frozen, round_up, scratch
from handcraft.kernels.threads import chunks, parallel_map

MAX_BINS = 1024
_BAND_PIXELS = 1 << 19


class HardBins(NamedTuple):
    """scikit-image's convention. The settings are trusted."""

    cell: Pair
    cells_per_block: Pair
    bins: int
    norm: str
    clip: float = 0.2
    gamma: bool = False
    signed: bool = False


class DalalTriggs(NamedTuple):
    """OpenCV's parameters, with sizes in pixels. `sigma` of 0 or less means an eighth of a block's width + height."""

    block: Pair = (16, 16)
    stride: Pair = (8, 8)
    cell: Pair = (8, 8)
    bins: int = 9
    sigma: float = -1.0
    clip: float = 0.2
    gamma: bool = True
    signed: bool = False
    padding: Pair = (0, 0)


class Plan(ABC):
    """How to compute the blocks of images of one shape: `rows` by `columns` of them, each of `values` numbers."""

    offsets: Array
    row_size: int  # of the raw histograms
    norm: int
    clip: float

    def __init__(self, shape: tuple[int, ...], block: Pair, stride: Pair, padding: Pair, values: int) -> None:
        self.height, self.width = shape[:2]
        self.channels = shape[2] if len(shape) == 3 else 1
        least = [max(size - 2 * pad, 1) for size, pad in zip(block, padding, strict=True)]
        if self.width < least[0] or self.height < least[1]:
            raise HandcraftError(
                f"the image is too small: it is {self.width} wide and {self.height} high, and one block needs "
                f"at least {least[1]} rows and {least[0]} columns ({least[0]}x{least[1]})"
            )
        self.columns = (self.width + 2 * padding[0] - block[0]) // stride[0] + 1
        self.rows = (self.height + 2 * padding[1] - block[1]) // stride[1] + 1
        self.values = values
        self.bands = chunks(self.rows, max(_BAND_PIXELS // (self.width * stride[1]), 16 * block[1] // stride[1], 1))

    @abstractmethod
    def histograms(self, pixels: Array, first: int, stop: int) -> Array:
        """The raw histograms of the block rows `first` to `stop`, in this thread's buffer."""

    def blocks(self, pixels: Array, dtype: Any = np.float32, *, columns_first: bool = False) -> Array:
        """Flat [block row][block column][value], or [block column][block row][value]."""
        out = np.empty(self.rows * self.columns * self.values, dtype)
        if columns_first:
            self._fill(pixels, out, (self.values, self.rows * self.values, 1))
        else:
            self._fill(pixels, out, (self.columns * self.values, self.values, 1))
        return out

    def planes(self, pixels: Array, buffer: str | None = None) -> Array:
        """float32 [value][block row][block column, padded with zeros to 16]; in the scratch `buffer`, if named."""
        pitch = round_up(self.columns, 16)
        shape = (self.values, self.rows, pitch)
        out = scratch(buffer, shape, np.float32) if buffer else aligned(shape, np.float32)
        self._fill(pixels, out.reshape(-1), (pitch, 1, self.rows * pitch))
        return out

    def _fill(self, pixels: Array, out: Array, steps: tuple[int, int, int]) -> None:
        flat = self._flat(pixels)

        def fill(band: slice) -> None:
            raw = self.histograms(flat, band.start, band.stop)
            tile = scratch("hog tile", 16 * self.values + 16, np.float32)
            grid = (band.start, band.stop, self.columns, self.row_size)
            normalise_blocks(raw, self.offsets, grid, self.norm, self.clip, tile, out, steps)

        if len(self.bands) == 1:
            fill(self.bands[0])
        else:
            parallel_map(fill, self.bands)

    def _flat(self, pixels: Array) -> Array:
        if pixels.size != self.height * self.width * self.channels:
            raise HandcraftError(f"this plan is for {self.width}x{self.height} images, not the shape {pixels.shape}")
        flat = pixels.ravel()
        flat.setflags(write=False)
        return flat


class HardPlan(Plan):
    """Takes uint8, float32 or float64 with any channels. A block is [cell row][cell column][bin]."""

    def __init__(self, shape: tuple[int, ...], settings: HardBins) -> None:
        (width, height), (across, down), bins = settings[:3]
        super().__init__(shape, (width * across, height * down), settings.cell, (0, 0), across * down * bins)
        lanes = round_up(self.width // width, 8)
        self.settings, self.norm, self.clip = settings, NORMS.index(settings.norm), float(settings.clip)
        self.lines = Lines(self.height, self.width, self.channels, width, lanes, 0, 0, settings.gamma)
        self.layout = frozen([*self.lines, height, bins, settings.signed], np.int64)
        self.row_size = bins * lanes
        row, column, which = np.indices((down, across, bins)).reshape(3, -1)
        self.offsets = frozen(row * self.row_size + which * lanes + column, np.int64)
        self.thresholds, self.edges, self.keys = _edge_tables(bins, settings.signed)
        self.whole_gradients = not settings.gamma and self.channels in (1, 3)
        self.row_bytes, self.work_floats = self.lines.row_bytes, cell_work_floats(self.lines, bins)

    def histograms(self, pixels: Array, first: int, stop: int) -> Array:
        return self._count(pixels, first, stop + self.settings.cells_per_block[1] - 1)

    def cells(self, pixels: Array) -> Array:
        """The mean vote of each cell's pixels, as (cell rows, cell columns, bins)."""
        (width, height), rows = self.settings.cell, self.height // self.settings.cell[1]
        raw = self._count(self._flat(pixels), 0, self.height // height)[: rows * self.row_size]
        return raw.reshape(rows, self.settings.bins, -1)[..., : self.width // width].transpose(0, 2, 1).copy()

    def _count(self, pixels: Array, first: int, stop: int) -> Array:
        cells = scratch("hog raw", (stop - first) * self.row_size + 16, np.float32)
        if self.whole_gradients and pixels.itemsize == 1:
            row, work = scratch("hog row", self.row_bytes, np.uint8), scratch("hog work", self.work_floats, np.float32)
            count_cells(pixels, self.layout, self.thresholds, first, stop, row, work, cells)
            return cells
        work = scratch("hog work", work_doubles(self.lines, self.settings.bins), np.float64)
        if not count_float_cells(pixels, self.layout, self.edges, self.keys, first, stop, work, cells):
            negative = self.settings.gamma and bool((pixels < 0).any())
            raise HandcraftError(
                "the image holds negative values, which have no square root (gamma, transform_sqrt)"
                if negative
                else f"the image holds NaN, infinite values or steps above {LARGEST_GRADIENT:g}"
            )
        return cells


class DalalTriggsPlan(Plan):
    """Takes uint8 with one or three channels. A block is [cell column][cell row][bin], as in OpenCV."""

    def __init__(self, shape: tuple[int, ...], settings: DalalTriggs) -> None:
        block, stride, cell = (whole_pair(name, getattr(settings, name), 1) for name in ("block", "stride", "cell"))
        padding, bins = whole_pair("padding", settings.padding, 0), whole_number("bins", settings.bins, 1, MAX_BINS)
        if block[0] % cell[0] or block[1] % cell[1]:
            raise HandcraftError(f"block must be a whole number of cells, but it is {block} and cell is {cell}")
        if len(shape) != 2 and shape[2:] not in ((1,), (3,)):
            raise HandcraftError(f"the image must be grey or have three channels, not the shape {shape}")
        across, down = block[0] // cell[0], block[1] // cell[1]
        super().__init__(shape, block, stride, padding, across * down * bins)
        sigma = real_number("sigma", settings.sigma, -np.inf)
        sigma = sigma if sigma > 0 else sum(block) / 8
        self.norm, self.clip = OPENCV_L2_HYS, real_number("clip", settings.clip, 0)
        step, strip = min(stride[0], self.width + 2 * padding[0]), min(stride[1], self.height + 2 * padding[1])
        depth = -(-block[1] // strip)  # the strips that a block spans
        lanes, width = round_up(self.columns, 8), round_up((self.columns - 1) * step + block[0], 16)
        lines = Lines(self.height, self.width, self.channels, width, 1, *padding, bool(settings.gamma))
        size = column_floats(bins)
        kept = min(round_up(BLOCKS * step + block[0] + 4, 4), width)
        self.row_size, self.offsets = self.values * lanes, frozen(np.arange(self.values) * lanes, np.int64)
        self.row_bytes, self.work_floats = lines.row_bytes, soft_work_floats(lines, strip, bins, kept)

        # OpenCV breaks ties between channels the other way in the columns that its groups of four leave over.
        last_wins = np.arange(width) >= (self.width + 2 * padding[0]) // 4 * 4
        by_row = np.zeros((down, depth * strip))
        by_row[:, : block[1]] = _cell_weights(block[1], cell[1], sigma)
        targets = np.zeros((round_up(depth * down, 4), strip))
        targets[: depth * down] = by_row.reshape(down, depth, strip).swapaxes(0, 1).reshape(-1, strip)
        by_column = _cell_weights(block[0], cell[0], sigma)
        column, tap = np.nonzero(by_column)
        down_strips = strip, bins, bool(settings.signed), down, depth
        self.tables = (
            frozen([*lines, *down_strips, step, block[0], self.columns, lanes, size, kept], np.int64),
            frozen([np.arange(width) % kept * size, last_wins], np.int32),
            frozen(targets.reshape(-1, 4, strip).swapaxes(1, 2).ravel(), np.float32),
            frozen(np.searchsorted(column, np.arange(across + 1)), np.int64),
            frozen(tap, np.int64),
            frozen(by_column[column, tap], np.float32),
        )

    def histograms(self, pixels: Array, first: int, stop: int) -> Array:
        if pixels.dtype != np.uint8:
            raise HandcraftError(f"the image must be uint8, not {pixels.dtype}")
        blocks = scratch("hog raw", (stop - first) * self.row_size + 16, np.float32)
        row, work = scratch("hog row", self.row_bytes, np.uint8), scratch("hog work", self.work_floats, np.float32)
        count_blocks(pixels, self.tables, first, stop, row, work, blocks)
        return blocks


hard_plan = lru_cache(maxsize=128)(HardPlan)
dalal_triggs_plan = lru_cache(maxsize=256)(DalalTriggsPlan)


def block_planes(pixels: Array, settings: DalalTriggs, buffer: str | None = None) -> tuple[Array, int]:
    """OpenCV's blocks of the padded image as `Plan.planes`, and the number of block columns."""
    plan = dalal_triggs_plan(pixels.shape, settings)
    return plan.planes(pixels, buffer), plan.columns


@lru_cache(maxsize=32)
def _edge_tables(bins: int, signed: bool) -> tuple[Array, Array, Array]:
    edges = bin_edges(bins, signed)
    return byte_thresholds(bins, signed), frozen(edges), frozen(edge_keys(edges))


def _cell_weights(block: int, cell: int, sigma: float) -> Array:
    """(cells, pixels) along one axis: a triangle round each cell's centre, times the block's Gaussian."""
    pixel = np.arange(block)
    distance = np.abs((pixel + 0.5) / cell - 0.5 - np.arange(block // cell)[:, None])
    return np.maximum(1 - distance, 0) * np.exp(-0.5 * np.minimum(np.abs(pixel - block / 2) / sigma, 40) ** 2)
