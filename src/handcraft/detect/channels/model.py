"""A soft cascade of boosted trees on aggregated channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.channels.compute import CELL, channel_count
from handcraft.detect.pyramid import Level
from handcraft.detect.scorer import Scan, WindowScorer
from handcraft.kernels.buffers import Array
from handcraft.learn.trees import BATCH, LEAVES, NODES, UNIT

MAX_TREES = 16_384


@dataclass(frozen=True, eq=False)
class SoftCascade(WindowScorer):
    """Trees of depth 3. Node n leads to 2n + 2 if its cells' difference exceeds its threshold, else to 2n + 1."""

    window: tuple[int, int]
    colour: bool
    cells: Array  # (trees, 7, 2) flat indices into [channel][row][column]; one past the last cell reads as 0
    thresholds: Array  # (trees, 7)
    leaves: Array  # (trees, 8) in units of UNIT
    rejection_thresholds: Array  # the least sum that goes on, after each batch of four trees
    scale_ratio: ClassVar[float] = 2 ** (1 / 6)
    method = "channels"

    def __post_init__(self) -> None:
        self._check_window(2 * CELL, 16_384)
        trees = len(self.leaves)
        require(isinstance(self.colour, bool), "its colour is neither true nor false")
        require(not self.window[0] % CELL and not self.window[1] % CELL, "its window is not a whole number of cells")
        require(0 < trees <= MAX_TREES and not trees % BATCH, f"it has {trees} trees")
        self._freeze(
            cells=(np.uint16, (trees, NODES, 2)),
            thresholds=(np.int8, (trees, NODES)),
            leaves=(np.int8, (trees, LEAVES)),
            rejection_thresholds=(np.int16, (trees // BATCH,)),
        )
        require(self.cells.max() <= np.prod(self.shape), "a tree reads a cell outside its window")

    @property
    def shape(self) -> tuple[int, int, int]:
        return channel_count(self.colour), self.window[1] // CELL, self.window[0] // CELL

    @property
    def needs_colour(self) -> bool:
        return self.colour

    @property
    def floor(self) -> float:
        return int(self.rejection_thresholds[-1]) * UNIT

    def describe(self) -> str:
        return f"{len(self.leaves):,} trees on {self.shape[0]} {'colour' if self.colour else 'grey'} channels"

    @classmethod
    def plan(cls, levels: tuple[Level, ...], scorers: Sequence["SoftCascade"], spans: Sequence[range]) -> Scan:
        from handcraft.detect.channels.scan import ForestScan

        return ForestScan(levels, tuple(scorers), spans)
