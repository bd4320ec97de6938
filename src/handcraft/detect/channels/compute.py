"""Aggregated channels: for each cell of 2×2 pixels, a few values from 0 to 127.

    0        brightness
    1        contrast: the mean gradient of the 5×5 cells around
    2        brightness less that of those cells, over the contrast
    3        gradient magnitude over the contrast
    4 to 9   the same for six orientations, each smoothed over 3×3 cells
    10, 11   red against green, and yellow against blue (colour only)

A gradient's share in an orientation is its projection on it, less 7/8 of its largest projection: close to linear
interpolation between bins, with no angle and no square root. All is in integers, so every machine gets the same bytes.
"""

import numpy as np

from handcraft.image.planes import NEUTRAL
from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    convert,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    subtract_saturated,
)
from handcraft.kernels.threads import chunks, parallel_map

CELL = 2
MARGIN = 5  # the pixels that a cell looks beyond itself: two cells, and one pixel for their gradients
GREY_CHANNELS, COLOUR_CHANNELS = 10, 12
_BRIGHTNESS, _MAGNITUDE, _ORIENTATIONS, _SUMS = 0, 1, 2, 8  # the planes of a row of cell sums
_RING = 8  # rows of sums kept
_CONTRAST_FLOOR = 150  # added to the contrast, so that noise in flat areas stays small: 3 grey levels in 2 pixels


def channel_count(colour: bool) -> int:
    return COLOUR_CHANNELS if colour else GREY_CHANNELS


def sums_buffer(columns: int) -> Array:
    """What `fill_channels` works in, for rows of `columns` cells."""
    return scratch("cell sums", (_RING + 1, _SUMS, round_up(columns + 4, 32) + 16), np.uint16)


def patch_channels(patches: Array) -> Array:
    """Patches (n, planes, rows, columns) that include the margin, as (n, channels, cell rows, cell columns)."""
    count, planes, height, width = patches.shape
    rows, columns = (height - 2 * MARGIN) // CELL, (width - 2 * MARGIN) // CELL
    channels = np.empty((count, channel_count(planes == 3), rows, columns), np.int8)

    def fill(part: slice) -> None:
        pixels = scratch("patch pixels", (planes, height, round_up(width, 32) + 64), np.uint8)
        cells = scratch("patch cells", (rows, channels.shape[1], round_up(columns, 16)), np.int8)
        _patch_channels(frozen(patches[part]), pixels, sums_buffer(columns), cells, channels[part])

    parallel_map(fill, chunks(count, 1024))
    return channels


@kernel
def _patch_channels(patches: Array, pixels: Array, sums: Array, cells: Array, channels: Array) -> None:
    planes, height, width = patches.shape[1:]
    count, rows, columns = channels.shape[1:]
    for index in range(len(patches)):
        for plane in range(planes):
            for y in range(height):
                source, target = patches[index, plane, y], pixels[plane, y]
                for x in range(width):
                    target[x] = source[x]
        fill_channels(pixels, columns, rows, sums, cells)
        for channel in range(count):
            for y in range(rows):
                source, target = cells[y, channel], channels[index, channel, y]
                for x in range(columns):
                    target[x] = source[x]


@routine
def fill_channels(pixels: Array, columns: int, rows: int, sums: Array, cells: Array) -> None:
    """Fill `cells` [row][channel][column] from `pixels` [plane][row][column], which include the margin."""
    for row in range(rows + 4):
        _sum_cells(pixels, row, columns + 4, sums)
        if row >= 4:
            _sum_down(sums, row - 2, columns + 4)
            _normalise(sums, row - 2, columns, cells, (row - 4) * cells.shape[1] * cells.shape[2])
            for plane in range(1, len(pixels)):
                _fill_colour(pixels, plane, row - 4, columns, cells)


@inline
def _pairs(pixels: Array, index: int) -> tuple[Lanes, Lanes]:
    """Sixteen pixels from `index` on, two apart, and those to their right."""
    both = reinterpret(load(pixels, index, 32), np.uint16)
    return reinterpret(both & 255, np.int16), reinterpret(both >> 8, np.int16)


@inline
def _size(projection: Lanes) -> Lanes:
    return reinterpret(absolute(projection), np.uint16)


@inline
def _add_votes(votes: tuple[Lanes, ...], across: Lanes, down: Lanes) -> tuple[Lanes, ...]:
    a, b, c, d = across * 7, down << 2, across << 2, down * 7
    p0, p1, p2, p3, p4, p5 = (
        _size(across << 3),
        _size(a + b),
        _size(c + d),
        _size(down << 3),
        _size(d - c),
        _size(b - a),
    )
    largest = maximum(maximum(maximum(p0, p1), maximum(p2, p3)), maximum(p4, p5))
    cut = largest - (largest >> 3)
    return (
        votes[0] + largest,
        votes[1] + subtract_saturated(p0, cut),
        votes[2] + subtract_saturated(p1, cut),
        votes[3] + subtract_saturated(p2, cut),
        votes[4] + subtract_saturated(p3, cut),
        votes[5] + subtract_saturated(p4, cut),
        votes[6] + subtract_saturated(p5, cut),
    )


