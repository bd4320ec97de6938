"""The attentional cascade, one lane per window.

A tile of windows goes through the stages in groups of neighbours. When few of a group are left, those wait in their
next stage's queue. A groupful from a queue are packed side by side and go on as a new group, so lanes stay busy.
"""

from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.program import BASE, END, PASS_MARK, REPACK, STAGE, Program
from handcraft.detect.cascade.stages import (
    GROUPS,
    LISTED,
    LIVES,
    STARTS,
    SUMS,
    WAITING,
    Groups,
    add_nodes,
    lives,
    set_lives,
)
from handcraft.detect.cascade.tables import (
    accumulate_squares,
    integrate_row,
    integrate_tilted_row,
    pack_windows,
    slide_squares,
    squares_grain,
    window_squares,
)
from handcraft.detect.cascade.values import LANES, contrast_gains, reaching, sum_pieces, swap_quarters, wide_lane
from handcraft.image.resize import resize_region
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import at, bits, count_ones, load, lowest_bit, put, ramp, select, splat, store

TILE_GROUPS = 64 // LANES  # across, so that a word has a bit for each window of a row
TILE_ROWS = GROUPS // TILE_GROUPS
QUEUE = (GROUPS // 2 + 2) * LANES  # a group leaves at most half of its lanes there
_EVEN_BITS = 0x5555_5555_5555_5555
_ALL_LANES = (1 << LANES) - 1


class Work(NamedTuple):
    """One thread's buffers."""

    pixels: Array  # a row of zeros, then one band
    table: Array  # the pack, then all bands' tables
    squares: Array  # the sum of squares of each column, or pair of columns
    running: Array  # for each of a tile's rows, their running total
    carries: Array  # for each of a tile's rows, whether its next window is skipped
    tested: Array  # for each of a tile's rows, a bit for each window that enters the first stage
    lengths: Array  # of the queues. After the last stage's comes the number of hits
    starts: Array  # of each queued window, in the table; and last, of the hits
    sums: Array
    gains: Array


class Geometry(NamedTuple):
    layout: Layout
    pack_shape: tuple[int, int]
    pitch: int  # of the rows of pixels, and of running totals
    skip: bool  # OpenCV's habit of passing over the window after one that fails the first stage


@inline
def _skip_windows(numbers: Array, work: Work, rows: int, across: int, rejection_threshold: int) -> None:
    """In each run of failures, the windows after the first, third and so on are passed over. A row is one word."""
    for row in range(rows):
        passed = 0
        for column in range(across):
            group = row * across + column
            going = lives(numbers, group * LANES) & reaching(
                load(numbers, SUMS + group * LANES, LANES), rejection_threshold
            )
            passed |= going << column * LANES
        carried = at(work.carries, row)
        failed = at(work.tested, row) & ~passed & ~carried
        even_runs = ((failed + (failed & ~(failed << 1) & _EVEN_BITS)) ^ failed) & failed
        skipping = (even_runs & _EVEN_BITS) | (failed & ~even_runs & ~_EVEN_BITS)
        put(work.carries, row, skipping < 0)
        passed &= ~(skipping << 1 | carried)
        for column in range(across):
            put(numbers, LIVES + row * across + column, passed >> column * LANES & _ALL_LANES)


@inline
def _sift(
    groups: Groups, work: Work, stage: int, count: int, rejection_threshold: int, few: int, restart: int, keep: int
) -> int:
    """Judge the sums and list the groups that go on; lanes of those with `few` or fewer go to the queue of `stage`.

    The sums are then made ready for that stage: masked with `keep`, plus `restart`.
    """
    numbers = groups.numbers
    going = leaving = 0
    for index in range(count):
        slot, item = at(numbers, LISTED + 2 * index), load(numbers, LISTED + 2 * index, 2)
        sums = load(numbers, SUMS + slot, LANES)
        live = lives(numbers, slot) & reaching(sums, rejection_threshold)
        store(numbers, SUMS + slot, (sums & keep) + restart)
        set_lives(numbers, slot, live)
        store(numbers, LISTED + 2 * going, item)
        going += count_ones(live) > few
        if few:
            store(numbers, WAITING + 2 * leaving, item)
            leaving += (live != 0) & (count_ones(live) <= few)
    place = stage * QUEUE + at(work.lengths, stage)
    for index in range(leaving):
        slot, base = at(numbers, WAITING + 2 * index), at(numbers, WAITING + 2 * index + 1)
        live = lives(numbers, slot)
        while live:
            window = lowest_bit(live)
            put(work.starts, place, base + window if base else at(numbers, STARTS + window))  # the pack lies at 0
            put(work.sums, place, at(numbers, SUMS + slot + wide_lane(window)))
            if few < LANES:
                put(work.gains, place, at(groups.gains, slot + wide_lane(window)))
            live, place = live & (live - 1), place + 1
    put(work.lengths, stage, place - stage * QUEUE)
    return going


@inline
def _unqueue(groups: Groups, work: Work, geometry: Geometry, stage: int) -> None:
    """Make the list one group: the last windows of a queue, packed."""
    numbers, length = groups.numbers, at(work.lengths, stage)
    count = min(length, LANES)
    place = stage * QUEUE + length - count
    put(work.lengths, stage, length - count)
    starts = select(ramp(np.int32, LANES) < count, load(work.starts, place, LANES), at(work.starts, place))
    store(numbers, STARTS, starts)
    store(numbers, SUMS, swap_quarters(load(work.sums, place, LANES)))
    store(groups.gains, 0, swap_quarters(load(work.gains, place, LANES)))
    numbers[LIVES], numbers[LISTED], numbers[LISTED + 1] = (1 << count) - 1, 0, 0
    pack_windows(work.table, numbers, STARTS, geometry.layout.plane, work.table, 0, geometry.pack_shape)


@inline
def _list_alone(groups: Groups, work: Work, stage: int) -> int:
    """Make each window of a queue a group of its own, where it lies in the table. Gives their number."""
    count = at(work.lengths, stage)
    put(work.lengths, stage, 0)
    for index in range(count):
        slot, place = index * LANES, stage * QUEUE + index
        store(groups.numbers, SUMS + slot, splat(at(work.sums, place), np.int32, LANES))
        store(groups.gains, slot, splat(at(work.gains, place), np.float32, LANES))
        set_lives(groups.numbers, slot, 1)
        put(groups.numbers, LISTED + 2 * index, slot)
        put(groups.numbers, LISTED + 2 * index + 1, at(work.starts, place))
    return count


@routine
def _judge(
    program: Program,
    subsets: Array | None,
    offsets: Array,
    geometry: Geometry,
    work: Work,
    groups: Groups,
    reached: Array | None,
    tile: tuple[int, int, int],
) -> None:
    """Run a tile (rows, groups across, groups listed), and then the full queues. With no rows, run all the queues."""
    stages, (rows, across, count) = program.stages, tile
    last = len(stages)
    stage = packed = 0
    while True:
        while count:
            nodes = range(at(stages, (stage - 1) * STAGE + END) if stage else 0, at(stages, stage * STAGE + END))
            add_nodes(program, subsets, work.table, offsets[packed], groups, reached, nodes, count)
            rejection_threshold = at(stages, stage * STAGE + PASS_MARK)
            if stage == 0 and geometry.skip:
                _skip_windows(groups.numbers, work, rows, across, rejection_threshold)
            stage += 1
            few, restart, keep = LANES, 0, -1
            if stage < last:
                alone = packed and rows == 0 and at(work.lengths, stage) == 0  # there is nobody to join
                few, restart = 0 if alone else at(stages, stage * STAGE + REPACK), at(stages, stage * STAGE + BASE)
                keep = -1 if program.cumulative else 0
            count = _sift(groups, work, stage, count, rejection_threshold, few, restart, keep)
        stage = last - 1  # the latest full queue goes first, so that none can overflow
        while stage > 0 and at(work.lengths, stage) < LANES:
            stage -= 1
        if stage == 0 and rows == 0:
            stage = 1
            while stage < last and at(work.lengths, stage) == 0:
                stage += 1
        if stage == 0 or stage == last:
            return
        if rows == 0 and 2 * at(work.lengths, stage) * at(stages, stage * STAGE + REPACK) < LANES:  # not worth a pack
            packed, count = 0, _list_alone(groups, work, stage)
        else:
            _unqueue(groups, work, geometry, stage)
            packed = count = 1


@inline
def _list_tile(
    program: Program,
    subsets: Array | None,
    offsets: Array,
    geometry: Geometry,
    work: Work,
    groups: Groups,
    corner: int,
    tile: tuple[int, int, int],
) -> tuple[int, int, int]:
    """List the groups of a tile (rows, first window, end window), whose rows start at `corner` in the table."""
    numbers, layout, (rows, first, end) = groups.numbers, geometry.layout, tile
    inner_width, inner_height = program.window[0] - 2, program.window[1] - 2
    slot = count = 0
    for row in range(rows):
        tested = 0
        for x in range(first, end, LANES):
            base = corner + row * layout.step * layout.step * layout.plane * layout.tables + x
            live = (1 << min(end - x, LANES)) - 1
            if subsets is None:
                inside = sum_pieces(work.table, base, offsets, program.rim[0], program.rim[1])
                squares = window_squares(work.running, row * geometry.pitch, x, inner_width, layout.step)
                gains = contrast_gains(inside, swap_quarters(squares), inner_width * inner_height)
                store(groups.gains, slot, gains)
                live &= bits(swap_quarters(gains < program.max_gain))
            store(numbers, SUMS + slot, splat(at(program.stages, BASE), np.int32, LANES))
            set_lives(numbers, slot, live)
            put(numbers, LISTED + 2 * count, slot)
            put(numbers, LISTED + 2 * count + 1, base)
            slot, count, tested = slot + LANES, count + (live != 0), tested | live << x - first
        put(work.tested, row, tested)
    if not count:
        for row in range(rows):
            put(work.carries, row, 0)
    return rows, slot // LANES // rows, count


@kernel
def scan_jobs(
    source: Array,
    jobs: Array,
    first: int,
    bands: Array,
    offsets: Array,
    settings: tuple,
    subsets: Array | None,
    buffers: tuple,
    lists: tuple,
    reached: Array | None,
    resizing: tuple[Array, Array],
) -> tuple[int, int]:
    """Scan jobs from `first` on until one has hits. Gives the job that it stopped at, and the number of its hits.

    A job is its first and end band, its row of `offsets` if that has several, and its `Geometry`.
    One call does a whole thumbnail.
    """
    program, work, groups = Program(*settings), Work(*buffers), Groups(*lists)  # named, they take longer to pass
    for index in range(first, len(jobs)):
        start, end, row, step, plane, tables, pack_rows, pack_plane, pitch, skip = jobs[index]
        geometry = Geometry(Layout(step, plane, tables), (pack_rows, pack_plane), pitch, skip != 0)
        own = bands[start:end]
        count = _scan_bands(
            source, own, program, subsets, offsets[row % len(offsets)], geometry, work, groups, reached, resizing
        )
        if count:
            return index, count
    return len(jobs), 0


@routine
def _scan_bands(
    source: Array,
    bands: Array,
    program: Program,
    subsets: Array | None,
    offsets: Array,
    geometry: Geometry,
    work: Work,
    groups: Groups,
    reached: Array | None,
    resizing: tuple[Array, Array],
) -> int:
    """Scan bands (level width and height, left, top, columns, rows, start in the table, level); count the hits."""
    layout, pixels = geometry.layout, work.pixels
    width, height = program.window
    step, stride, pitch = layout.step, layout.step * layout.plane * layout.tables, geometry.pitch
    grain = squares_grain(width - 2, step)
    for index in range(len(work.lengths)):
        put(work.lengths, index, 0)
    for band in bands:
        columns, rows, start = band[4], band[5], band[6]
        resize_region(source, (band[0], band[1]), (band[2], band[3], columns, rows), pixels, pitch, pitch, resizing)
        if subsets is None:
            for x in range(0, columns, LANES):
                store(pixels, x, splat(0, np.uint8, LANES))
                store(work.squares, x, splat(0, np.int32, LANES))
        windows, ready = (columns - width) // step + 1, 0
        for y in range(1, rows + 1):  # the table's row y ends with pixels' row y, as both start with a spare one
            integrate_row(pixels, y * pitch, columns, work.table, start + y * stride, layout)
            if layout.tables == 2 and y > 1:
                integrate_tilted_row(pixels, y * pitch, pitch, columns, work.table, start + y * stride, layout)
            top = y - height
            if subsets is None and y > 2:
                slide_squares(
                    pixels, (y - 1) * pitch, (top + 1) * pitch if top > 0 else 0, columns, work.squares, grain
                )
            if top < 0 or top & (step - 1):
                continue
            if subsets is None:
                accumulate_squares(work.squares, columns // grain, work.running, ready * pitch)
            put(work.carries, ready, 0)
            ready += 1
            if ready == TILE_ROWS or y + step > rows:
                corner = start + (top - (ready - 1) * step) * stride
                for x in range(0, windows, TILE_GROUPS * LANES):
                    end = min(x + TILE_GROUPS * LANES, windows)
                    tile = _list_tile(program, subsets, offsets, geometry, work, groups, corner, (ready, x, end))
                    _judge(program, subsets, offsets, geometry, work, groups, reached, tile)
                ready = 0
    _judge(program, subsets, offsets, geometry, work, groups, reached, (0, 0, 0))
    return work.lengths[len(program.stages)]


@kernel
def locate_hits(starts: Array, sums: Array, order: Array, bands: Array, step: int, stride: int, found: Array) -> None:
    """Fill the columns level, x, y and sum. `order` lists the hits from the table's top down."""
    band = 0
    for index, place in enumerate(order):
        while band + 1 < len(bands) and starts[place] >= bands[band + 1, 6]:
            band += 1
        y, x = divmod(starts[place] - bands[band, 6], stride)
        found[index, 0], found[index, 3] = bands[band, 7], sums[place]
        found[index, 1], found[index, 2] = bands[band, 2] + x * step, bands[band, 3] + y
