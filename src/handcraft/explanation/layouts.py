"""Where in a window each value of a feature comes from."""

from collections.abc import Sequence

import numpy as np

from handcraft.kernels.buffers import Array


def block_cells(blocks: Array) -> Array:
    """A HOG template's values (36, block rows, block columns), summed into (cell rows, cell columns, bins)."""
    rows, columns = blocks.shape[1:]
    parts = blocks.reshape(2, 2, -1, rows, columns)
    cells = np.zeros((rows + 1, columns + 1, parts.shape[2]))
    for across, down in np.ndindex(2, 2):
        cells[down : down + rows, across : across + columns] += parts[across, down].transpose(1, 2, 0)
    return cells


def rectangle_mask(shape: tuple[int, ...], rectangle: Sequence[int], *, tilted: bool) -> Array:
    """The pixels of a cascade's rectangle. A tilted one hangs from its top corner at 45°."""
    x, y, width, height = rectangle
    if tilted:
        rows, columns = np.ogrid[-y : shape[0] - y, -x : shape[1] - x]
        along, across = rows + columns + 2, rows - columns
        return (along > 0) & (along <= 2 * width) & (across > 0) & (across <= 2 * height)
    mask = np.zeros(shape, bool)
    mask[y : y + height, x : x + width] = True
    return mask


def lbp_cells(x: int, y: int, width: int, height: int) -> list[tuple[slice, slice]]:
    """The nine cells of a block LBP feature, row by row, from its top-left one."""
    tops, lefts = (y, y + height, y + 2 * height), (x, x + width, x + 2 * width)
    return [(slice(top, top + height), slice(left, left + width)) for top in tops for left in lefts]
