"""Dalal and Triggs's detector: HOG once per level, and a linear template that slides over its blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from handcraft.core.arguments import real_number, require
from handcraft.detect.gather import MOST_GATHERED, gather_hits
from handcraft.detect.pyramid import Hits, Level, Pyramid, split_rows
from handcraft.detect.scorer import Scan, WindowScorer
from handcraft.features.hog.grid import DalalTriggs, dalal_triggs_plan
from handcraft.image.resize import Region, resize_parts
from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, load, multiply_add, splat, store

BLOCK_VALUES = 36
MAX_BLOCKS = 4096
_BAND_PIXELS = 400_000


def hog_settings(cell: int) -> DalalTriggs:
    return DalalTriggs(block=(2 * cell, 2 * cell), stride=(cell, cell), cell=(cell, cell))


@dataclass(frozen=True, eq=False)
class HogTemplate(WindowScorer):
    """Blocks of 2×2 cells with nine bins each, one cell apart."""

    window: tuple[int, int]
    cell: int
    weights: Array  # (36, block rows, block columns)
    bias: float
    rejection_threshold: float
    scale_ratio: ClassVar[float] = 2 ** (1 / 8)
    method = "hog"

    def __post_init__(self) -> None:
        require(isinstance(self.cell, int) and 2 <= self.cell <= 32, f"its cell is {self.cell!r} pixels")
        self._check_window(2 * self.cell, 65_536)
        require(not self.window[0] % self.cell and not self.window[1] % self.cell, "its window is not whole cells")
        for name in ("bias", "rejection_threshold"):
            vars(self)[name] = real_number(name, getattr(self, name), -self._LARGEST, self._LARGEST)
        shape = BLOCK_VALUES, self.window[1] // self.cell - 1, self.window[0] // self.cell - 1
        require(shape[1] * shape[2] <= MAX_BLOCKS, f"its window has more than {MAX_BLOCKS:,} blocks")
        self._freeze(weights=(np.float32, shape))

    @property
    def floor(self) -> float:
        return self.rejection_threshold

    def describe(self) -> str:
        return f"{self.weights.size:,} weights on {self.cell}-pixel HOG cells"

    @classmethod
    def plan(cls, levels: tuple[Level, ...], scorers: Sequence["HogTemplate"], spans: Sequence[range]) -> Scan:
        return partial(cls._scan, levels, scorers, spans)

    @staticmethod
    def _scan(
        levels: tuple[Level, ...], scorers: Sequence["HogTemplate"], spans: Sequence[range], pyramid: Pyramid
    ) -> list[Hits]:
        tallest, cell = max(scorer.window[1] for scorer in scorers), scorers[0].cell
        require(all(scorer.cell == cell for scorer in scorers), "its HOG templates have different cells")
        sources = [pyramid.octave(level.octave)[:1] for level in levels]
        bands = []
        for index, level in enumerate(levels):
            regions = split_rows(level.region, min(tallest, level.region[3]), cell, _BAND_PIXELS)
            ends = [region[1] for region in regions[1:]] + [level.region[1] + level.region[3]]
            bands += [(index, region, end) for region, end in zip(regions, ends, strict=True)]

        def run(band: tuple[int, Region, int]) -> Array:
            index, (left, top, columns, rows), end = band
            # A cell more all round gives the outer blocks their true gradients.
            part = np.array([[*levels[index].size, left - cell, top - cell]])
            pixels = resize_parts(sources[index], part, (columns + 2 * cell, rows + 2 * cell))[0, 0]
            plan = dalal_triggs_plan(pixels.shape, hog_settings(cell))
            planes, found = plan.planes(pixels, "hog planes"), []
            for number, (scorer, span) in enumerate(zip(scorers, spans, strict=True)):
                scores = slide(planes, plan.columns, scorer.weights)[1:-1, 1:-1] if index in span else np.zeros((0, 0))
                y, x = np.nonzero(scores[: -((top - end) // cell)] >= scorer.rejection_threshold - scorer.bias)
                owners, places = np.full((len(x), 2), (number, index)), (left + x * cell, top + y * cell)
                found.append(np.column_stack([owners, *places, scores[y, x] + scorer.bias]))
            return np.concatenate(found)

        found = gather_hits(run, bands, np.zeros((0, 5)), MOST_GATHERED * len(scorers))
        each = (found[found[:, 0] == number].T for number in range(len(scorers)))
        return [Hits(*hits[1:4].astype(int), hits[4]) for hits in each]  # type: ignore[call-arg]


def slide(planes: Array, columns: int, weights: Array, spacing: tuple[int, int] = (1, 1)) -> Array:
    """A template's score at each place in `columns` columns of blocks. Its own blocks are `spacing` apart."""
    rows = planes.shape[1] - (weights.shape[1] - 1) * spacing[1]
    columns -= (weights.shape[2] - 1) * spacing[0]
    if rows <= 0 or columns <= 0:
        return np.zeros((0, 0), np.float32)
    if (short := (weights.shape[2] - 1) * spacing[0] + 16 - planes.shape[2]) > 0:  # of one whole vector
        planes = np.pad(planes, [(0, 0), (0, 0), (0, short)])
    scores = scratch("template scores", (round_up(rows, 4 * spacing[1]), round_up(columns, 16)), np.float32)
    _slide(frozen(planes), weights, spacing, rows, columns, scores)
    return scores[:rows, :columns]


@kernel
def _slide(planes: Array, weights: Array, spacing: tuple[int, int], rows: int, columns: int, scores: Array) -> None:
    values, height, pitch = planes.shape
    down, across = weights.shape[1:]
    reach = (across - 1) * spacing[0] + 16
    # Four rows of scores, a block apart, share each load: a row of blocks meets four rows of weights in turn.
    for group in range(len(scores) // 4):
        y = group // spacing[1] * 4 * spacing[1] + group % spacing[1]
        for start in range(0, columns if y < rows else 0, 16):
            x = min(start, pitch - reach)
            a = b = c = d = splat(0, np.float32, 16)
            for value in range(values):
                for column in range(across):
                    corner, first = value * height * pitch + x + column * spacing[0], value * down * across + column
                    wa = wb = wc = splat(0, np.float32, 16)
                    here, lowest = corner + y * pitch, corner + (height - 1) * pitch
                    for row in range(down):
                        blocks = load(planes, here, 16)
                        wa, wb, wc, wd = splat(at(weights, first + row * across), np.float32, 16), wa, wb, wc
                        a, b = multiply_add(blocks, wa, a), multiply_add(blocks, wb, b)
                        c, d = multiply_add(blocks, wc, c), multiply_add(blocks, wd, d)
                        here += spacing[1] * pitch
                    blocks = load(planes, min(here, lowest), 16)
                    b, c, d = multiply_add(blocks, wa, b), multiply_add(blocks, wb, c), multiply_add(blocks, wc, d)
                    blocks = load(planes, min(here + spacing[1] * pitch, lowest), 16)
                    c, d = multiply_add(blocks, wa, c), multiply_add(blocks, wb, d)
                    d = multiply_add(load(planes, min(here + 2 * spacing[1] * pitch, lowest), 16), wa, d)
            for row, sums in enumerate((a, b, c, d)):
                store(scores, (y + row * spacing[1]) * scores.shape[1] + x, sums)
