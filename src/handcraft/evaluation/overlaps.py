"""Finding the boxes that touch without trying every pair, since one image may hold thousands."""

import numpy as np

from handcraft.detect.geometry import shared_area, with_axes
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import kernel

_FEW_PAIRS = 4096
_MOST_CELLS = 1 << 20  # along a side


def touching_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """The index in `first` and in `second` of each pair of boxes that share some area."""
    if len(first) * len(second) <= _FEW_PAIRS:
        rows, columns = np.nonzero(_touch(first[:, None], second))
        return rows, columns
    both = np.concatenate([first, second])
    origin = both[:, :2].min()
    side = max(np.sqrt(np.square(both[:, 2:] - both[:, :2]).mean()), np.ptp(both) / (_MOST_CELLS - 1), 1e-9)
    spans = [((boxes - origin) // side).astype(np.int64) for boxes in (first, second)]
    (rows, cells), (columns, others) = map(_covered_cells, spans)
    order = others.argsort()
    starts, ends = (np.searchsorted(others[order], cells, end) for end in ("left", "right"))
    entries, offsets = _ranges(ends - starts)
    rows, columns = rows[entries], columns[order[starts[entries] + offsets]]
    # A pair may share several cells. It counts in the first.
    once = np.maximum(spans[0][rows, :2], spans[1][columns, :2]) @ (1, _MOST_CELLS) == cells[entries]
    rows, columns = rows[once], columns[once]
    touch = _touch(first[rows], second[columns])
    return rows[touch], columns[touch]


def paired_rectangle_overlaps(first: Array, second: Array) -> Array:
    """The IoU of each turned rectangle with the one in the same row."""
    shared = np.empty(len(first))
    _shared_areas(with_axes(first), with_axes(second), shared)
    return shared / np.maximum(first[:, 2] * first[:, 3] + second[:, 2] * second[:, 3] - shared, 1e-12)


@kernel
def _shared_areas(first: Array, second: Array, shared: Array) -> None:
    for row in range(len(shared)):
        shared[row] = shared_area(first, row, second, row)


def _touch(first: Array, second: Array) -> Array:
    shared = np.minimum(first[..., 2:], second[..., 2:]) > np.maximum(first[..., :2], second[..., :2])
    return shared[..., 0] & shared[..., 1]


def _covered_cells(spans: Array) -> tuple[Array, Array]:
    """A box's index and a cell's number, for each cell of the grid that each box covers."""
    across, down = (spans[:, 2:] - spans[:, :2] + 1).clip(0).T
    boxes, offsets = _ranges(across * down)
    row, column = np.divmod(offsets, across[boxes])
    return boxes, spans[boxes, 0] + column + (spans[boxes, 1] + row) * _MOST_CELLS


def _ranges(lengths: Array) -> tuple[Array, Array]:
    """(i, j) for every j below `lengths[i]`."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
