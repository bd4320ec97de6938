"""Scanning with forests: each band's channels are computed once, and every forest slides over them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.detect.channels.compute import CELL, MARGIN, channel_count, fill_channels, sums_buffer
from handcraft.detect.channels.model import Forest
from handcraft.detect.pyramid import Hits, Level, Pyramid, split_rows
from handcraft.image.resize import resize_buffers, resize_region
from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import add_saturated, at, bits, count_ones, lane, lowest_bit, put, splat, store
from handcraft.kernels.threads import parallel_map
from handcraft.learn.trees import BATCH, UNIT, WIDTH, leaf_of_one, leaf_values, reached_leaves

_JOB_PIXELS = 150_000
_FEW = 2  # live windows, which go on faster one by one


class _Trees(NamedTuple):
    """All the forests end to end."""

    offsets: Array
    thresholds: Array
    leaves: Array
    pass_marks: Array
    forests: Array  # rows of: first batch, end batch, cell columns, cell rows


class _Job(NamedTuple):
    octave: int
    bands: Array  # rows of: level, its width and height, left, top, cell columns, cell rows, rows of window corners
    columns: int
    rows: int
    cells: int


def scan_forests(
    pyramid: Pyramid, levels: tuple[Level, ...], forests: Sequence[Forest], spans: Sequence[range]
) -> list[Hits]:
    colour = any(forest.colour for forest in forests)
    channels = channel_count(colour)
    jobs = _plan_jobs(levels, max(forest.window[1] for forest in forests))
    sources = {job.octave: pyramid.octave(job.octave)[: 3 if colour else 1] for job in jobs}
    limits = frozen([(span.start, span.stop) for span in spans], np.int64)

    def run(job: _Job) -> Array:
        source, plane = sources[job.octave], round_up(job.columns + WIDTH, 128) + 64
        trees = _trees(tuple(forests), channels, plane)
        pixels = scratch("band", (len(source), CELL * job.rows + 2 * MARGIN, CELL * plane), np.uint8)
        cells = scratch("cells", (job.rows, channels + 1, plane), np.int8)
        work = pixels, resize_buffers(source.shape[2], CELL * plane), sums_buffer(job.columns), cells
        hits = scratch("hits", (job.cells, 5), np.int32)
        if (count := _scan_bands(source, job.bands, trees, limits, work, hits)) > len(hits):
            hits = np.empty((count, 5), np.int32)
            _scan_bands(source, job.bands, trees, limits, work, hits)
        return hits[:count].copy()

    found = np.concatenate([np.zeros((0, 5), np.int32), *parallel_map(run, jobs)])
    each = (found[found[:, 0] == index].T for index in range(len(forests)))
    return [Hits(hits[1], hits[2], hits[3], hits[4] * UNIT) for hits in each]


@lru_cache(maxsize=32)
def _trees(forests: tuple[Forest, ...], channels: int, plane: int) -> _Trees:
    offsets, rows, end = [], [], 0
    for forest in forests:
        count, height, width = forest.shape
        channel, y, x = np.unravel_index(forest.cells, (count + 1, height, width))
        offsets.append((y * (channels + 1) + np.where(channel == count, channels, channel)) * plane + x)
        rows.append((end, end := end + len(forest.pass_marks), width, height))
    arrays = (frozen(np.concatenate([getattr(each, name) for each in forests])) for name in _Trees._fields[1:4])
    return _Trees(frozen(np.concatenate(offsets), np.int32), *arrays, frozen(rows, np.int64))  # type: ignore[call-arg]


@lru_cache(maxsize=64)
def _plan_jobs(levels: tuple[Level, ...], tallest: int) -> list[_Job]:
    groups: list[tuple[int, list[tuple[int, ...]]]] = []
    area = 0
    for index, level in enumerate(levels):
        regions = split_rows(level.region, min(tallest, level.region[3]), CELL, _JOB_PIXELS)
        for number, (left, top, columns, rows) in enumerate(regions, 1):
            if not groups or area > _JOB_PIXELS // 2 or level.octave != groups[-1][0]:
                groups.append((level.octave, []))
                area = 0
            # A shorter window has room for more rows, which belong to the next band unless this is the last.
            corners = rows // CELL if number == len(regions) else (rows - tallest) // CELL + 1
            groups[-1][1].append((index, *level.size, left, top, columns // CELL, rows // CELL, corners))
            area += columns * rows
    jobs = []
    for octave, listed in groups:
        bands = frozen(listed, np.int64)
        jobs.append(_Job(octave, bands, int(bands[:, 5].max()), int(bands[:, 6].max()), int(bands[:, 5] @ bands[:, 6])))
    return jobs


@inline
def _record(hits: Array, count: int, forest: int, band: Array, x: int, y: int, score: int) -> int:
    if count < len(hits):
        for column, value in enumerate((forest, band[0], band[3] + CELL * x, band[4] + CELL * y, np.int64(score))):
            put(hits, 5 * count + column, value)
    return count + 1


@routine
def _slide(cells: Array, band: Array, trees: _Trees, forest: int, hits: Array, count: int) -> int:
    offsets, thresholds, leaves, pass_marks, forests = trees
    first, end, width, height = forests[forest]
    columns = band[5] - width + 1
    for y in range(min(band[7], band[6] - height + 1)):
        for x in range(0, columns, WIDTH):
            base, live = y * cells.shape[1] * cells.shape[2] + x, (1 << min(columns - x, WIDTH)) - 1
            sums, batch = splat(0, np.int16, WIDTH), first
            while batch < end and count_ones(live) > _FEW:
                added = splat(0, np.int16, WIDTH)
                for tree in range(batch * BATCH, (batch + 1) * BATCH):
                    added += leaf_values(leaves, tree, reached_leaves(cells, base, offsets, thresholds, tree))
                sums = add_saturated(sums, added)
                live &= bits(sums >= at(pass_marks, batch))
                batch += 1
            while live:
                place = lowest_bit(live)
                live &= live - 1
                score = lane(sums, place) + 0  # widens it
                for later in range(batch, end):
                    for tree in range(later * BATCH, (later + 1) * BATCH):
                        score += at(leaves, 8 * tree + leaf_of_one(cells, base + place, offsets, thresholds, tree))
                    score = max(min(score, 32767), -32768)
                    if score < at(pass_marks, later):
                        break
                else:
                    count = _record(hits, count, forest, band, x + place, y, score)
    return count


@kernel
def _scan_bands(source: Array, bands: Array, trees: _Trees, spans: Array, work: tuple, hits: Array) -> int:
    """Write rows (forest, level, x, y, sum) for as many hits as fit, and count them all."""
    pixels, resizing, sums, cells = work
    height, pitch = pixels.shape[1:]
    for y in range(len(cells)):
        for x in range(0, cells.shape[2], WIDTH):
            store(cells, ((y + 1) * cells.shape[1] - 1) * cells.shape[2] + x, splat(0, np.int8, WIDTH))
    count = 0
    for band in bands:
        level, columns, rows = band[0], band[5], band[6]
        region = band[3] - MARGIN, band[4] - MARGIN, CELL * columns + 2 * MARGIN, CELL * rows + 2 * MARGIN
        for plane in range(len(source)):
            resize_region(source[plane], (band[1], band[2]), region, pixels, plane * height * pitch, pitch, resizing)
        fill_channels(pixels, columns, rows, sums, cells)
        for forest in range(len(spans)):
            if spans[forest, 0] <= level < spans[forest, 1]:
                count = _slide(cells, band, trees, forest, hits, count)
    return count
