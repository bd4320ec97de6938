"""Where in a window each value of a feature comes from."""

from collections.abc import Sequence

import numpy as np

from handcraft.kernels.buffers import Array


def template_blocks(planes: Array) -> Array:
    """A HOG template's values (36, block rows, block columns) in the shape that `HOG.dense` gives."""
    return planes.reshape(2, 2, -1, *planes.shape[1:]).transpose(3, 4, 1, 0, 2)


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


def lbp_cells(first: Array) -> list[Array]:
    """The nine cells (..., x y w h) of block LBP features, row by row, from their top-left ones."""
    return [first + first[..., [2, 3, 2, 3]] * (column, row, 0, 0) for row, column in np.ndindex(3, 3)]
