"""Every tree's vote on a stack of windows. The scanners keep only sums, and stop at the first rejection."""

import numpy as np

from handcraft.detect.cascade.corners import rectangle_corners
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.channels.compute import patch_channels
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.layouts import lbp_cells
from handcraft.features.integral import integral
from handcraft.kernels.buffers import Array
from handcraft.learn.trees import NODES, UNIT

_LBP_BITS = (128, 64, 32, 1, 0, 16, 2, 4, 8)  # of the nine cells, row by row


def soft_cascade_votes(scorer: SoftCascade, windows: Array) -> Array:
    """(trees, n) for windows (n, planes, rows, columns) with the channels' margin."""
    channels = patch_channels(windows)[:, : scorer.shape[0]].reshape(len(windows), -1)
    values = np.pad(channels, [(0, 0), (0, 1)]).T.copy()  # one past the last cell reads as 0
    right = values[scorer.cells[..., 0]] - values[scorer.cells[..., 1]] > scorer.thresholds[..., None]
    reached = scorer.leaves[..., None]
    for first in (NODES // 2, NODES // 4, 0):  # from the deepest nodes up
        reached = np.where(right[:, first : 2 * first + 1], reached[:, 1::2], reached[:, ::2])
    return reached[:, 0] * np.float32(UNIT)


def cascade_votes(cascade: Cascade, windows: Array) -> Array:
    """(trees, n) for windows (n, planes, rows, columns)."""
    left = (_lbp_left if cascade.method == "lbp" else _haar_left)(cascade, windows[:, 0])
    votes, places = np.where(left, cascade.leaves[:, :1], cascade.leaves[:, 1:]), cascade.places
    for place in range(places.max(), -1, -1):  # children come after their parents
        for side in (0, 1):
            nodes = np.flatnonzero((places == place) & (cascade.children[:, side] > 0))
            below = votes[nodes - place + cascade.children[nodes, side]]
            votes[nodes] = np.where(left[nodes] == side, votes[nodes], below)
    return votes[places == 0]


def _haar_left(cascade: Cascade, greys: Array) -> Array:
    tables, values = _tables(greys, tilted=bool(cascade.tilted.any())), np.zeros((len(cascade.leaves), len(greys)), "f")
    for rectangles, weights in zip(cascade.rectangles.swapaxes(0, 1), cascade.weights.T, strict=True):
        used = weights != 0
        values[used] += weights[used, None] * _sums(tables, rectangles[used], cascade.tilted[used])
    inner = greys[:, 1:-1, 1:-1]
    return values / np.maximum(inner[0].size * inner.std(axis=(1, 2)), 1) < cascade.thresholds[:, None]


def _lbp_left(cascade: Cascade, greys: Array) -> Array:
    tables = _tables(greys, tilted=False)
    sums = [_sums(tables, cells, cascade.tilted) for cells in lbp_cells(cascade.rectangles[:, 0])]
    codes = np.sum([np.uint8(bit) * (each >= sums[4]) for bit, each in zip(_LBP_BITS, sums, strict=True)], axis=0)
    return np.take_along_axis(np.unpackbits(cascade.subsets, axis=1, bitorder="little"), codes.astype(int), axis=1) > 0


def _tables(greys: Array, *, tilted: bool) -> Array:
    """(kinds, rows, columns, n). A window's sums are exact in float32."""
    tables = np.array([[integral(grey, kind) for kind in ("plain", "tilted")[: 1 + tilted]] for grey in greys])
    return np.ascontiguousarray(np.moveaxis(tables, 0, -1), np.float32)


def _sums(tables: Array, rectangles: Array, tilted: Array) -> Array:
    a, b, c, d = (tables[tuple(corner)] for corner in rectangle_corners(rectangles, tilted).transpose(1, 2, 0))
    return a - b + c - d
