"""The shapes of Haar-like features: which exist in a window, and in what order.

A shape is a grid of equal cells, written as the row (type index, x, y, cell width, cell height), where x and y are
the grid's top left corner. The cells are coloured like a chessboard whose first cell counts negatively.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from handcraft.core.arguments import one_of, whole_number
from handcraft.core.errors import HandcraftError

TYPES = ("type-2-x", "type-2-y", "type-3-x", "type-3-y", "type-4")
GRIDS = np.array([(2, 1), (1, 2), (3, 1), (1, 3), (2, 2)], np.int32)  # columns and rows of cells, for each type
GRIDS.flags.writeable = False

_MOST_SHAPES = 100_000_000  # 2 GB of rows


def type_indices(types: str | Iterable[str]) -> list[int]:
    """Where each name stands in `TYPES`."""
    names = list(types) if isinstance(types, Iterable) and not isinstance(types, str) else [types]
    for name in names:
        one_of("types", name, TYPES)
    return [TYPES.index(name) for name in names]


def _largest_cells(length: int, cells: int) -> NDArray[np.int64]:
    """For each start along one axis, the largest cell of which `cells` still fit."""
    return np.arange(length, 0, -1, dtype=np.int64) // cells


def count_shapes(width: int, height: int, types: str | Iterable[str] = TYPES) -> int:
    """How many shapes fit in a window, without listing them."""
    width, height = whole_number("width", width, 0, 65535), whole_number("height", height, 0, 65535)
    return sum(
        int(_largest_cells(width, columns).sum()) * int(_largest_cells(height, rows).sum())
        for columns, rows in GRIDS[type_indices(types)]
    )


def enumerate_shapes(width: int, height: int, types: str | Iterable[str] = TYPES) -> NDArray[np.int32]:
    """Every shape that fits in a window, as (n, 5) rows ordered by type, y, x, cell height and cell width."""
    kinds = type_indices(types)
    total = count_shapes(width, height, [TYPES[kind] for kind in kinds])
    if total > _MOST_SHAPES:
        raise HandcraftError(f"a {width}x{height} window holds {total:,} Haar features, too many to list")
    return shapes_at(np.arange(total), int(width), int(height), kinds)


def shapes_at(ranks: NDArray[np.int64], width: int, height: int, kinds: list[int]) -> NDArray[np.int32]:
    """The rows `ranks` (ascending) of the enumeration, so that a sample never needs the whole list."""
    shapes = np.empty((len(ranks), 5), np.int32)
    first = 0
    for kind in kinds:
        widest, tallest = _largest_cells(width, GRIDS[kind, 0]), _largest_cells(height, GRIDS[kind, 1])
        counts = np.outer(tallest, widest).ravel()  # of the shapes that start at each corner
        starts = first + np.concatenate(([0], np.cumsum(counts)))
        bounds = np.searchsorted(ranks, starts)
        corners = np.repeat(np.arange(len(counts)), np.diff(bounds))
        rows = slice(bounds[0], bounds[-1])
        y, x = np.divmod(corners, max(width, 1))
        taller, wider = np.divmod(ranks[rows] - starts[corners], widest[x])
        shapes[rows, 0] = kind
        for column, values in enumerate((x, y, wider + 1, taller + 1), 1):
            shapes[rows, column] = values
        first = int(starts[-1])
    return shapes
