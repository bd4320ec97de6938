"""Describing an image by patches of bytes, on several octaves.

A cell sits on every fourth pixel corner, the image's edges included, and pools 8×8 pixels with tent weights. Its bytes:

| Channels | What |
| --- | --- |
| 0-15 | For each of four directions: the rising and falling gradient, and the dark and the bright line |
| 16-23 | For each direction: the strongest long dark and bright ridge (see `ridges`) |
| 24, 25 | How far its darkest and its brightest pixel lie from its mean |
| 26-28 | Its mean brightness, red against green, and yellow against blue |

Contrasts are divided by the brightness around them, so that light cancels, and square-rooted, so that faint and strong
ones vary alike. A patch belongs to a square of 4×4 pixels. It lists the square's four corner cells, the mean of the
finer octave's cells around it, and the coarser octave's cell above it.
"""

import numpy as np

from handcraft.anomaly.ridges import REACH, cell_ridges
from handcraft.image.planes import NEUTRAL
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    load,
    maximum,
    minimum,
    part,
    put,
    splat,
    square_root,
    store,
)

STEP = 4  # pixels between cells
CHANNELS = 32  # the last three are zero
PATCH = 6 * CHANNELS
BRIGHTNESS = 26  # the channel
USED = 29
RIDGES, _DARKEST, _BRIGHTEST = 16, 24, 25
_TWO_CELLS = 2 * CHANNELS
_MARGIN = REACH + STEP
_TENT = 400  # the sum of a cell's weights


