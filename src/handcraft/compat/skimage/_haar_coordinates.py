"""`haar_like_feature_coord`."""

from collections.abc import Iterable

import numpy as np

from handcraft.features.haar.shapes import TYPES, enumerate_shapes
from handcraft.kernels.buffers import Array

# The (row, column) of each type's cells, in an order in which they are subtracted and added by turns.
CELLS = (
    ((0, 0), (0, 1)),
    ((0, 0), (1, 0)),
    ((0, 0), (0, 1), (0, 2)),
    ((0, 0), (1, 0), (2, 0)),
    ((0, 0), (0, 1), (1, 1), (1, 0)),
)


def haar_like_feature_coord(
    width: int, height: int, feature_type: str | Iterable[str] | None = None
) -> tuple[Array, Array]:
    """Every feature of a window, as two object arrays: its rectangles, and the name of its type.

    A rectangle is a list of its first and last (row, column).
    """
    shapes = enumerate_shapes(width, height, TYPES if feature_type is None else feature_type)
    points = [[(row, column) for column in range(int(width))] for row in range(int(height))]
    features = (
        [
            [points[y + row * h][x + column * w], points[y + row * h + h - 1][x + column * w + w - 1]]
            for row, column in CELLS[kind]
        ]
        for kind, x, y, w, h in shapes.tolist()
    )
    return np.fromiter(features, object, len(shapes)), np.array(TYPES, object)[shapes[:, 0]]