@inline
def _sum_cells(pixels: Array, row: int, columns: int, sums: Array) -> None:
    pitch, plane = pixels.shape[2], sums.shape[2]
    for x in range(0, columns, 16):
        brightness = splat(0, np.int16, 16)
        zero = splat(0, np.uint16, 16)
        votes = (zero, zero, zero, zero, zero, zero, zero)
        for y in range(CELL):
            corner = (CELL * row + 1 + y) * pitch + CELL * x
            (before, first), (second, after) = _pairs(pixels, corner), _pairs(pixels, corner + 2)
            above, below = _pairs(pixels, corner - pitch + 1), _pairs(pixels, corner + pitch + 1)
            votes = _add_votes(votes, second - before, below[0] - above[0])
            votes = _add_votes(votes, after - first, below[1] - above[1])
            brightness += first + second
        place = (row & _RING - 1) * _SUMS * plane + x
        store(sums, place, reinterpret(brightness, np.uint16))
        store(sums, place + _MAGNITUDE * plane, votes[0] >> 4)
        for orientation in range(6):
            store(sums, place + (_ORIENTATIONS + orientation) * plane, votes[1 + orientation])


@inline
def _sum_down(sums: Array, row: int, columns: int) -> None:
    """Into the spare row: five rows of brightness and magnitude, and three of the orientations, weighed 1 2 1."""
    plane = sums.shape[2]
    size = _SUMS * plane
    here, above, below = (row & _RING - 1) * size, (row - 1 & _RING - 1) * size, (row + 1 & _RING - 1) * size
    top, bottom = (row - 2 & _RING - 1) * size, (row + 2 & _RING - 1) * size
    for index in range(_SUMS):
        for x in range(index * plane, index * plane + columns, 16):
            middle = load(sums, here + x, 16)
            three = load(sums, above + x, 16) + middle + load(sums, below + x, 16)
            more = load(sums, top + x, 16) + load(sums, bottom + x, 16) if index < _ORIENTATIONS else middle
            store(sums, _RING * size + x, three + more)


@inline
def _five(sums: Array, index: int) -> Lanes:
    left = load(sums, index, 16) + load(sums, index + 1, 16)
    return left + load(sums, index + 2, 16) + load(sums, index + 3, 16) + load(sums, index + 4, 16)


@inline
def _scaled(values: Lanes, gain: Lanes) -> Lanes:
    return convert((convert(values, np.uint32) * convert(gain, np.uint32)) >> 16, np.uint16)


@inline
def _store_cells(cells: Array, index: int, values: Lanes) -> None:
    store(cells, index, convert(maximum(minimum(reinterpret(values, np.int16), 127), 0), np.int8))


@inline
def _normalise(sums: Array, row: int, columns: int, cells: Array, start: int) -> None:
    plane, out = sums.shape[2], cells.shape[2]
    here, spare = (row & _RING - 1) * _SUMS * plane + 2, _RING * _SUMS * plane
    for x in range(0, columns, 16):
        contrast = _five(sums, spare + _MAGNITUDE * plane + x)
        quotient = (65535.0 * _CONTRAST_FLOOR) / (convert(contrast, np.float32) + _CONTRAST_FLOOR)
        gain = convert(convert(quotient, np.int32), np.uint16)
        brightness = load(sums, here + x, 16)
        detail = convert(reinterpret(brightness * 25 - _five(sums, spare + x), np.int16), np.int32)
        _store_cells(cells, start + x, brightness >> 3)
        _store_cells(cells, start + out + x, 127 - minimum(gain >> 8, 127))
        _store_cells(cells, start + 2 * out + x, convert((detail * convert(gain >> 3, np.int32)) >> 16, np.int16) + 64)
        _store_cells(cells, start + 3 * out + x, _scaled(load(sums, here + _MAGNITUDE * plane + x, 16) * 6, gain))
        for orientation in range(6):
            index = spare + (_ORIENTATIONS + orientation) * plane + x + 1
            middle = load(sums, index + 1, 16)
            smooth = load(sums, index, 16) + middle + middle + load(sums, index + 2, 16)
            _store_cells(cells, start + (4 + orientation) * out + x, _scaled(smooth, gain >> 2))


@inline
def _fill_colour(pixels: Array, plane: int, row: int, columns: int, cells: Array) -> None:
    height, pitch = pixels.shape[1:]
    corner = (plane * height + CELL * row + MARGIN) * pitch + MARGIN
    start = (row * cells.shape[1] + GREY_CHANNELS + plane - 1) * cells.shape[2]
    for x in range(0, columns, 16):
        upper, lower = _pairs(pixels, corner + CELL * x), _pairs(pixels, corner + pitch + CELL * x)
        _store_cells(cells, start + x, ((upper[0] + upper[1] + lower[0] + lower[1]) >> 2) + (64 - NEUTRAL))
