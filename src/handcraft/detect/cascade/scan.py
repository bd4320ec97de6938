"""Scanning a pyramid with a cascade: the levels are cut into jobs of about equal size, which threads share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.kernels import QUEUE, Geometry, Work, scan_bands
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import corner_offsets, pack_layout, prepare
from handcraft.detect.cascade.values import LANES
from handcraft.detect.pyramid import Hits, Level, Pyramid, split_rows
from handcraft.image.resize import resize_buffers
from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.threads import parallel_map

_JOB_PIXELS = 150_000


class _Job(NamedTuple):
    octave: int
    geometry: Geometry
    bands: Array  # as `scan_bands` takes them, then the level's index
    pixels_shape: tuple[int, int]
    table_size: int
    windows: int  # at most


def scan_cascade(pyramid: Pyramid, levels: tuple[Level, ...], cascade: Cascade, *, skip: bool = False) -> Hits:
    """The windows that pass every stage, each with its last stage's sum."""
    program, subsets, _, tables, unit = prepare(cascade)
    jobs = _plan_jobs(levels, cascade.window, tables, skip)
    sources = {job.octave: pyramid.octave(job.octave)[0] for job in jobs}
    queued = len(program.stages) * QUEUE

    def run(job: _Job) -> Array:
        source, pitch, layout = sources[job.octave], job.pixels_shape[1], job.geometry.layout
        work = Work(
            scratch("band", job.pixels_shape, np.uint8),
            scratch("table", job.table_size, np.int16),
            scratch("squares", pitch, np.int32),
            scratch("running", pitch, np.int32),
            scratch("lengths", len(program.stages) + 1, np.int32),
            scratch("starts", queued + job.windows, np.int32),
            scratch("sums", queued + job.windows, np.int32),
            scratch("gains", queued, np.float32),
        )
        offsets, resizing = corner_offsets(cascade, layout), resize_buffers(source.shape[1], pitch)
        count = scan_bands(source, job.bands, program, subsets, offsets, job.geometry, work, resizing)
        if not count:
            return _NO_HITS
        order = queued + work.starts[queued : queued + count].argsort()
        starts = work.starts[order]
        bands = job.bands[job.bands[:, 6].searchsorted(starts, "right") - 1].T
        y, x = np.divmod(starts - bands[6], layout.stride)
        return np.array([bands[7], bands[2] + x * layout.step, bands[3] + y, work.sums[order]])

    found = np.concatenate([_NO_HITS, *parallel_map(run, jobs)], axis=1)
    return Hits(found[0], found[1], found[2], found[3] * unit)


_NO_HITS = np.zeros((4, 0), np.int64)


@lru_cache(maxsize=64)
def _plan_jobs(levels: tuple[Level, ...], window: tuple[int, int], tables: int, skip: bool) -> list[_Job]:
    """Small levels share a job and a table, so that their survivors fill packs together."""
    groups: list[tuple[Level, list[tuple[int, ...]]]] = []
    area = 0
    for index, level in enumerate(levels):
        if level.region[2] < window[0] or level.region[3] < window[1]:
            continue
        for region in split_rows(level.region, window[1], level.step, _JOB_PIXELS):
            if (
                not groups
                or area > _JOB_PIXELS // 2
                or (level.octave, level.step) != (groups[-1][0].octave, groups[-1][0].step)
            ):
                groups.append((level, []))
                area = 0
            groups[-1][1].append((*level.size, *region, 0, index))
            area += region[2] * region[3]
    return [_job(level, bands, window, tables, skip) for level, bands in groups]


def _job(level: Level, bands: list[tuple[int, ...]], window: tuple[int, int], tables: int, skip: bool) -> _Job:
    columns = max(band[4] for band in bands)
    # Few distinct widths keep the offsets cached, and an odd number of cache lines spreads the rows over the cache.
    layout = Layout(level.step, round_up(columns // level.step + LANES, 192) + 32, tables)
    pack = pack_layout(window, level.step, tables)
    end = (window[1] + 1) * pack.stride * LANES
    placed = []
    for band in bands:
        placed.append((*band[:6], end, band[7]))
        end += (band[5] + 1) * layout.stride
    geometry = Geometry(layout, ((window[1] + 1) * level.step * tables, pack.plane), skip)
    pixels_shape = max(band[5] for band in bands) + 1, round_up(columns + 4 * LANES, 64)
    return _Job(
        level.octave, geometry, frozen(placed, np.int64), pixels_shape, end, sum(band[4] * band[5] for band in bands)
    )
