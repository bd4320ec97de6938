"""Features as the corners that they read from an integral table.

Tables hold sums modulo 65,536, so that a group of windows fits one vector register. That is exact for a feature whose
value fits 16 bits, as most do. A wider feature adds up pieces of at most 257 pixels in 32 bits.
"""

from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen

# A node's columns. A narrow Haar feature is (c0 - c1 + c2 - c3) + WEIGHT * (c4 - c5 + c6 - c7 ...), in PAIRS pairs.
PAIRS, FIRST, WEIGHT, PIECES, LEFT, RIGHT, NAME, LAST = range(8)
NODE = 8
WIDE = 0  # in PAIRS. Then PIECES points at the number of pieces in each of the feature's rectangles
UNSIGNED = 2  # in an LBP feature's PAIRS, if its cells need all 16 bits
_SIGNED_AREA, _UNSIGNED_AREA = 32767 // 255, 65535 // 255


class Features(NamedTuple):
    nodes: Array  # (n, NODE) int32; the columns from LEFT on are for the program to fill
    pieces: Array  # int32
    corners: Array  # (m, 3) table (1 if tilted), y, x


class Layout(NamedTuple):
    """How a table's row is laid out. Columns `step` apart sit side by side, in planes, so that loads are contiguous."""

    step: int
    plane: int
    tables: int

    @property
    def stride(self) -> int:
        return self.step * self.tables * self.plane

    def offsets(self, corners: Array) -> Array:
        table, y, x = corners.T
        return y * self.stride + (table * self.step + x % self.step) * self.plane + x // self.step


def rectangle_corners(rectangles: Array, tilted: Array) -> Array:
    """(..., 4, 3) corners, whose signs are + - + -."""
    x, y, w, h = np.moveaxis(rectangles, -1, 0)
    turn = np.broadcast_to(tilted, x.shape).astype(np.int32)
    corners = [(y, x), (y + w * turn, x + w), (y + h + w * turn, x + w - h * turn), (y + h, x - h * turn)]
    return np.stack([np.stack([turn, *corner], -1) for corner in corners], -2)


def split_rectangles(rectangles: Array, tilted: Array) -> tuple[Array, Array]:
    """Cut (n, 4) rectangles across their longer side: the number of pieces in each, and all the pieces' corners."""
    sides = rectangles[:, 2:]
    along = sides.argmax(axis=1)
    depth = _UNSIGNED_AREA // np.maximum(sides.min(axis=1) * (1 + tilted), 1)
    counts = -(-sides.max(axis=1) // depth)
    owner = np.repeat(np.arange(len(counts)), counts)
    start = (np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]) * depth[owner]
    pieces, rows, axis = rectangles[owner], np.arange(len(owner)), along[owner]
    pieces[rows, 2 + axis] = np.minimum(depth[owner], pieces[rows, 2 + axis] - start)
    pieces[rows, axis] += start
    pieces[rows, 1 - axis] += start * tilted[owner] * (1 - 2 * axis)
    return counts, rectangle_corners(pieces, tilted[owner]).reshape(-1, 3)


def haar_features(rectangles: Array, weights: Array, tilted: Array) -> Features:
    corners = rectangle_corners(rectangles, tilted[:, None])
    outer, inner, third = weights.T
    narrow = (np.abs(outer) == 1) & (inner == np.rint(inner)) & (inner * outer < 0) & ((third == 0) | (third == inner))
    narrow &= _largest_area(rectangles, weights, tilted) <= _SIGNED_AREA
    # Where the inner rectangle is half of the outer, their two shared corners are read once.
    shared = (corners[:, 0] == corners[:, 1]).all(axis=2)
    halved = (inner == -2 * outer) & (third == 0) & (shared[:, ::2].sum(1) == 1) & (shared[:, 1::2].sum(1) == 1)
    shared &= halved[:, None]
    negative = (np.arange(4) % 2 == 1) ^ shared ^ (outer < 0)[:, None]
    order = np.tile(np.arange(12), (len(corners), 1))
    order[:, :4] = np.argsort(negative, axis=1, kind="stable")[:, [0, 2, 1, 3]]
    order[:, 4:6] += 2 * shared[:, :2]
    listed = np.take_along_axis(corners.reshape(-1, 12, 3), order[..., None], axis=1)
    pairs = np.where(halved, 1, np.where(third == 0, 2, 4))
    return _assemble(pairs * narrow, np.where(narrow, inner, 0), listed, rectangles, tilted)


def lbp_features(cells: Array) -> Features:
    """`cells` holds the top-left cell of each feature's nine."""
    x, y, w, h = cells.T[..., None]
    rows, columns = np.divmod(np.arange(5, dtype=np.int32), 4)
    # The top four corners and the first of the next row give all sixteen.
    listed = np.stack(np.broadcast_arrays(0 * x, y + rows * h, x + columns * w), -1)
    rows, columns = np.divmod(np.arange(9, dtype=np.int32), 3)
    nine = np.stack(np.broadcast_arrays(x + columns * w, y + rows * h, w, h), -1)
    form = np.select([w * h <= _SIGNED_AREA, w * h <= _UNSIGNED_AREA], [1, UNSIGNED], WIDE)
    return _assemble(form[:, 0], 0, listed, nine, np.zeros(len(cells), bool))


def _largest_area(rectangles: Array, weights: Array, tilted: Array) -> Array:
    """A bound on the feature's size, in white pixels."""
    x, y, w, h = np.moveaxis(rectangles, -1, 0)
    turn = tilted[:, None]
    low = np.stack([x + y * turn, y - x * turn])  # in the rectangles' own axes
    high = low + np.stack([w, h]) * (1 + turn)
    area = w * h * (1 + turn) * (weights != 0)
    within = ((low >= low[..., :1]) & (high <= high[..., :1])).all(axis=0) | (area == 0)
    apart = ((high[..., 1] <= low[..., 2]) | (high[..., 2] <= low[..., 1])).any(axis=0) | (area[:, 2] == 0)
    inner = area[:, 1:].sum(axis=1)
    cancelled = inner * (within.all(axis=1) & apart)
    return np.maximum(np.abs(weights[:, 1]) * inner, area[:, 0]) - cancelled


def _assemble(pairs: Array, weight: Array | int, listed: Array, rectangles: Array, tilted: Array) -> Features:
    wide, each = pairs == WIDE, rectangles.shape[1]
    counts, piece_corners = split_rectangles(rectangles[wide].reshape(-1, 4), np.repeat(tilted[wide], each))
    narrow_corners = listed[~wide].reshape(-1, 3)
    nodes = np.zeros((len(pairs), NODE), np.int32)
    nodes[:, PAIRS], nodes[:, WEIGHT] = pairs, weight
    nodes[~wide, FIRST] = np.arange(0, len(narrow_corners), listed.shape[1])
    nodes[wide, FIRST] = len(narrow_corners) + 4 * (np.cumsum(counts) - counts)[::each]
    nodes[wide, PIECES] = np.arange(0, len(counts), each)
    return Features(nodes, frozen(counts, np.int32), np.concatenate([narrow_corners, piece_corners], dtype=np.int32))
