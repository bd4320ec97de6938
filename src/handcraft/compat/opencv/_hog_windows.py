"""The descriptors and scores of one image's windows, from blocks that are computed once."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from handcraft.compat.opencv._arguments import size
from handcraft.compat.opencv._hog_parameters import MAX_SIDE, MAX_VALUES, Parameters, Svm
from handcraft.core.arguments import Pair
from handcraft.core.errors import HandcraftError
from handcraft.detect.hog.template import slide
from handcraft.features.hog.grid import DalalTriggs, block_planes, dalal_triggs_plan
from handcraft.kernels.buffers import Array, round_up
from handcraft.kernels.threads import chunks

_BAND_VALUES = 1 << 22  # a fine grid over a large image is made in bands of about this size
_BATCH_PIXELS = 1 << 19


class Grid(NamedTuple):
    """Blocks that lie close enough together for both the windows' stride and the blocks' own."""

    window: Pair
    stride: Pair  # of windows, in pixels
    blocks: DalalTriggs  # with the grid's stride, and the padding
    spacing: Pair  # of one window's blocks, in grid steps
    skip: Pair  # between windows, in grid steps

    def windows(self, pixels: Array) -> Pair:
        """Windows across and down."""
        (left, top), (height, width) = self.blocks.padding, pixels.shape[:2]
        across = (width + 2 * left - self.window[0]) // self.stride[0] + 1
        down = (height + 2 * top - self.window[1]) // self.stride[1] + 1
        return (across, down) if across > 0 and down > 0 and pixels.size else (0, 0)


def window_grid(parameters: Parameters, stride: Any, padding: Any, usual_stride: Pair) -> Grid:
    stride = size("winStride", stride, 0, MAX_SIDE)
    if any(stride) and not all(stride):
        raise HandcraftError(f"winStride must be positive on both axes, not {stride}")
    padding = size("padding", padding, -MAX_SIDE, MAX_SIDE // 8)
    return _grid(parameters.winSize, parameters.blocks, stride if all(stride) else usual_stride, padding)


@lru_cache(maxsize=64)
def _grid(window: Pair, blocks: DalalTriggs, stride: Pair, padding: Pair) -> Grid:
    x, y = map(math.gcd, stride, blocks.stride)
    # OpenCV's rounding, which gives a multiple of the step only if that is a power of two.
    padding = (max(padding[0], 0) + x - 1) & -x, (max(padding[1], 0) + y - 1) & -y
    spacing, skip = ((pair[0] // x, pair[1] // y) for pair in (blocks.stride, stride))
    return Grid(window, stride, blocks._replace(stride=(x, y), padding=padding), spacing, skip)


def grid_descriptors(pixels: Array, parameters: Parameters, grid: Grid) -> Array:
    """Every window's descriptor, row by row, in one flat array."""
    across, down = grid.windows(pixels)
    if not across:
        width, height = (max(side - 2 * pad, 1) for side, pad in zip(grid.window, grid.blocks.padding, strict=True))
        raise HandcraftError(
            f"the image is too small: it is {pixels.shape[1]} wide and {pixels.shape[0]} high, "
            f"and one window needs at least {width}x{height}"
        )
    if across == down == 1:
        plan = dalal_triggs_plan(pixels.shape, grid.blocks)
        if (plan.columns, plan.rows) == parameters.shape[:2]:
            return plan.blocks(pixels, columns_first=True)
    out = _descriptor_array(across * down, parameters).reshape(down, across, *parameters.shape)
    reach = [(count - 1) * step + 1 for count, step in zip(parameters.shape, grid.spacing, strict=False)]
    for rows, band, settings, first in _bands(pixels, grid, parameters.shape[2]):
        windows = sliding_window_view(_blocks(band, settings)[first:], reach, axis=(1, 0))
        windows = windows[:: grid.skip[1], :: grid.skip[0], :, :: grid.spacing[0], :: grid.spacing[1]]
        out[rows] = np.moveaxis(windows[: rows.stop - rows.start, :across], 2, 4)
    return out.reshape(-1)


def grid_hits(pixels: Array, grid: Grid, svm: Svm, threshold: float) -> tuple[Array, Array]:
    """The corners (n, 2) and scores of the windows that score at least `threshold`, row by row."""
    across = grid.windows(pixels)[0]
    corners: list[Array] = [np.zeros((0, 2), np.int64)]
    scores: list[Array] = [np.zeros(0)]
    for rows, band, settings, first in _bands(pixels, grid, len(svm.template)):
        sums = slide(*block_planes(band, settings, "hog planes"), svm.template, grid.spacing)
        sums = sums[first :: grid.skip[1], :: grid.skip[0]][: rows.stop - rows.start, :across]
        y, x = (sums >= np.float64(threshold - svm.bias)).nonzero()
        if len(x):
            corners.append(np.stack([x, y + rows.start], axis=1) * grid.stride - grid.blocks.padding)
            scores.append(sums[y, x].astype(np.float64) + svm.bias)
    return np.concatenate(corners), np.concatenate(scores)


