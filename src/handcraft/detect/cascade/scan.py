"""Scanning a pyramid with a cascade: the levels are cut into jobs of about equal size, which threads share."""

from functools import lru_cache
from operator import mul
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.kernels import QUEUE, TILE_ROWS, Work, locate_hits, scan_jobs
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import corner_offsets, pack_layout, prepare
from handcraft.detect.cascade.stages import GROUPS, SECTIONS, Groups
from handcraft.detect.cascade.values import LANES
from handcraft.detect.gather import best_hits, gather_hits, join_hits
from handcraft.detect.pyramid import NO_HITS, Hits, Level, Pyramid, gather_bands, split_rows
from handcraft.image.resize import Region, resize_buffers
from handcraft.kernels.buffers import Array, frozen, per_thread, round_up, scratch

_JOB_PIXELS = 300_000
_SMALL = 60_000  # pixels in all levels, for which waking a thread gains nothing
_BAND, _JOB = 8, 10  # the numbers in a row
_NO_ROWS = frozen(np.zeros((0, 4)), np.int64)


class _Job(NamedTuple):
    octave: int
    layout: Layout
    bands: slice


class _Needs(NamedTuple):
    """The sizes of buffers."""

    pitch: int
    pixels: int
    table: int
    windows: int


class CascadeScan:
    """A cascade's scan of some levels, planned once: on a small image, planning takes longer than scanning."""

    def __init__(self, levels: tuple[Level, ...], cascade: Cascade, *, skip: bool = False) -> None:
        program, subsets, _, tables, self.unit, largest_tree = prepare(cascade)
        self._jobs, self._bands, self._rows, layouts, needs = _plan_jobs(levels, cascade.window, tables, skip)
        self._needs, self._program = (needs, len(program.stages), largest_tree), (tuple(program), subsets)
        self._cascade, self._layouts = cascade, layouts
        area = sum(level.region[2] * level.region[3] for level in levels)
        self._at_once = area < _SMALL and len({job.octave for job in self._jobs}) == 1

    def __call__(self, pyramid: Pyramid, most: int | None = None) -> Hits:
        """The windows that pass every stage, each with its last stage's sum; or only the best `most` of them."""
        found = self.rows(pyramid, most)
        return Hits(found[:, 0], found[:, 1], found[:, 2], found[:, 3] * self.unit) if len(found) else NO_HITS

    def rows(self, pyramid: Pyramid, most: int | None) -> Array:
        """The same as rows of level, x, y, and the sum in multiples of `unit`."""
        if self._at_once:
            return best_hits(self._run(pyramid, 0, self._rows, self._layouts), most)

        def run(job: int) -> Array:
            return self._run(pyramid, job, self._rows[: job + 1], (self._jobs[job].layout,))

        pyramid.octave(max((job.octave for job in self._jobs), default=0))  # before threads ask for it together
        return gather_hits(run, range(len(self._jobs)), _NO_ROWS, most)

    def _run(self, pyramid: Pyramid, job: int, rows: Array, layouts: tuple[Layout, ...]) -> Array:
        """The hits of the jobs in `rows[job:]`, which have these layouts."""
        source, parts = pyramid.octave(self._jobs[job].octave)[0], []
        offsets = corner_offsets(self._cascade, layouts)  # they may be megabytes, so no plan keeps them
        buffers, starts, sums = per_thread(_buffers, pyramid.size[0] | 255, self._needs)
        while job < len(rows):
            job, count = scan_jobs(source, rows, job, self._bands, offsets, *self._program, *buffers)
            if count:
                layout, bands = self._jobs[job].layout, self._bands[self._jobs[job].bands]
                parts.append(np.empty((count, 4), np.int64))
                locate_hits(starts, sums, starts[:count].argsort(), bands, layout.step, layout.stride, parts[-1])
            job += 1
        return join_hits(parts, _NO_ROWS)


def _buffers(source_width: int, sizes: tuple[_Needs, int, int]) -> tuple[tuple, Array, Array]:
    """The last arguments of `scan_jobs`, and where it leaves the hits' starts and sums."""
    needs, stages, largest_tree = sizes
    work = Work(
        scratch("band", needs.pixels, np.uint8),
        scratch("table", needs.table, np.int16),
        scratch("squares", needs.pitch, np.int32),
        scratch("running", TILE_ROWS * needs.pitch, np.int32),
        scratch("carries", TILE_ROWS, np.int32),
        scratch("tested", TILE_ROWS, np.int64),
        scratch("lengths", stages + 1, np.int32),
        scratch("starts", stages * QUEUE + needs.windows, np.int32),
        scratch("sums", stages * QUEUE + needs.windows, np.int32),
        scratch("gains", stages * QUEUE, np.float32),
    )
    groups = Groups(
        scratch("groups", SECTIONS, np.int32),
        scratch("group gains", GROUPS * LANES, np.float32),
        np.zeros(largest_tree + 1, np.int64),
    )
    reached = scratch("reached nodes", GROUPS * LANES, np.int32) if largest_tree > 1 else None
    buffers = tuple(work), tuple(groups), reached, resize_buffers(source_width, needs.pitch)
    return buffers, work.starts[stages * QUEUE :], work.sums[stages * QUEUE :]


@lru_cache(maxsize=64)
def _plan_jobs(
    levels: tuple[Level, ...], window: tuple[int, int], tables: int, skip: bool
) -> tuple[list[_Job], Array, Array, tuple[Layout, ...], _Needs]:
    """The jobs; their bands and their rows, as `scan_jobs` takes them; the layouts that those number; and the needs.

    Small levels share a job and a table, so that their survivors fill packs together.
    """

    def bands_of(level: Level) -> list[Region]:
        fits = level.region[2] >= window[0] and level.region[3] >= window[1]
        return split_rows(level.region, window[1], level.step, _JOB_PIXELS) if fits else []

    jobs, bands, rows = [], list[int](), list[int]()
    layouts, needs = dict[Layout, int](), (0, 0, 0, 0)
    for listed in gather_bands(levels, bands_of, _JOB_PIXELS // 2):
        (octave, *_, step), first = levels[listed[0][0]], len(bands) // _BAND
        _, _, widths, heights = zip(*[region for _, region in listed], strict=True)
        # Few distinct widths keep the offsets cached, and an odd number of cache lines spreads the rows over the cache.
        layout, pack = (
            Layout(step, round_up(max(widths) // step + LANES, 192) + 32, tables),
            pack_layout(window, step, tables),
        )
        end, stride, pitch = (window[1] + 1) * pack.stride * LANES, layout.stride, round_up(max(widths) + 4 * LANES, 64)
        for index, region in listed:
            bands += (*levels[index].size, *region, end, index)
            end += (region[3] + 1) * stride
        jobs.append(_Job(octave, layout, slice(first, first + len(listed))))
        number, pack_rows = layouts.setdefault(layout, len(layouts)), (window[1] + 1) * step * tables
        rows += (first, first + len(listed), number, *layout, pack_rows, pack.plane, pitch, skip)
        own = pitch, (max(heights) + 1) * pitch, end, sum(map(mul, widths, heights))
        needs = tuple(map(max, needs, own))  # type: ignore[assignment]
    # Regions of many sizes then share a few sets of buffers.
    needs = _Needs(needs[0], *(round_up(size, 1 << max(size.bit_length() - 2, 16)) for size in needs[1:]))
    return (
        jobs,
        frozen(bands, np.int64).reshape(-1, _BAND),
        frozen(rows, np.int64).reshape(-1, _JOB),
        tuple(layouts),
        needs,
    )
