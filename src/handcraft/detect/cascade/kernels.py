"""The attentional cascade, one lane per window.

Sixteen neighbours go through the stages together. When few of them are left, those wait in their next stage's queue.
A full queue is packed side by side and goes on as a new group, so that lanes stay busy to the last stage.
"""

from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import LAST, LEFT, NAME, NODE, RIGHT, Layout
from handcraft.detect.cascade.program import BASE, END, PASS_MARK, REPACK, STAGE, Program
from handcraft.detect.cascade.tables import (
    accumulate_squares,
    integrate_row,
    integrate_tilted_row,
    pack_windows,
    slide_squares,
    window_squares,
)
from handcraft.detect.cascade.values import (
    LANES,
    View,
    contrast_gains,
    haar_values,
    lbp_fields,
    lbp_in_subset,
    sum_pieces,
)
from handcraft.image.resize import resize_region
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, at, bits, count_ones, load, lowest_bit, put, ramp, select, splat, store

QUEUE = 2 * LANES
_EVEN_BITS = 0x55555


class Work(NamedTuple):
    """One thread's buffers."""

    pixels: Array  # a row of zeros, then one band
    table: Array  # the pack, then all bands' tables
    squares: Array  # each column's sum of squares
    running: Array  # their running total along the row
    lengths: Array  # of the queues. After the last stage's comes the number of hits
    starts: Array  # of each queued window, in the table. First comes the group in hand, and last the hits
    sums: Array
    gains: Array


class Geometry(NamedTuple):
    layout: Layout
    pack_shape: tuple[int, int]
    skip: bool  # OpenCV's habit of passing over the window after one that fails the first stage


@inline
def _goes_left(program: Program, subsets: Array | None, view: View, gains: Lanes, node: int) -> Lanes:
    if subsets is None:
        values = haar_values(view, program.nodes, program.pieces, program.weights, node)
        return values * gains < at(program.thresholds, node)
    else:
        return lbp_in_subset(lbp_fields(view, program.nodes, program.pieces, node), subsets, node)


@inline
def _add_stage(program: Program, subsets: Array | None, view: View, gains: Lanes, stage: int, sums: Lanes) -> Lanes:
    nodes, stages = program.nodes, program.stages
    first, end = at(stages, (stage - 1) * STAGE + END) if stage else 0, at(stages, stage * STAGE + END)
    if not program.trees:
        for node in range(first, end):
            left = splat(at(nodes, node * NODE + LEFT), np.int32, LANES)
            sums += select(_goes_left(program, subsets, view, gains, node), left, 0)
        return sums + at(stages, stage * STAGE + BASE)
    reached = splat(1, np.int32, LANES)
    for node in range(first, end):
        left = splat(at(nodes, node * NODE + LEFT), np.int32, LANES)
        chosen = select(_goes_left(program, subsets, view, gains, node), left, at(nodes, node * NODE + RIGHT))
        name = at(nodes, node * NODE + NAME)
        reached = chosen if name == 1 else select(reached == name, chosen, reached)
        if at(nodes, node * NODE + LAST):
            sums += reached
    return sums


@inline
def _skipped(failed: int, carried: int) -> int:
    """The lanes passed over: in each run of failures, those after the first, third and so on. Bit 16 carries on."""
    failed &= ~carried
    even_runs = ((failed + (failed & ~(failed << 1) & _EVEN_BITS)) ^ failed) & failed
    return ((even_runs & _EVEN_BITS) | (failed & ~even_runs & ~_EVEN_BITS)) << 1 | carried


@inline
def _enqueue(work: Work, stage: int, live: int, starts: Lanes, sums: Lanes, gains: Lanes, is_hit: bool) -> int:
    store(work.starts, 0, starts)
    store(work.sums, 0, sums)
    store(work.gains, 0, gains)
    length = at(work.lengths, stage)
    while live:
        index, place = lowest_bit(live), stage * QUEUE + length
        put(work.starts, place, at(work.starts, index))
        put(work.sums, place, at(work.sums, index))
        if not is_hit:
            put(work.gains, place, at(work.gains, index))
        live &= live - 1
        length += 1
    put(work.lengths, stage, length)
    return length


