"""`haar_like_feature`. It is called for each crop, so the features' conversion to numbers is kept between calls."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from handcraft.compat.skimage._arrays import as_plane
from handcraft.compat.skimage._haar_coordinates import CELLS
from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.features.haar.rectangles import RectanglePlan, plan_rectangles, rectangle_values
from handcraft.features.haar.shapes import TYPES, enumerate_shapes, type_indices
from handcraft.kernels.buffers import Array

_MOST_KEPT = 4


def haar_like_feature(
    int_image: ArrayLike,
    r: int,
    c: int,
    width: int,
    height: int,
    feature_type: Any = None,
    feature_coord: Any = None,
) -> Array:
    """The features of the window at row `r` and column `c` of an integral image: int64, or the image's float type.

    Without `feature_coord`, all those of `feature_type`; with it, `feature_type` names the type of each. As in
    scikit-image, the window is cut from the integral image, so sums that touch its top or left reach the image's edge.
    """
    table = as_plane("int_image", int_image)
    if not (type(r) is type(c) is type(width) is type(height) is int and min(r, c, width, height) >= 0):
        r, c = whole_number("r", r, 0), whole_number("c", c, 0)
        width, height = whole_number("width", width, 0), whole_number("height", height, 0)
    window = table[r : r + height, c : c + width]
    if feature_coord is not None:
        plan = _listed_plan(feature_coord, feature_type)
    elif window.shape == (height, width):
        plan = _full_plan(width, height, tuple(type_indices(TYPES if feature_type is None else feature_type)))
    else:
        raise HandcraftError(f"the {width}x{height} window at row {r}, column {c} leaves the image")
    values = rectangle_values(window, plan)
    return values.astype(table.dtype, copy=False) if table.dtype.kind == "f" else values


@lru_cache(maxsize=_MOST_KEPT)
def _full_plan(width: int, height: int, kinds: tuple[int, ...]) -> RectanglePlan:
    shapes = enumerate_shapes(width, height, [TYPES[kind] for kind in kinds])
    counts = np.array([len(cells) for cells in CELLS])[shapes[:, 0]]
    cells = np.array([(*cells, *cells)[:4] for cells in CELLS])[shapes[:, 0]][np.arange(4) < counts[:, None]]
    each = np.repeat(shapes, counts, axis=0)
    first = each[:, [2, 1]] + cells * each[:, [4, 3]]
    return plan_rectangles(np.hstack([first, first + each[:, [4, 3]] - 1]), counts)


class _Conversion:
    """Features as numbers, and a copy of them by which to tell that they have not changed since."""

    def __init__(self, features: list[Any], types: list[Any]) -> None:
        try:
            self._features = [[[_copy(first), _copy(last)] for first, last in feature] for feature in features]
            rectangles = list(chain.from_iterable(self._features))
            numbers = np.array(rectangles).reshape(len(rectangles), 4)
        except (TypeError, ValueError):
            raise HandcraftError("feature_coord must list each feature's rectangles as two (row, column)") from None
        counts = np.array([len(feature) for feature in self._features], np.int64)
        if (counts != [len(CELLS[kind]) for kind in type_indices(types)]).any():
            raise HandcraftError("feature_coord and feature_type disagree on a feature's number of rectangles")
        self._types, self.plan = types, plan_rectangles(numbers, counts)

    def is_of(self, features: list[Any], types: list[Any]) -> bool:
        try:
            return self._types == types and self._features == features
        except ValueError:  # arrays among them compare element by element
            return False


_kept: list[_Conversion] = []


def _copy(corner: Iterable[Any]) -> Iterable[Any]:
    return corner if isinstance(corner, tuple) else list(corner)


def _listed_plan(feature_coord: Any, feature_type: Any) -> RectanglePlan:
    if not isinstance(feature_coord, np.ndarray) and isinstance(feature_coord, Iterable):
        feature_coord = np.fromiter(feature_coord, object)
    coordinates, types = np.asarray(feature_coord), np.asarray(feature_type)
    if types.ndim != 1 or coordinates.shape[:1] != types.shape:
        raise HandcraftError("feature_type must name one type for each feature of feature_coord")
    listed = coordinates.tolist(), types.tolist()
    for conversion in _kept:
        if conversion.is_of(*listed):
            return conversion.plan
    conversion = _Conversion(*listed)
    _kept[:] = [conversion, *_kept[: _MOST_KEPT - 1]]
    return conversion.plan