def octave_cells(planes: Array, octaves: int, light: int) -> list[Array]:
    """The (rows + 1, columns + 1, CHANNELS) cells of each octave. `light` is the grey level that counts as ordinary."""
    cells = []
    for octave in range(octaves):
        if octave:
            size = max(planes.shape[2] // 2, 1), max(planes.shape[1] // 2, 1)
            planes = np.stack([smooth_resize(plane, size) for plane in planes])
        cells.append(plane_cells(planes, light))
    return cells


def plane_cells(planes: Array, light: int) -> Array:
    """The cells of (1 or 3, height, width) planes."""
    rows, columns = (-(-side // STEP) + 1 for side in planes.shape[1:])
    width = round_up(columns * STEP + STEP, 32)
    padded = scratch("padded planes", (len(planes), rows * STEP + 2 * _MARGIN, width + 2 * _MARGIN), np.uint8)
    cells = np.zeros((rows, columns, CHANNELS), np.uint8)
    _mirror(frozen(planes), padded)
    _cells(
        padded,
        cell_ridges(padded[0], _MARGIN, (rows, round_up(columns, 8))),
        light,
        scratch("cell lines", (USED, width + 32), np.int16),
        cells,
    )
    return frozen(cells)


def patches(cells: list[Array], octave: int) -> Array:
    """The (rows, columns, PATCH) bytes of an octave, which must have a coarser one."""
    own = cells[octave]
    result = np.empty((own.shape[0] - 1, own.shape[1] - 1, PATCH), np.uint8)
    _patches(cells[max(octave - 1, 0)], 2 if octave else 1, own, cells[octave + 1], result)
    return result


@inline
def _mirrored(index: int, size: int) -> int:
    return min(max(-1 - index if index < 0 else min(index, 2 * size - 1 - index), 0), size - 1)


@kernel
def _mirror(planes: Array, padded: Array) -> None:
    count, height, width = planes.shape
    rows, columns = padded.shape[1:]
    for row in range(count * rows):
        source = (row // rows * height + _mirrored(row % rows - _MARGIN, height)) * width
        for x in range(0, width - 15, 16):
            store(padded, row * columns + _MARGIN + x, load(planes, source + x, 16))
        for x in range(-_MARGIN, 0):
            put(padded, row * columns + _MARGIN + x, at(planes, source + _mirrored(x, width)))
        for x in range(width & -16, columns - _MARGIN):
            put(padded, row * columns + _MARGIN + x, at(planes, source + _mirrored(x, width)))


@inline
def _pixels(padded: Array, index: int) -> Lanes:
    return convert(load(padded, index, 32), np.int16)


@inline
def _stroke(padded: Array, index: int, along: int) -> Lanes:
    return _pixels(padded, index - along) + _pixels(padded, index) + _pixels(padded, index + along)


@inline
def _filter_down(padded: Array, start: int, along: int, across: int, lines: Array, target: int) -> None:
    """One direction's four responses, pooled down a cell's eight rows."""
    rising = falling = dark = bright = splat(0, np.int16, 32)
    for row in range(8):
        index, weight = start + row * padded.shape[2], min(row + 1, 8 - row)
        before, after = _stroke(padded, index - across, along), _stroke(padded, index + across, along)
        middle = _stroke(padded, index, along)
        slope, bend = after - before, before + after - middle - middle
        rising, falling = rising + maximum(slope, 0) * weight, falling + maximum(-slope, 0) * weight
        dark, bright = dark + maximum(bend, 0) * weight, bright + maximum(-bend, 0) * weight
    store(lines, target, rising)
    store(lines, target + lines.shape[1], falling)
    store(lines, target + 2 * lines.shape[1], dark)
    store(lines, target + 3 * lines.shape[1], bright)


@inline
def _levels_down(padded: Array, start: int, lines: Array, x: int) -> None:
    """Each plane pooled down a cell's eight rows, and the extremes of the middle six."""
    count, height, stride = padded.shape
    for plane in range(count):
        total = splat(0, np.int16, 32)
        for row in range(8):
            total += _pixels(padded, start + (plane * height + row) * stride) * min(row + 1, 8 - row)
        store(lines, (BRIGHTNESS + plane) * lines.shape[1] + x, total)
    least = most = _pixels(padded, start + stride)
    for row in range(2, 7):
        pixels = _pixels(padded, start + row * stride)
        least, most = minimum(least, pixels), maximum(most, pixels)
    store(lines, _DARKEST * lines.shape[1] + x, -least)
    store(lines, _BRIGHTEST * lines.shape[1] + x, most)


@inline
def _pool_across(lines: Array, index: int) -> Lanes:
    first = convert(load(lines, index, 32), np.int32)
    second = convert(load(lines, index + STEP, 32), np.int32)
    outer, next_in = part(first, 0, 8, 4) + part(second, 3, 8, 4), part(first, 1, 8, 4) + part(second, 2, 8, 4)
    next_out, inner = part(first, 2, 8, 4) + part(second, 1, 8, 4), part(first, 3, 8, 4) + part(second, 0, 8, 4)
    return outer + next_in * 2 + next_out * 3 + inner * 4


@inline
def _most_across(lines: Array, index: int) -> Lanes:
    most = load(lines, index + 1, 32)
    for x in range(2, 7):
        most = maximum(most, load(lines, index + x, 32))
    return convert(part(most, 0, 8, STEP), np.int32)


@inline
def _root(sums: Lanes, factor: Lanes) -> Lanes:
    """Only correctly rounded steps, so that every machine gets the same bytes."""
    return convert(square_root(convert(sums, np.float32) * factor), np.int32)


@inline
def _scatter(values: Lanes, lines: Array, index: int) -> None:
    store(lines, index, convert(minimum(maximum(values, 0), 255), np.int16))


@kernel
def _cells(padded: Array, ridges: Array, light: int, lines: Array, cells: Array) -> None:
    rows, columns = cells.shape[:2]
    stride, width, used = padded.shape[2], lines.shape[1], BRIGHTNESS + len(padded)
    for row in range(rows):
        for x in range(0, width - 32, 32):
            start = (row * STEP + _MARGIN - 4) * stride + x + _MARGIN - 4
            for direction in range(4):
                along = (stride, 1, stride - 1, stride + 1)[direction]
                across = (1, stride, stride + 1, stride - 1)[direction]
                _filter_down(padded, start, along, across, lines, 4 * direction * width + x)
            _levels_down(padded, start, lines, x)
        for column in range(0, columns, 8):  # results overwrite the start of each line, which is already read
            x = column * STEP
            level = _pool_across(lines, BRIGHTNESS * width + x)
            factor = np.float32(1) / convert(level + light * (_TENT // 2), np.float32)
            for channel in range(16):
                sums = _pool_across(lines, channel * width + x)
                _scatter(_root(sums, factor * 16384), lines, channel * width + column)
            for channel in range(len(ridges)):
                peaks = load(ridges, (channel * rows + row) * ridges.shape[2] + column, 8)
                _scatter(_root(peaks, factor * (4096 * _TENT)), lines, (RIDGES + channel) * width + column)
            darkest = maximum(level + _most_across(lines, _DARKEST * width + x) * _TENT, 0)
            brightest = maximum(_most_across(lines, _BRIGHTEST * width + x) * _TENT - level, 0)
            _scatter(_root(darkest, factor * 32768), lines, _DARKEST * width + column)
            _scatter(_root(brightest, factor * 32768), lines, _BRIGHTEST * width + column)
            _scatter(convert(convert(level, np.float32) * factor * 255, np.int32), lines, BRIGHTNESS * width + column)
            for channel in range(BRIGHTNESS + 1, used):
                tint = convert(_pool_across(lines, channel * width + x) - NEUTRAL * _TENT, np.float32)
                _scatter(convert(tint * factor * 512, np.int32) + NEUTRAL, lines, channel * width + column)
        for column in range(columns):
            for channel in range(used):
                put(cells, (row * columns + column) * CHANNELS + channel, at(lines, channel * width + column))


@inline
def _cell(cells: Array, row: int, column: int) -> Lanes:
    row, column = min(max(row, 0), cells.shape[0] - 1), min(max(column, 0), cells.shape[1] - 1)
    return convert(load(cells, (row * cells.shape[1] + column) * CHANNELS, CHANNELS), np.uint16)


@kernel
def _patches(finer: Array, ratio: int, own: Array, coarser: Array, result: Array) -> None:
    rows, columns = result.shape[:2]
    for row in range(rows):
        for column in range(columns):
            target = (row * columns + column) * PATCH
            for below in range(2):
                corners = load(own, ((row + below) * (columns + 1) + column) * CHANNELS, _TWO_CELLS)
                store(result, target + below * 2 * CHANNELS, corners)
            around = splat(0, np.uint16, CHANNELS)
            for y in range(row * ratio - 1, (row + 1) * ratio + 2):
                for x in range(column * ratio - 1, (column + 1) * ratio + 2):
                    around += _cell(finer, y, x)
            mean = (around + 8) >> 4 if ratio == 1 else (around * 10 + 128) >> 8
            store(result, target + 4 * CHANNELS, convert(mean, np.uint8))
            y, x, far_y, far_x = (row + 1) // 2, (column + 1) // 2, row // 2 + 1 - row % 2, column // 2 + 1 - column % 2
            above = _cell(coarser, y, x) * 9 + (_cell(coarser, y, far_x) + _cell(coarser, far_y, x)) * 3
            store(result, target + 5 * CHANNELS, convert((above + _cell(coarser, far_y, far_x) + 8) >> 4, np.uint8))
