"""Scanning with forests: each band's channels are computed once, and every forest slides over them."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from handcraft.detect.channels.compute import CELL, MARGIN, channel_count, fill_channels, sums_buffer
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.channels.slide import PackedTrees, slide
from handcraft.detect.gather import MOST_GATHERED, gather_hits, join_hits
from handcraft.detect.pyramid import NO_HITS, Hits, Level, Pyramid, gather_bands, split_columns, split_rows
from handcraft.image.resize import Region, resize_buffers, resize_region
from handcraft.kernels.buffers import Array, frozen, per_thread, round_up, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import splat, store
from handcraft.kernels.threads import thread_count
from handcraft.learn.trees import UNIT, WIDTH

_BAND_PIXELS = 150_000
_STRIP_WIDTH = 800
_JOB_PIXELS = 75_000
_LONE_JOB_PIXELS = 4_000_000  # with nobody to share the work, fewer calls are faster
_USUAL_HITS = 1 << 16
_NO_ROWS = np.zeros((0, 5), np.int32)


class _Job(NamedTuple):
    octave: int
    bands: Array  # rows of: level, its width and height, left, top, cells across and down, corners across and down
    columns: int
    rows: int


class ForestScan:
    """Forests' scan of some levels, planned once: on a small image, planning takes longer than scanning."""

    def __init__(self, levels: tuple[Level, ...], forests: tuple[SoftCascade, ...], spans: Sequence[range]) -> None:
        self._levels, self._forests, self._colour = levels, forests, any(forest.colour for forest in forests)
        self._window = max(forest.window[0] for forest in forests), max(forest.window[1] for forest in forests)
        self._spans = frozen([(span.start, span.stop) for span in spans], np.int64)
        small = sum(level.region[2] * level.region[3] for level in levels) < _JOB_PIXELS
        self._few_jobs = _plan_jobs(levels, self._window, _LONE_JOB_PIXELS) if small else None

    def __call__(self, pyramid: Pyramid) -> list[Hits]:
        forests = len(self._forests)
        if self._few_jobs is not None:
            found = join_hits([rows for job in self._few_jobs if len(rows := self._run(pyramid, job))], _NO_ROWS)
        else:
            jobs = _plan_jobs(self._levels, self._window, _JOB_PIXELS if thread_count() > 1 else _LONE_JOB_PIXELS)
            pyramid.octave(max((job.octave for job in jobs), default=0))  # before threads ask for it together
            found = gather_hits(partial(self._run, pyramid), jobs, _NO_ROWS, MOST_GATHERED * forests)
        hits = [NO_HITS] * forests
        for forest, count in enumerate(np.bincount(found[:, 0]).tolist()):
            if count:
                own = (found if count == len(found) else found[found[:, 0] == forest]).T
                hits[forest] = Hits(own[1], own[2], own[3], own[4] * UNIT)
        return hits

    def _run(self, pyramid: Pyramid, job: _Job) -> Array:
        source, plane = pyramid.octave(job.octave)[: 3 if self._colour else 1], round_up(job.columns + WIDTH, 128) + 64
        trees = _trees(self._forests, channel_count(self._colour), plane)
        work, hits = per_thread(_buffers, self._colour, pyramid.size[0], plane, job.rows)
        arguments = source, job.bands, tuple(trees), self._spans, work
        if (count := _scan_bands(*arguments, hits)) > len(hits):
            hits = np.empty((count, 5), np.int32)
            _scan_bands(*arguments, hits)
        return hits[:count].copy() if count else _NO_ROWS


def _buffers(colour: bool, source_width: int, plane: int, rows: int) -> tuple[tuple[Array, ...], Array]:
    work = (
        scratch("band", (3 if colour else 1, CELL * rows + 2 * MARGIN, CELL * plane), np.uint8),
        *resize_buffers(source_width, CELL * plane),
        sums_buffer(plane - 64),
        scratch("cells", (rows, channel_count(colour) + 1, plane), np.int8),
    )
    return work, scratch("hits", (_USUAL_HITS, 5), np.int32)


@lru_cache(maxsize=32)
def _trees(forests: tuple[SoftCascade, ...], channels: int, plane: int) -> PackedTrees:
    offsets, rows, end = [], [], 0
    for forest in forests:
        count, height, width = forest.shape
        channel, y, x = np.unravel_index(forest.cells, (count + 1, height, width))
        offsets.append((y * (channels + 1) + np.where(channel == count, channels, channel)) * plane + x)
        rows.append((end, end := end + len(forest.rejection_thresholds), width, height))
    arrays = (frozen(np.concatenate([getattr(each, name) for each in forests])) for name in PackedTrees._fields[1:4])
    return PackedTrees(frozen(np.concatenate(offsets), np.int32), *arrays, frozen(rows, np.int64))  # type: ignore[call-arg]


@lru_cache(maxsize=64)
def _plan_jobs(levels: tuple[Level, ...], window: tuple[int, int], pixels: int) -> list[_Job]:
    def bands_of(level: Level) -> list[Region]:
        """Wide levels are cut both ways, so that a band's channels stay in the cache."""
        width, height = map(min, window, level.region[2:])
        strips = split_columns(level.region, width, CELL, _STRIP_WIDTH)
        return [band for strip in strips for band in split_rows(strip, height, CELL, _BAND_PIXELS)]

    def corners(index: int, region: Region, axis: int) -> int:
        """A smaller window has room for more places, which belong to the next band unless this is the last."""
        whole, length = levels[index].region, region[2 + axis]
        last = region[axis] + length + CELL > whole[axis] + whole[2 + axis]
        return length // CELL if last else (length - window[axis]) // CELL + 1

    def row(index: int, region: Region) -> tuple[int, ...]:
        cells = region[2] // CELL, region[3] // CELL
        return index, *levels[index].size, *region[:2], *cells, corners(index, region, 0), corners(index, region, 1)

    jobs = []
    for listed in gather_bands(levels, bands_of, pixels):
        bands = frozen([row(index, region) for index, region in listed], np.int64)
        jobs.append(_Job(levels[listed[0][0]].octave, bands, int(bands[:, 5].max()), int(bands[:, 6].max())))
    return jobs


@kernel
def _scan_bands(
    source: Array,
    bands: Array,
    packed: tuple,
    spans: Array,
    work: tuple,
    hits: Array,
) -> int:
    """Write rows (forest, level, x, y, sum) for as many hits as fit, and count them all."""
    pixels, line, taps, sums, cells = work
    trees, (height, pitch) = PackedTrees(*packed), pixels.shape[1:]
    for y in range(len(cells)):
        for x in range(0, cells.shape[2], WIDTH):
            store(cells, ((y + 1) * cells.shape[1] - 1) * cells.shape[2] + x, splat(0, np.int8, WIDTH))
    count = 0
    for band in bands:
        level, size, columns, rows = band[0], (band[1], band[2]), band[5], band[6]
        region = band[3] - MARGIN, band[4] - MARGIN, CELL * columns + 2 * MARGIN, CELL * rows + 2 * MARGIN
        for plane in range(len(source)):
            resize_region(source[plane], size, region, pixels, plane * height * pitch, pitch, (line, taps))
        fill_channels(pixels, columns, rows, sums, cells)
        for forest in range(len(spans)):
            if spans[forest, 0] <= level < spans[forest, 1]:
                count = slide(cells, band, trees, forest, hits, count)
    return count
