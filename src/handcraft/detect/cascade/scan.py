"""Scanning a pyramid with a cascade: the levels are cut into jobs of about equal size, which threads share."""

from functools import lru_cache
from typing import NamedTuple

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


def scan_cascade(pyramid: Pyramid, levels: tuple[Level, ...], cascade: Cascade, *, skip: bool = False) -> Hits:
    """The windows that pass every stage, each with its last stage's sum."""
    program, subsets, _, tables, unit = prepare(cascade)
    jobs, needs = _plan_jobs(levels, cascade.window, tables, skip)
    sources = {job.octave: pyramid.octave(job.octave)[0] for job in jobs}
    deep = len(cascade.tree_ends) < len(program.nodes)
    queued = len(program.stages) * QUEUE

    def run(job: _Job) -> Array:
        layout, buffers = job.geometry.layout, per_thread(_buffers, needs, pyramid.size[0], len(program.stages), deep)
        count = scan_bands(
            sources[job.octave], job.bands, program, subsets, corner_offsets(cascade, layout), job.geometry, *buffers
        )
        if not count:
            return _NO_HITS
        found = np.empty((4, count), np.int64)
        locate_hits(buffers[0], queued + buffers[0].starts[queued : queued + count].argsort(), job.bands, layout, found)
        return found

    parts = parallel_map(run, jobs)
    found = parts[0] if len(parts) == 1 else np.concatenate([_NO_HITS, *parts], axis=1)
    return Hits(found[0], found[1], found[2], found[3] * unit)


def _buffers(
    needs: _Needs, source_width: int, stages: int, deep: bool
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


_NO_HITS = np.zeros((4, 0), np.int64)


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
