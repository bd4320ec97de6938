"""Scanning a pyramid with a cascade: the levels are cut into jobs of about equal size, which threads share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.kernels import QUEUE, TILE_ROWS, Geometry, Work, locate_hits, scan_jobs
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import corner_offsets, pack_layout, prepare
from handcraft.detect.cascade.stages import GROUPS, SECTIONS, Groups
from handcraft.detect.cascade.values import LANES
from handcraft.detect.gather import MOST_GATHERED, best_hits, gather_hits
from handcraft.detect.pyramid import Hits, Level, Pyramid, gather_bands, split_rows
from handcraft.image.resize import Region, resize_buffers
from handcraft.kernels.buffers import Array, frozen, per_thread, round_up, scratch

_JOB_PIXELS = 300_000
_SMALL = 60_000  # pixels in all levels, for which waking a thread gains nothing
_NO_ROWS = frozen(np.zeros((0, 4)), np.int64)
_NO_HITS = Hits(frozen([], np.int64), frozen([], np.int64), frozen([], np.int64), frozen([]))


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
        self._program, self._subsets, _, tables, self._unit = prepare(cascade)
        self._jobs, needs = _plan_jobs(levels, cascade.window, tables, skip)
        self._needs = needs, len(self._program.stages), len(cascade.tree_ends) < len(self._program.nodes)
        layouts = list(dict.fromkeys(job.geometry.layout for job in self._jobs))
        self._offsets = frozen([corner_offsets(cascade, layout) for layout in layouts])
        self._bands = frozen(np.concatenate([np.zeros((0, 8), np.int64), *(job.bands for job in self._jobs)]))
        rows, end = [], 0
        for _, (layout, pack_shape, pitch, _), bands in self._jobs:
            rows.append((end, end := end + len(bands), layouts.index(layout), *layout, *pack_shape, pitch, skip))
        self._rows = frozen(rows, np.int64)
        self._at_once = len({job.octave for job in self._jobs}) == 1 and self._bands[:, 4] @ self._bands[:, 5] < _SMALL

    def __call__(self, pyramid: Pyramid, most: int | None = None) -> Hits:
        """The windows that pass every stage, each with its last stage's sum; or only the best `most` of them."""
        if self._at_once:
            found = best_hits(self._run(pyramid, 0, self._rows), most)
        else:
            pyramid.octave(max((job.octave for job in self._jobs), default=0))  # before threads ask for it together
            jobs = range(len(self._jobs))
            found = gather_hits(lambda job: self._run(pyramid, job, self._rows[: job + 1]), jobs, _NO_ROWS, most)
        return Hits(found[:, 0], found[:, 1], found[:, 2], found[:, 3] * self._unit) if len(found) else _NO_HITS

    def _run(self, pyramid: Pyramid, job: int, rows: Array) -> Array:
        """A row of level, x, y and sum for each hit of the jobs in `rows[job:]`."""
        source, parts = pyramid.octave(self._jobs[job].octave)[0], []
        buffers = per_thread(_buffers, pyramid.size[0], *self._needs)
        while job < len(rows):
            job, count = scan_jobs(
                source, rows, job, self._bands, self._offsets, self._program, self._subsets, *buffers
            )
            if count:
                hits = slice(queued := len(self._program.stages) * QUEUE, queued + count)
                starts, sums, (_, geometry, bands) = buffers[0].starts[hits], buffers[0].sums[hits], self._jobs[job]
                parts.append(np.empty((count, 4), np.int64))
                locate_hits(starts, sums, starts.argsort(), bands, geometry.layout, parts[-1])
            job += 1
        return _NO_ROWS if not parts else parts[0] if len(parts) == 1 else np.concatenate(parts)


def scan_cascade(pyramid: Pyramid, levels: tuple[Level, ...], cascade: Cascade) -> Hits:
    return _planned(levels, cascade)(pyramid, MOST_GATHERED)


_planned = lru_cache(maxsize=16)(CascadeScan)


def _buffers(
    source_width: int, needs: _Needs, stages: int, deep: bool
) -> tuple[Work, Groups, Array | None, tuple[Array, Array]]:
    work = Work(
        scratch("band", needs.pixels, np.uint8),
        scratch("table", needs.table, np.int16),
        scratch("squares", needs.pitch, np.int32),
        scratch("running", TILE_ROWS * needs.pitch, np.int32),
        scratch("carries", TILE_ROWS, np.int32),
        scratch("lengths", stages + 1, np.int32),
        scratch("starts", stages * QUEUE + needs.windows, np.int32),
        scratch("sums", stages * QUEUE + needs.windows, np.int32),
        scratch("gains", stages * QUEUE, np.float32),
    )
    groups = Groups(scratch("groups", SECTIONS, np.int32), scratch("group gains", GROUPS * LANES, np.float32))
    reached = scratch("reached nodes", GROUPS * LANES, np.int32) if deep else None
    return work, groups, reached, resize_buffers(source_width, needs.pitch)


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