@routine
def _scan_row(
    program: Program, subsets: Array | None, offsets: Array, geometry: Geometry, work: Work, row: int, windows: int
) -> None:
    """Judge the `windows` windows whose corners start at `table[row]`. With no windows, empty the queues."""
    stages, table = program.stages, work.table
    stage_count = len(stages)
    inner_width, inner_height = program.window[0] - 2, program.window[1] - 2
    x = carried = stage = 0  # a stage above 0 names the queue to take from
    while True:
        if stage:
            length = at(work.lengths, stage)
            count = min(length, LANES)
            place = stage * QUEUE + length - count
            put(work.lengths, stage, length - count)
            starts = select(ramp(np.int32, LANES) < count, load(work.starts, place, LANES), at(work.starts, place))
            store(work.starts, 0, starts)
            pack_windows(table, work.starts, 0, geometry.layout.plane, table, 0, geometry.pack_shape)
            base, shift, live = 0, offsets.shape[1], (1 << count) - 1
            sums, gains = load(work.sums, place, LANES), load(work.gains, place, LANES)
        elif x < windows:
            base, shift, live = row + x, 0, (1 << min(windows - x, LANES)) - 1
            starts, sums, gains = ramp(np.int32, LANES) + base, splat(0, np.int32, LANES), splat(0, np.float32, LANES)
            if subsets is None:
                inside = sum_pieces((table, base, offsets, shift), program.rim[0], program.rim[1])
                step = geometry.layout.step
                squares = window_squares(work.running, x * step, inner_width, step)
                gains = contrast_gains(inside, squares, inner_width * inner_height)
                live &= bits(gains < program.max_gain)
            x += LANES
            if not live:
                carried = 0
        elif windows:
            return
        else:
            stage = 1
            while stage < stage_count and at(work.lengths, stage) == 0:
                stage += 1
            if stage == stage_count:
                return
            continue

        full = 0
        while live:
            if not program.cumulative:
                sums = splat(0, np.int32, LANES)
            sums = _add_stage(program, subsets, (table, base, offsets, shift), gains, stage, sums)
            passed = bits(sums >= at(stages, stage * STAGE + PASS_MARK))
            if stage == 0 and geometry.skip:
                skipped = _skipped(live & ~passed, carried)
                passed, carried = passed & ~skipped, skipped >> LANES
            live &= passed
            stage += 1
            is_hit = stage == stage_count
            if live and (is_hit or count_ones(live) <= at(stages, stage * STAGE + REPACK)):
                if not windows and not is_hit and at(work.lengths, stage) == 0:
                    continue  # there is nobody to join
                length = _enqueue(work, stage, live, starts, sums, gains, is_hit)
                full = stage if length >= LANES and not is_hit else 0
                break
        stage = full


@kernel
def scan_bands(
    source: Array,
    bands: Array,
    program: Program,
    subsets: Array | None,
    offsets: Array,
    geometry: Geometry,
    work: Work,
    resizing: tuple[Array, Array],
) -> int:
    """Scan bands (level width, level height, left, top, columns, rows, start in the table), and count the hits."""
    layout, pixels = geometry.layout, work.pixels
    width, height = program.window
    stride, pitch = layout.step * layout.plane * layout.tables, pixels.shape[1]
    for index in range(len(work.lengths)):
        work.lengths[index] = 0
    for band in bands:
        columns, rows, start = band[4], band[5], band[6]
        resize_region(source, (band[0], band[1]), (band[2], band[3], columns, rows), pixels, pitch, pitch, resizing)
        if subsets is None:
            for x in range(0, columns, LANES):
                store(pixels, x, splat(0, np.uint8, LANES))
                store(work.squares, x, splat(0, np.int32, LANES))
        for y in range(1, rows + 1):  # the table's row y ends with pixels' row y, as both start with a spare one
            integrate_row(pixels, y * pitch, columns, work.table, start + y * stride, layout)
            if layout.tables == 2 and y > 1:
                integrate_tilted_row(pixels, y * pitch, pitch, columns, work.table, start + y * stride, layout)
            top = y - height
            if subsets is None and y > 2:
                slide_squares(pixels, (y - 1) * pitch, (top + 1) * pitch if top > 0 else 0, columns, work.squares)
            if top >= 0 and top & (layout.step - 1) == 0:
                if subsets is None:
                    accumulate_squares(work.squares, columns, work.running)
                windows = (columns - width) // layout.step + 1
                _scan_row(program, subsets, offsets, geometry, work, start + top * stride, windows)
    _scan_row(program, subsets, offsets, geometry, work, np.int64(0), np.int64(0))  # type: ignore[arg-type]
    return work.lengths[len(program.stages)]
