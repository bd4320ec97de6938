"""Scanning a pyramid with a cascade: the levels are cut into jobs of about equal size, which threads share."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.kernels import QUEUE, TILE_ROWS, Geometry, Work, locate_hits, scan_bands
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import corner_offsets, pack_layout, prepare
from handcraft.detect.cascade.stages import GROUPS, SECTIONS, Groups
from handcraft.detect.cascade.values import LANES
from handcraft.detect.pyramid import Hits, Level, Pyramid, gather_bands, split_rows
from handcraft.image.resize import Region, resize_buffers
from handcraft.kernels.buffers import Array, frozen, per_thread, round_up, scratch
from handcraft.kernels.threads import parallel_map

_JOB_PIXELS = 300_000
_JOBS_IN_HAND = 16  # before their hits are thinned out
_SMALL_IMAGE = 10_000  # pixels; waking a thread would take longer than its job
_MOST_HITS = 300_000  # no more are ever suppressed
_NO_HITS = Hits(frozen([], np.int64), frozen([], np.int64), frozen([], np.int64), frozen([]))


class _Job(NamedTuple):
    octave: int
    geometry: Geometry
    bands: Array  # as `scan_bands` takes them, then the level's index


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
        jobs, needs = _plan_jobs(levels, cascade.window, tables, skip)
        self._jobs = [(job, corner_offsets(cascade, job.geometry.layout)) for job in jobs]
        self._octaves = sorted({job.octave for job in jobs})
        self._needs = needs, len(self._program.stages), len(cascade.tree_ends) < len(self._program.nodes)

    def __call__(self, pyramid: Pyramid, most: int | None = None) -> Hits:
        """The windows that pass every stage, each with its last stage's sum; or only the best `most` of them."""
        sources = {octave: pyramid.octave(octave)[0] for octave in self._octaves}
        buffers = partial(per_thread, _buffers, pyramid.size[0], *self._needs)
        parts: list[Array] = []
        for start in range(0, len(self._jobs), _JOBS_IN_HAND):
            jobs = self._jobs[start : start + _JOBS_IN_HAND]
            run = map if len(jobs) < 2 or pyramid.size[0] * pyramid.size[1] < _SMALL_IMAGE else parallel_map
            parts += filter(len, run(lambda job: self._run(sources[job[0].octave], *job, buffers()), jobs))
            if most is not None and sum(map(len, parts)) > most:
                found = np.concatenate(parts)
                parts = [found[np.sort(np.argsort(-found[:, 3], kind="stable")[:most])]]
        if not parts:
            return _NO_HITS
        found = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return Hits(found[:, 0], found[:, 1], found[:, 2], found[:, 3] * self._unit)

    def _run(self, source: Array, job: _Job, offsets: Array, buffers: Any) -> Array:
        """A row of level, x, y and sum for each hit."""
        count = scan_bands(source, job.bands, self._program, self._subsets, offsets, job.geometry, *buffers)
        found = np.empty((count, 4), np.int64)
        if count:
            hits = slice(queued := len(self._program.stages) * QUEUE, queued + count)
            starts, sums = buffers[0].starts[hits], buffers[0].sums[hits]
            locate_hits(starts, sums, starts.argsort(), job.bands, job.geometry.layout, found)
        return found


def scan_cascade(pyramid: Pyramid, levels: tuple[Level, ...], cascade: Cascade) -> Hits:
    return CascadeScan(levels, cascade)(pyramid, _MOST_HITS)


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