def _fitting(pixels: Array, grid: Grid, corners: Array) -> Array:
    """Which of the windows lie in the padded image."""
    padding = np.array(grid.blocks.padding)
    last = padding + pixels.shape[1::-1] - grid.window
    return ((corners >= -padding) & (corners <= last)).all(axis=1) & bool(pixels.size)


def descriptors_at(pixels: Array, parameters: Parameters, grid: Grid, corners: Array) -> tuple[Array, Array]:
    """(n, length) for windows anywhere, and which of them fit; the others are zeros."""
    out, inside = _descriptor_array(len(corners), parameters), _fitting(pixels, grid, corners)
    left = grid.blocks.padding[0]
    last = corners[:, 0] > first_leftover(pixels.shape[1] + 2 * left) - left - grid.window[0]
    last &= pixels.ndim == 3
    _fill_from_cuts(pixels, parameters, corners, np.flatnonzero(inside & ~last), out)
    for index in np.flatnonzero(inside & last):
        out[index] = _from_whole_rows(pixels, parameters, left, *corners[index].tolist()).ravel()
    return out, inside


def first_leftover(width: int) -> int:
    """From this column on, OpenCV breaks ties between colour channels the other way."""
    return width // 4 * 4


def _from_whole_rows(pixels: Array, parameters: Parameters, left: int, x: int, y: int) -> Array:
    """One descriptor from the padded image's whole width, which keeps the leftover columns where they are."""
    (across, down, _), (step_x, step_y) = parameters.shape, parameters.blockStride
    fine = math.gcd(x + left, step_x)
    band = pixels[mirrored(np.arange(y - step_y, y + parameters.winSize[1] + 1), len(pixels))]
    blocks = _blocks(band, parameters.blocks._replace(stride=(fine, step_y), padding=(left, 0)))
    return blocks[1 : down + 1, (x + left + step_x * np.arange(across)) // fine].swapaxes(0, 1)


def _fill_from_cuts(pixels: Array, parameters: Parameters, corners: Array, chosen: Array, out: Array) -> None:
    """The chosen windows are cut out and stacked as one tall image."""
    across, down, _ = parameters.shape
    (step_x, step_y), (width, height) = parameters.blockStride, parameters.winSize
    # A margin of one stride gives the outer blocks their true gradients.
    columns = np.arange(round_up(width + 2 * step_x, 4)) - step_x
    rows = np.arange(round_up(height + 2 * step_y, step_y)) - step_y
    for batch in chunks(len(chosen), max(1, _BATCH_PIXELS // (len(rows) * len(columns)))):
        x, y = corners[chosen[batch]].T[:, :, None]
        cuts = pixels[mirrored(y + rows, len(pixels))[:, :, None], mirrored(x + columns, pixels.shape[1])[:, None]]
        blocks = _blocks(cuts.reshape(-1, *cuts.shape[2:]), parameters.blocks)
        block_rows = np.arange(len(x))[:, None] * (len(rows) // step_y) + np.arange(1, down + 1)
        out[chosen[batch]] = blocks[block_rows, 1 : across + 1].swapaxes(1, 2).reshape(len(x), -1)


def mirrored(places: Array, length: int) -> Array:
    """Indices that reflect at both ends of an axis, without repeating the edge."""
    return length - 1 - np.abs(places % max(2 * length - 2, 1) - (length - 1))


def _descriptor_array(count: int, parameters: Parameters) -> Array:
    length = math.prod(parameters.shape)
    if count * length > MAX_VALUES:
        raise HandcraftError(
            f"{count:,} windows of {length:,} values would take {count * length * 4e-9:,.0f} GB; "
            "resize the image to winSize, or give a larger winStride"
        )
    return np.zeros((count, length), np.float32)


def _blocks(pixels: Array, settings: DalalTriggs) -> Array:
    plan = dalal_triggs_plan(pixels.shape, settings)
    return plan.blocks(pixels).reshape(plan.rows, plan.columns, plan.values)


def _bands(pixels: Array, grid: Grid, values: int) -> Iterator[tuple[slice, Array, DalalTriggs, int]]:
    """Rows of windows, the pixels and settings that give their blocks, and the block row at which they start."""
    across, down = grid.windows(pixels)
    if not across:
        return
    (left, top), step, stride = grid.blocks.padding, grid.blocks.stride[1], grid.stride[1]
    each = max(_BAND_VALUES // (across * math.prod(grid.skip) * values), 3 * grid.window[1] // stride, 1)
    if down <= each:
        yield slice(0, down), pixels, grid.blocks, 0
        return
    for rows in chunks(down, each):
        lines = np.arange(rows.start * stride - step, (rows.stop - 1) * stride + grid.window[1] + 1) - top
        yield rows, pixels[mirrored(lines, len(pixels))], grid.blocks._replace(padding=(left, 0)), 1
