"""`haar_like_feature_coord`, whose lists report changes so that their conversion to numbers can be kept."""

from collections.abc import Callable, Iterable
from typing import Any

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


class WatchedList(list[Any]):
    """A list like any other, except that changing any one of them replaces `WatchedList.version`."""

    __slots__ = ()
    version = object()


def _reporting(change: Callable[..., Any]) -> Callable[..., Any]:
    def method(*arguments: Any, **options: Any) -> Any:
        try:
            return change(*arguments, **options)
        finally:
            WatchedList.version = object()

    return method


for _name in set(vars(list)) - set(vars(tuple)) - {"__init__", "__reversed__", "__sizeof__", "copy"}:
    setattr(WatchedList, _name, _reporting(getattr(list, _name)))  # what a tuple lacks is what changes a list


def haar_like_feature_coord(
    width: int, height: int, feature_type: str | Iterable[str] | None = None
) -> tuple[Array, Array]:
    """Every feature of a window, as two object arrays: its rectangles, and the name of its type.

    A rectangle is a list of its first and last (row, column).
    """
    shapes = enumerate_shapes(width, height, TYPES if feature_type is None else feature_type)
    points = [[(row, column) for column in range(int(width))] for row in range(int(height))]
    features = (
        WatchedList(
            WatchedList((points[y + row * h][x + column * w], points[y + row * h + h - 1][x + column * w + w - 1]))
            for row, column in CELLS[kind]
        )
        for kind, x, y, w, h in shapes.tolist()
    )
    return np.fromiter(features, object, len(shapes)), np.array(TYPES, object)[shapes[:, 0]]
