"""A cascade rearranged for the scanner: corners instead of rectangles, and leaves in fixed point.

Integer sums do not depend on their order, so a stage's stumps are sorted by form, which spares mispredicted branches.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade import corners as node
from handcraft.detect.cascade.corners import Layout, haar_features, lbp_features, split_rectangles
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.values import LANES, WIDENING
from handcraft.kernels.buffers import Array, frozen, round_up

END, BASE, PASS_MARK, REPACK = range(4)  # a stage's columns
STAGE = 4
_CELLS_PER_FEATURE = {"haar": 4.0, "lbp": 9.0}  # how many cells are packed in the time that a feature takes
_CACHED_CELLS = 1000  # a larger pack leaves the nearest cache, and is much slower
_STAGES_AHEAD = 1.3  # the work left for a live window, in units of its next stage
_DEEP = 4  # nodes to a tree


class Program(NamedTuple):
    nodes: Array
    pieces: Array
    weights: Array
    thresholds: Array
    stages: Array
    bounds: Array  # see `_bounds`
    deep: bool  # whether its trees are so large that most groups miss most nodes
    window: tuple[int, int]
    rim: tuple[int, int]  # the first corner and the number of pieces of the window less its rim
    max_gain: np.float32
    cumulative: bool


class Prepared(NamedTuple):
    program: Program
    subsets: Array | None  # None for Haar, which compiles the LBP branches away
    corners: Array
    tables: int
    unit: float  # of the last stage's sum
    largest_tree: int  # in nodes


def pack_layout(window: tuple[int, int], step: int, tables: int) -> Layout:
    return Layout(step, round_up(window[0] // step + 1, 8), tables)


def max_gain(window: tuple[int, int], min_deviation: float) -> np.float32:
    """The smallest float32 gain that is refused."""
    area = (window[0] - 2) * (window[1] - 2)
    gain = np.float32(1 / min_deviation / area)
    return np.nextafter(gain, np.float32(1)) if area * float(gain) < 1 / min_deviation else gain


@lru_cache(maxsize=64)
def prepare(cascade: Cascade) -> Prepared:
    if cascade.method == "haar":
        nodes, pieces, corners = haar_features(cascade.rectangles, cascade.weights, cascade.tilted)
    else:
        nodes, pieces, corners = lbp_features(cascade.rectangles[:, 0])
    sizes = cascade.stage_sizes
    stage_of, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    reach = np.add.reduceat(np.abs(cascade.leaves).max(axis=1).astype(np.float64), starts)
    reach = np.full(len(sizes), reach.sum()) if cascade.cumulative else reach
    units = np.maximum(reach, 1e-30) / 2.0**29
    leaves = 2 * np.rint(cascade.leaves / (2 * units[stage_of, None])).astype(np.int32)

    stages = np.zeros((len(sizes), STAGE), np.int32)
    stages[:, END] = starts + sizes
    stages[:, PASS_MARK] = np.ceil(np.clip(cascade.rejection_thresholds / units, -(2**30), 2**30))
    tables = 1 + bool(cascade.tilted.any())
    cells = (cascade.window[1] + 1) * pack_layout(cascade.window, 1, tables).stride
    packing = cells * max(cells / _CACHED_CELLS, 1) ** 2 / _CELLS_PER_FEATURE[cascade.method]
    stages[:, REPACK] = np.minimum(LANES * _STAGES_AHEAD * sizes / (packing + _STAGES_AHEAD * sizes), LANES // 2)

    deep = len(nodes) >= _DEEP * len(cascade.tree_ends)
    if len(cascade.tree_ends) < len(nodes):
        # A lane holds an even leaf value, or the odd name of the node that it has reached.
        nodes[:, [node.LEFT, node.RIGHT]] = np.where(cascade.children > 0, 2 * cascade.children + 1, leaves)
        nodes[:, node.NAME] = (2 * cascade.places + 1) * (deep | (cascade.places > 0))  # all lanes reach a name of 0
        nodes[cascade.tree_ends - 1, node.LAST] = 1
        order = np.arange(len(nodes))
    else:
        nodes[:, node.LEFT] = leaves[:, 0] - leaves[:, 1]
        stages[:, BASE] = np.add.reduceat(leaves[:, 1], starts)
        order = np.lexsort((nodes[:, node.PAIRS], stage_of))
    rim = split_rectangles(np.array([[1, 1, cascade.window[0] - 2, cascade.window[1] - 2]]), np.zeros(1, bool))[1]
    program = Program(
        frozen(nodes[order]),
        pieces,
        frozen(cascade.weights[order]),
        frozen(cascade.thresholds[order]),
        frozen(stages),
        frozen(_bounds(cascade, leaves, stages), np.int32),
        deep,
        cascade.window,
        (len(corners), len(rim) // 4),
        max_gain(cascade.window, cascade.min_deviation) / np.float32(WIDENING),
        cascade.cumulative,
    )
    subsets = frozen(cascade.subsets[order]) if cascade.method == "lbp" else None
    corners = np.concatenate([corners, rim], dtype=np.int32)
    return Prepared(program, subsets, corners, tables, float(units[-1]), int(cascade.places.max()) + 1)


def _bounds(cascade: Cascade, leaves: Array, stages: Array) -> Array:
    """For each node, the sums before its tree up to which the stage must fail, and from which it must pass.

    The second is out of reach where the sum itself is wanted: as a score, or for the next stage to start from.
    """
    sizes, is_leaf = np.diff(cascade.tree_ends, prepend=0), cascade.children == 0
    stage = cascade.stage_ends.searchsorted(np.arange(len(sizes)), "right")

    def from_here_on(values: Array) -> Array:
        """The most that a tree and the later ones of its stage add, even if some are passed over."""
        most = np.maximum.reduceat((values * is_leaf).max(axis=1).clip(0), cascade.tree_ends - sizes).astype(np.int64)
        return most.cumsum()[cascade.stage_ends[stage] - 1] - most.cumsum() + most

    marks, wanted = stages[stage, PASS_MARK], cascade.cumulative | (stage == len(stages) - 1)
    sure = np.where(wanted, 2**31 - 1, marks + from_here_on(-leaves))
    return np.column_stack([marks - from_here_on(leaves) - 1, sure]).repeat(sizes, axis=0)


@lru_cache(maxsize=128)
def corner_offsets(cascade: Cascade, layouts: tuple[Layout, ...]) -> Array:
    """Two rows for each layout: each corner's offset in a table of it, and in a pack."""
    corners = prepare(cascade).corners
    packs = (pack_layout(cascade.window, layout.step, layout.tables) for layout in layouts)
    rows = [
        (layout.offsets(corners), pack.offsets(corners) * LANES) for layout, pack in zip(layouts, packs, strict=True)
    ]
    return frozen(rows, np.int32)
