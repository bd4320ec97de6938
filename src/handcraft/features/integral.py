"""Integral images, which give the sum over any rectangle in four look-ups. All are exact, in int64."""

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.arguments import one_of
from handcraft.core.errors import HandcraftError
from handcraft.image.grey import to_grey
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, convert, lane, load, put, running_total, splat, store


def integral(image: ImageLike, kind: str = "plain") -> Array:
    """The (h + 1, w + 1) table of an image's 8-bit grey values.

    Entry [y, x] sums the pixels above row y and left of column x (`plain`), or their squares (`squared`), or the
    pixels in the right-angled wedge that opens upwards from pixel [y - 1, x - 1] (`tilted`).

    Args:
        image: a file or an array.
        kind: "plain", "squared" or "tilted".

    Example:
        >>> hc.integral(np.ones((4, 6), np.uint8))[-1, -1]  # 24
    """
    if kind != "plain":
        one_of("kind", kind, ("plain", "squared", "tilted"))
    pixels = load_image(image)
    grey = pixels if pixels.ndim == 2 else to_grey(pixels)
    height, width = grey.shape
    table = np.empty((height + 1, width + 1), np.int64)
    if kind == "tilted":
        table[0] = 0
        _sum_wedges(grey, np.zeros((2, sum(table.shape)), np.int64), table)
    else:
        sum_upright(grey, kind == "squared", table)
    return table


def rectangle_sums(table: ArrayLike, boxes: ArrayLike, *, tilted: bool = False) -> Array:
    """The sum in each box (..., 4), given as x1, y1, x2, y2 in whole pixels, with x2 and y2 left out.

    With a `tilted` table a box is x, y, width, height: from its top corner at entry [y, x], the width runs down to
    the right and the height down to the left.

    Args:
        table: (h + 1, w + 1), from `integral`.
        boxes: (..., 4).
        tilted: whether the table is.

    Example:
        >>> hc.rectangle_sums(hc.integral(np.ones((4, 6), np.uint8)), [[0, 0, 2, 3]])  # [6]
    """
    table, given = np.asarray(table), np.asarray(boxes)
    if table.ndim != 2 or table.dtype.kind not in "iuf":
        raise HandcraftError(f"table must be a 2-D integral image, not {table.dtype} of shape {table.shape}")
    given = given.reshape(0, 4) if given.shape == (0,) else given
    if given.shape[-1:] != (4,) or given.dtype.kind not in "iuf" or not (np.abs(given) < 2**31).all():
        raise HandcraftError("boxes must be rows of four finite numbers")
    if (given % 1).any():
        raise HandcraftError("boxes must be in whole pixels")
    x, y, third, fourth = np.moveaxis(given.astype(np.int64), -1, 0)
    if tilted:
        xs, ys = [x, x + third, x - fourth, x + third - fourth], [y, y + third, y + fourth, y + third + fourth]
        bad = (third < 0) | (fourth < 0)
    else:
        xs, ys = [x, third, x, third], [y, y, fourth, fourth]
        bad = (third < x) | (fourth < y)
    bad = bad | (xs[2] < 0) | (xs[1] >= table.shape[1]) | (y < 0) | (ys[3] >= table.shape[0])
    if bad.any():
        size = f"{table.shape[1] - 1}x{table.shape[0] - 1}"
        raise HandcraftError(f"the box {given[bad][0].tolist()} is inside out or leaves the {size} image")
    corners = table[np.array(ys), np.array(xs)]
    return (corners[3] - corners[1]) - (corners[2] - corners[0])


@kernel
def sum_upright(grey: Array, squared: bool, table: Array) -> None:
    """Fill `table`. If it has a row and a column more than `grey`, those come first and hold zeros."""
    height, width = grey.shape
    stride, whole = table.shape[1], width & -16
    for x in range(stride * (len(table) - height)):
        put(table, x, 0)
    for y in range(height):
        row, carry = (y + len(table) - height + 1) * stride - width, splat(0, np.int64, 16)
        if stride > width:
            put(table, row - 1, 0)
        for x in range(0, whole, 16):
            values = convert(load(grey, y * width + x, 16), np.uint16)
            if squared:
                sums = convert(running_total(convert(values * values, np.uint32)), np.int64) + carry
            else:
                sums = convert(running_total(values), np.int64) + carry
            carry = splat(lane(sums, 15), np.int64, 16)
            above = load(table, row - stride + x, 16) if y else splat(0, table.dtype.type, 16)
            store(table, row + x, above + convert(sums, table.dtype.type))
        running = lane(carry, 0)
        for x in range(whole, width):
            value = int(np.int64(at(grey, y * width + x)))
            running += value * value if squared else value
            put(table, row + x, at(table, row - stride + x) + running if y else running)


@kernel
def _sum_wedges(grey: Array, diagonals: Array, table: Array) -> None:
    """A wedge is the row sums up to its right edge less those up to its left, and each edge is a diagonal."""
    height, width = grey.shape
    above = 0  # the sum of all earlier rows, which a right edge that comes from outside the image has passed
    for y in range(height):
        right, left = diagonals[0, y:], diagonals[1, height - y :]
        right[width] = above
        running = before = 0
        for x in range(width + 1):
            if x:
                before = running
                running += int(np.int64(at(grey, y * width + x - 1)))
            right[x] += running
            left[x] += before
            put(table, (y + 1) * (width + 1) + x, right[x] - left[x])
        above += running
