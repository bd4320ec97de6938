"""Scanning a pyramid with a cascade: the levels are cut into jobs of about equal size, which threads share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import NAME, Layout
from handcraft.detect.cascade.kernels import QUEUE, TILE_ROWS, Geometry, Work, locate_hits, scan_jobs
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import corner_offsets, pack_layout, prepare
from handcraft.detect.cascade.stages import GROUPS, SECTIONS, Groups
from handcraft.detect.cascade.values import LANES
from handcraft.detect.gather import best_hits, gather_hits
from handcraft.detect.pyramid import NO_HITS, Hits, Level, Pyramid, gather_bands, split_rows
from handcraft.image.resize import Region, resize_buffers
from handcraft.kernels.buffers import Array, frozen, per_thread, round_up, scratch

_JOB_PIXELS = 300_000
_SMALL = 60_000  # pixels in all levels, for which waking a thread gains nothing
_NO_ROWS = frozen(np.zeros((0, 4)), np.int64)


class _Job(NamedTuple):
    octave: int
    geometry: Geometry
    bands: Array  # as `scan_jobs` takes them, then the level's index


class _Needs(NamedTuple):
    """The sizes of buffers."""

    pitch: int
    pixels: int
    table: int
    windows: int


class CascadeScan:
    """A cascade's scan of some levels, planned once: on a small image, planning takes longer than scanning."""

    def __init__(self, levels: tuple[Level, ...], cascade: Cascade, *, skip: bool = False) -> None:
        program, subsets, _, tables, self.unit = prepare(cascade)
        self._jobs, needs = _plan_jobs(levels, cascade.window, tables, skip)
        self._needs = needs, len(program.stages), int(program.nodes[:, NAME].max()) // 2 + 1
        layouts = list(dict.fromkeys(job.geometry.layout for job in self._jobs))
        offsets = frozen([corner_offsets(cascade, layout) for layout in layouts])
        bands = frozen(np.concatenate([np.zeros((0, 8), np.int64), *(job.bands for job in self._jobs)]))
        self._tables = bands, offsets, tuple(program), subsets
        rows, end = [], 0
        for _, (layout, pack_shape, pitch, _), own in self._jobs:
            rows.append((end, end := end + len(own), layouts.index(layout), *layout, *pack_shape, pitch, skip))
        self._rows = frozen(rows, np.int64)
        self._at_once = len({job.octave for job in self._jobs}) == 1 and bands[:, 4] @ bands[:, 5] < _SMALL

    def __call__(self, pyramid: Pyramid, most: int | None = None) -> Hits:
        """The windows that pass every stage, each with its last stage's sum; or only the best `most` of them."""
        found = self.rows(pyramid, most)
        return Hits(found[:, 0], found[:, 1], found[:, 2], found[:, 3] * self.unit) if len(found) else NO_HITS

    def rows(self, pyramid: Pyramid, most: int | None) -> Array:
        """The same as rows of level, x, y, and the sum in multiples of `unit`."""
        if self._at_once:
            return best_hits(self._run(pyramid, 0, self._rows), most)
        pyramid.octave(max((job.octave for job in self._jobs), default=0))  # before threads ask for it together
        jobs = range(len(self._jobs))
        return gather_hits(lambda job: self._run(pyramid, job, self._rows[: job + 1]), jobs, _NO_ROWS, most)

    def _run(self, pyramid: Pyramid, job: int, rows: Array) -> Array:
        """The hits of the jobs in `rows[job:]`."""
        source, parts = pyramid.octave(self._jobs[job].octave)[0], []
        buffers, starts, sums = per_thread(_buffers, pyramid.size[0], self._needs)
        while job < len(rows):
            job, count = scan_jobs(source, rows, job, *self._tables, *buffers)
            if count:
                _, (layout, *_), bands = self._jobs[job]
                parts.append(np.empty((count, 4), np.int64))
                locate_hits(starts, sums, starts[:count].argsort(), bands, layout.step, layout.stride, parts[-1])
            job += 1
        return _NO_ROWS if not parts else parts[0] if len(parts) == 1 else np.concatenate(parts)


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
) -> tuple[list[_Job], _Needs]:
    """Small levels share a job and a table, so that their survivors fill packs together."""

    def bands_of(level: Level) -> list[Region]:
        fits = level.region[2] >= window[0] and level.region[3] >= window[1]
        return split_rows(level.region, window[1], level.step, _JOB_PIXELS) if fits else []

    jobs = [
        _job(levels[bands[0][0]], [(*levels[at].size, *region, 0, at) for at, region in bands], window, tables, skip)
        for bands in gather_bands(levels, bands_of, _JOB_PIXELS // 2)
    ]
    return [job for job, _ in jobs], _Needs(*map(max, zip((0, 0, 0, 0), *(needs for _, needs in jobs), strict=True)))


def _job(
    level: Level, bands: list[tuple[int, ...]], window: tuple[int, int], tables: int, skip: bool
) -> tuple[_Job, _Needs]:
    columns = max(band[4] for band in bands)
    # Few distinct widths keep the offsets cached, and an odd number of cache lines spreads the rows over the cache.
    layout = Layout(level.step, round_up(columns // level.step + LANES, 192) + 32, tables)
    pack = pack_layout(window, level.step, tables)
    end = (window[1] + 1) * pack.stride * LANES
    placed = []
    for band in bands:
        placed.append((*band[:6], end, band[7]))
        end += (band[5] + 1) * layout.stride
    pitch = round_up(columns + 4 * LANES, 64)
    geometry = Geometry(layout, ((window[1] + 1) * level.step * tables, pack.plane), pitch, skip)
    needs = _Needs(pitch, (max(band[5] for band in bands) + 1) * pitch, end, sum(band[4] * band[5] for band in bands))
    return _Job(level.octave, geometry, frozen(placed, np.int64)), needs
