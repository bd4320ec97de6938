"""Colour histograms, compared by one of their three distances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from handcraft.core.arguments import require
from handcraft.features.color.feature import ColorHistogram
from handcraft.features.distances import bhattacharyya, chi_squared, intersection
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.search.tables import Table

SIMILARITIES: dict[str, Callable[[Array, Array], Any]] = {
    "intersection": intersection,
    "chi-squared": lambda query, rows: 1 - chi_squared(query, rows),
    "bhattacharyya": lambda query, rows: 1 - bhattacharyya(query, rows),
}
_FIRST_FEATURE = ColorHistogram("hsv", (8, 4, 4))  # with brightness, or all grey images would be alike


@dataclass(frozen=True, eq=False)
class HistogramTable(Table):
    histograms: Array
    feature: ColorHistogram = _FIRST_FEATURE

    def __post_init__(self) -> None:
        require(isinstance(self.feature, ColorHistogram), "its feature is damaged")
        self._adopt(histograms=(np.float32, (len(self), int(self.feature.max_values(1)))))
        require(
            self.histograms.min(initial=0) >= 0 and self.histograms.max(initial=0) <= 1, "a histogram is out of range"
        )

    def __len__(self) -> int:
        return len(self.histograms)

    @classmethod
    def learn(cls, pictures: Sequence[Array], seed: int) -> tuple["HistogramTable", list[Array]]:
        table = cls(np.empty((0, int(cls.feature.max_values(1))), np.float32))
        return table, parallel_map(table.describe, pictures)

    def describe(self, pixels: Array) -> Array:
        return self.feature.describe(pixels)

    def holding(self, descriptions: Sequence[Array], total: int) -> "HistogramTable":
        return replace(self, histograms=np.array(descriptions, np.float32).reshape(-1, self.histograms.shape[1]))

    def after(self, earlier: Sequence["HistogramTable"], rows: Array) -> "HistogramTable":
        return replace(self, histograms=np.concatenate([table.histograms for table in (*earlier, self)])[rows])
