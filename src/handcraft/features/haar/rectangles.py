"""Haar-like features given as free lists of rectangles, on one integral image that has no row and column of zeros."""

from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import at, put


class RectanglePlan(NamedTuple):
    """Features sorted by their number of rectangles, so that the kernel's loops hold no branch."""

    corners: Array  # uint32 (rectangles, 4): places in the table, which has zeros above and to the left
    order: Array  # uint32: where each feature's value belongs
    pairs: int  # how many features have two rectangles,
    triples: int  # and three; the rest have four
    height: int
    width: int


def plan_rectangles(rectangles: Array, counts: Array) -> RectanglePlan:
    """`rectangles` are rows of first row and column, then last row and column; each feature owns `counts` of them."""
    if rectangles.size and (rectangles.dtype.kind not in "iu" or rectangles.min() < 0 or rectangles.max() > 65000):
        raise HandcraftError("the corners of a feature must be whole numbers from 0 to 65000")
    top, left, bottom, right = (rectangles.astype(np.int64) + np.array((0, 0, 1, 1))).T
    if (bottom <= top).any() or (right <= left).any():
        raise HandcraftError("a feature's rectangle ends before it starts")
    height, width = int(bottom.max(initial=0)), int(right.max(initial=0))
    corners = np.stack([bottom, top, top, bottom], axis=1) * (width + 1) + np.stack([right, left, right, left], axis=1)
    return RectanglePlan(
        frozen(corners[np.argsort(np.repeat(counts, counts), kind="stable")], np.uint32),
        frozen(np.argsort(counts, kind="stable"), np.uint32),
        int((counts == 2).sum()),
        int((counts == 3).sum()),
        height,
        width,
    )


def rectangle_values(window: Array, plan: RectanglePlan) -> Array:
    """Each feature's second and fourth sums less its first and third, as int64 or float64."""
    corners, order, pairs, triples, height, width = plan
    if window.shape[0] < height or window.shape[1] < width:
        raise HandcraftError(
            f"the features need {width}x{height} pixels, but the window has {window.shape[1]}x{window.shape[0]}"
        )
    table = np.zeros((height + 1, width + 1), np.float64 if window.dtype.kind == "f" else np.int64)
    table[1:, 1:] = window[:height, :width]
    values = np.empty(len(order), table.dtype)
    _evaluate(table, corners, order, pairs, triples, values)
    return values


@inline
def _sum(table: Array, corners: Array, rectangle: int) -> float:
    added = at(table, at(corners, 4 * rectangle)) + at(table, at(corners, 4 * rectangle + 1))
    return added - at(table, at(corners, 4 * rectangle + 2)) - at(table, at(corners, 4 * rectangle + 3))


@kernel
def _evaluate(table: Array, corners: Array, order: Array, pairs: int, triples: int, values: Array) -> None:
    first = 0
    for index in range(pairs):
        put(values, at(order, index), _sum(table, corners, first + 1) - _sum(table, corners, first))
        first += 2
    for index in range(pairs, pairs + triples):
        subtracted = _sum(table, corners, first) + _sum(table, corners, first + 2)
        put(values, at(order, index), _sum(table, corners, first + 1) - subtracted)
        first += 3
    for index in range(pairs + triples, len(order)):
        added = _sum(table, corners, first + 1) + _sum(table, corners, first + 3)
        put(values, at(order, index), added - (_sum(table, corners, first) + _sum(table, corners, first + 2)))
        first += 4
