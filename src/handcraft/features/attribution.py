"""Which value of a histogram each pixel counts towards. Counting never needs this, but explaining does."""

from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array


class Ballot(NamedTuple):
    bins: Array  # (rows, columns) of indices into the feature's vector
    step: int = 1  # pixels of the image along the side of one of these
    margin: int = 0  # rows and columns left out all round, in steps
    radius: float = 0  # how far a pixel looks around it, in steps


def grid_cells(shape: tuple[int, ...], rows: int, columns: int) -> Array:
    """The number of each pixel's cell, row by row. Cell i starts at pixel i × side // count."""
    down, across = (
        ((np.arange(1, side + 1) * count - 1) // max(side, 1)).astype(np.int32)
        for side, count in zip(shape, (rows, columns), strict=False)
    )
    return down[:, None] * columns + across
