"""A cascade as flat arrays, checked when it is made, since the kernels trust it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.gather import MOST_GATHERED
from handcraft.detect.pyramid import Hits, Level, Pyramid
from handcraft.detect.scorer import Scan, WindowScorer
from handcraft.kernels.buffers import Array

MAX_NODES = 100_000
MAX_STAGES = 1_000
MAX_WINDOW_AREA = 32_768  # a window's sum of squares must fit 31 bits


@dataclass(frozen=True, eq=False)
class Cascade(WindowScorer):
    """Stages of boosted trees over Haar or block LBP features. Nodes are listed tree by tree, parents first."""

    method: str  # "haar" or "lbp"
    window: tuple[int, int]
    rectangles: Array  # (nodes, 3, 4) x y w h; LBP has one, the top-left cell of nine
    weights: Array  # (nodes, 3) of the rectangles; 0 where there is none
    tilted: Array  # (nodes,)
    thresholds: Array  # (nodes,) Haar: go left below this
    subsets: Array  # (nodes, 32) LBP: go left if the code's bit is set; no columns for Haar
    children: Array  # (nodes, 2) left and right, counted from the tree's root; 0 means a leaf
    leaves: Array  # (nodes, 2)
    tree_ends: Array  # in nodes
    stage_ends: Array  # in trees
    rejection_thresholds: Array  # (stages,)
    cumulative: bool = False  # each stage starts from the sum so far, rather than from 0
    min_deviation: float = 10.0  # Haar: flatter windows are never hits
    scale_ratio: ClassVar[float] = 1.12
    _LARGEST: ClassVar[float] = np.inf  # other trainers write huge thresholds, and leaves are rescaled anyway

    def __post_init__(self) -> None:
        require(self.method in ("haar", "lbp"), f"unknown feature type {self.method!r}")
        self._check_window(3, MAX_WINDOW_AREA)
        nodes, stages = len(self.leaves), len(self.stage_ends)
        require(nodes <= MAX_NODES and stages <= MAX_STAGES, f"more than {MAX_NODES:,} nodes or {MAX_STAGES:,} stages")
        self._freeze(
            rectangles=(np.int32, (nodes, 3, 4)),
            weights=(np.float32, (nodes, 3)),
            tilted=(np.bool_, (nodes,)),
            thresholds=(np.float32, (nodes,)),
            subsets=(np.uint8, (nodes, 32 * (self.method == "lbp"))),
            children=(np.int32, (nodes, 2)),
            leaves=(np.float32, (nodes, 2)),
            tree_ends=(np.int32, (len(self.tree_ends),)),
            stage_ends=(np.int32, (stages,)),
            rejection_thresholds=(np.float32, (stages,)),
        )
        require(isinstance(self.cumulative, bool) and 1e-6 <= self.min_deviation < 128, "its settings are out of range")
        require((np.abs(self.weights) < 1e6).all(), "a rectangle's weight is out of range")
        for name, ends, count in (("tree", self.tree_ends, nodes), ("stage", self.stage_ends, len(self.tree_ends))):
            require(len(ends) and ends[-1] == count, f"it has no {name}s, or they do not add up")
            require((np.diff(ends.astype(np.int64), prepend=0) > 0).all(), f"it has an empty {name}")
        sizes = np.diff(self.tree_ends, prepend=0)
        inside = (self.children > self.places[:, None]) & (self.children < np.repeat(sizes, sizes)[:, None])
        require((inside | (self.children == 0)).all(), "a node's child is not a later node of its tree")
        self._check_rectangles()

    def _check_rectangles(self) -> None:
        x, y, w, h = np.moveaxis(self.rectangles.astype(np.int64), 2, 0)
        reach = 3 if self.method == "lbp" else 1
        tilted = self.tilted[:, None]
        require(self.method == "haar" or not tilted.any(), "an LBP feature is tilted")
        left, right, bottom = x - h * tilted, x + reach * w, y + reach * h + w * tilted
        fits = (left >= 0) & (y >= 0) & (w >= 0) & (h >= 0) & (right <= self.window[0]) & (bottom <= self.window[1])
        for node, index in np.argwhere(~fits)[:1]:
            require(
                False,
                f"the rectangle {' '.join(map(str, self.rectangles[node, index]))} spans "
                f"columns {left[node, index]} to {right[node, index]} "
                f"and rows {y[node, index]} to {bottom[node, index]}, "
                f"outside the {self.window[0]}×{self.window[1]} window",
            )

    @property
    def floor(self) -> float:
        return float(self.rejection_thresholds[-1])

    def describe(self) -> str:
        sizes = ", ".join(map(str, self.stage_sizes))
        return f"{len(self.leaves):,} features in {len(self.stage_ends)} stages ({sizes})"

    @classmethod
    def plan(cls, levels: tuple[Level, ...], scorers: Sequence["Cascade"], spans: Sequence[range]) -> Scan:
        from handcraft.detect.cascade.scan import CascadeScan

        scans = [CascadeScan(levels[span.start : span.stop], each) for each, span in zip(scorers, spans, strict=True)]

        def scan(pyramid: Pyramid) -> list[Hits]:
            found = (each(pyramid, MOST_GATHERED) for each in scans)
            return [Hits(hits.levels + span.start, *hits[1:]) for hits, span in zip(found, spans, strict=True)]

        return scan

    @property
    def places(self) -> Array:
        """Each node's number within its tree."""
        sizes = np.diff(self.tree_ends, prepend=0)
        return np.arange(len(self.leaves)) - np.repeat(self.tree_ends - sizes, sizes)

    @property
    def stage_sizes(self) -> Array:
        """The number of features in each stage."""
        return np.diff(self.tree_ends[self.stage_ends - 1], prepend=0)
