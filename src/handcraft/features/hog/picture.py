"""The star picture of cell histograms."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel


def draw_stars(cells: Array, cell: tuple[int, int], shape: tuple[int, ...], dtype: type, *, signed: bool) -> Array:
    """For each cell and bin, a stroke along the edges that vote for it, as bright as the vote. Strokes add up."""
    (width, height), (rows, columns, bins) = cell, cells.shape
    radius = min(cell) // 2 - 1
    angles = (2 if signed else 1) * np.pi * (np.arange(bins) + 0.5) / bins
    down, right = radius * np.cos(angles), radius * np.sin(angles)
    y = (np.arange(rows) * height + height // 2)[:, None]
    x = (np.arange(columns) * width + width // 2)[:, None]
    picture: Array = np.zeros(shape[:2], dtype)
    ends_y = np.stack([y - down, y + down], axis=-1).clip(0, shape[0] - 1)
    ends_x = np.stack([x + right, x - right], axis=-1).clip(0, shape[1] - 1)
    _draw(frozen(cells), frozen(ends_y, np.int64), frozen(ends_x, np.int64), picture)
    return picture


@kernel
def _draw(cells: Array, ends_y: Array, ends_x: Array, picture: Array) -> None:
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            for which in range(cells.shape[2]):
                y, x = ends_y[row, which, 0], ends_x[column, which, 0]
                dy, dx = ends_y[row, which, 1] - y, ends_x[column, which, 1] - x
                length = max(abs(dy), abs(dx))
                sign_y, sign_x = np.sign(dy), np.sign(dx)
                owed_y = owed_x = length  # in halves of 1 / length, so that each coordinate rounds half onwards
                for _ in range(length + 1):
                    picture[y, x] += cells[row, column, which]
                    owed_y, owed_x = owed_y + 2 * abs(dy), owed_x + 2 * abs(dx)
                    if owed_y >= 2 * length:
                        y, owed_y = y + sign_y, owed_y - 2 * length
                    if owed_x >= 2 * length:
                        x, owed_x = x + sign_x, owed_x - 2 * length
