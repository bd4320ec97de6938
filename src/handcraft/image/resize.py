"""Resizing bytes: bilinear, equal to OpenCV's INTER_LINEAR_EXACT, and halving by 2×2 means.

Weights are in 256ths and nothing is rounded between the axes, so rows can be blended first, in contiguous lanes.
"""

import math

import numpy as np

from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    floor,
    join,
    load,
    look_up,
    maximum,
    minimum,
    multiply_pairs,
    put,
    ramp,
    reinterpret,
    select,
    shuffler,
    store,
)

Region = tuple[int, int, int, int]  # left, top, columns, rows
_ROUNDER = 1.5 * 2.0**52  # adding and subtracting it rounds a double to the nearest even integer
_first_of_four = shuffler(lambda count: [index & -4 for index in range(count)])
_first_of_two = shuffler(lambda count: [index & -2 for index in range(count)])


def resize(pixels: Array, width: int, height: int) -> Array:
    """Bilinear resize of grey or colour bytes, without smoothing."""
    planes = pixels[None] if pixels.ndim == 2 else np.moveaxis(pixels, 2, 0)
    resized = resize_parts(planes, np.array([[width, height, 0, 0]]), (width, height))[0]
    return resized[0] if pixels.ndim == 2 else np.dstack(list(resized))


def resize_parts(planes: Array, parts: Array, size: tuple[int, int]) -> Array:
    """(n, planes, rows, columns): for each row (width, height, left, top), that part of that resize. Edges repeat."""
    shape = len(parts), len(planes), size[1], size[0]
    resized = np.empty(math.prod(shape) + 16, np.uint8)
    _resize_parts(frozen(planes), frozen(parts, np.int64), size, resized, resize_buffers(planes.shape[2], size[0]))
    return resized[:-16].reshape(shape)


def halve(pixels: Array) -> Array:
    """The rounded means of 2×2 pixels, over the last two axes. An odd last row or column is dropped."""
    *planes, height, width = pixels.shape
    halved = np.empty((*planes, height // 2, width // 2), np.uint8)
    if halved.size:
        _halve(frozen(pixels).reshape(-1, height, width), halved.reshape(-1, height // 2, width // 2))
    return halved


def resize_buffers(source_width: int, columns: int) -> tuple[Array, Array]:
    """What `resize_region` works in."""
    return scratch("line", source_width + 32, np.int16), scratch("taps", 3 * round_up(columns, 16), np.int32)


@kernel
def _resize_parts(planes: Array, parts: Array, size: tuple[int, int], out: Array, work: tuple[Array, Array]) -> None:
    for index in range(len(parts) * len(planes)):
        width, height, left, top = parts[index // len(planes)]
        start = index * size[0] * size[1]
        resize_region(planes[index % len(planes)], (width, height), (left, top, *size), out, start, size[0], work)


@inline
def _taps(first: int, source_size: int, size: int) -> tuple[Lanes, Lanes]:
    """For eight output positions: the source pixel at or before each, and the weight of the one after."""
    position = (ramp(np.float64, 8) + (first + 0.5)) * (1.0 / (size / source_size)) - 0.5
    position = minimum(maximum(position, 0.0), source_size - 1.0)
    before = floor(position)
    return convert(before, np.int32), convert(((position - before) * 256.0 + _ROUNDER) - _ROUNDER, np.int32)


@routine
def resize_region(
    source: Array, size: tuple[int, int], region: Region, out: Array, start: int, stride: int, work: tuple[Array, Array]
) -> None:
    """Write `region` of the grey `source`, resized to `size`, at `out[start]`. Rows are written 16 bytes at a time."""
    line, taps = work
    height, width = source.shape
    left, top, columns, rows = region
    padded = (columns + 15) & -16
    weights, shuffles = padded, 2 * padded
    # Then four outputs, or two, draw on at most eight neighbours, which one shuffle sorts.
    near, midway = width <= 2 * size[0], width <= 5 * size[0]
    for x in range(0, padded, 8):
        before, weight = _taps(left + x, width, size[0])
        store(taps, x, before)
        store(taps, weights + x, (weight << 16) | (256 - weight))
        anchors = _first_of_four(before, before) if near else _first_of_two(before, before)
        store(taps, shuffles + x, (before - anchors) * 0x02020202 + 0x03020100)
    low, high = at(taps, 0), min(at(taps, padded - 1) + 2, width)
    ratio = 1.0 / (size[1] / height)
    for y in range(rows):
        position = min(max(ratio * (top + y + 0.5) - 0.5, 0.0), height - 1.0)
        above = int(position)
        share = int(np.rint((position - above) * 256.0))
        _blend_rows(source, above * width, min(above + 1, height - 1) * width, share, low, high, line)
        for x in range(0, padded, 16):
            if near:
                first, second = _shuffled(line, taps, x, 0, shuffles), _shuffled(line, taps, x + 8, 0, shuffles)
            elif midway:
                first, second = _shuffled_twice(line, taps, x, shuffles), _shuffled_twice(line, taps, x + 8, shuffles)
            else:
                first, second = _gathered(line, taps, x), _gathered(line, taps, x + 8)
            sums = join(_weighted(first, taps, weights + x), _weighted(second, taps, weights + x + 8))
            store(out, start + y * stride + x, convert(maximum(minimum(sums >> 16, 255), 0), np.uint8))


@inline
def _blend_rows(source: Array, above: int, below: int, share: int, low: int, high: int, line: Array) -> None:
    """Blend two rows into `line`, less 32,768 so that signed multiplication can take it from there."""
    if high < 32:
        for x in range(high):
            put(line, x, at(source, above + x) * (256 - share) + at(source, below + x) * share - 32768)
        return
    for start in range(low, high, 32):
        x = min(start, high - 32)
        upper, lower = convert(load(source, above + x, 32), np.int16), convert(load(source, below + x, 32), np.int16)
        store(line, x, (upper * (256 - share) + lower * share) ^ -32768)


@inline
def _shuffled(line: Array, taps: Array, x: int, anchor: int, shuffles: int) -> Lanes:
    both = reinterpret(join(load(line, at(taps, x + anchor), 8), load(line, at(taps, x + anchor + 4), 8)), np.uint8)
    return reinterpret(look_up(both, reinterpret(load(taps, shuffles + x, 8), np.uint8)), np.int16)


@inline
def _shuffled_twice(line: Array, taps: Array, x: int, shuffles: int) -> Lanes:
    first, second = _shuffled(line, taps, x, 0, shuffles), _shuffled(line, taps, x, 2, shuffles)
    return select(ramp(np.int16, 16) & 4 == 0, first, second)


@inline
def _two_pairs(line: Array, taps: Array, x: int) -> Lanes:
    first, second = load(line, at(taps, x), 2), load(line, at(taps, x + 1), 2)
    return join(reinterpret(first, np.int32), reinterpret(second, np.int32))


@inline
def _gathered(line: Array, taps: Array, x: int) -> Lanes:
    first = join(_two_pairs(line, taps, x), _two_pairs(line, taps, x + 2))
    second = join(_two_pairs(line, taps, x + 4), _two_pairs(line, taps, x + 6))
    return reinterpret(join(first, second), np.int16)


@inline
def _weighted(pairs: Lanes, taps: Array, weights: int) -> Lanes:
    return multiply_pairs(pairs, reinterpret(load(taps, weights, 8), np.int16)) + (32768 * 256 + 32768)


@kernel
def _halve(source: Array, halved: Array) -> None:
    planes, rows, columns = halved.shape
    height, width = source.shape[1:]
    for row in range(planes * rows):
        above = (row // rows * height + row % rows * 2) * width
        if columns < 16:
            for x in range(columns):
                corner = above + 2 * x
                square = at(source, corner) + at(source, corner + 1) + at(source, corner + width)
                put(halved, row * columns + x, (square + at(source, corner + width + 1) + 2) >> 2)
            continue
        for start in range(0, columns, 16):
            x = min(start, columns - 16)
            upper = reinterpret(load(source, above + 2 * x, 32), np.uint16)
            lower = reinterpret(load(source, above + width + 2 * x, 32), np.uint16)
            squares = (upper & 255) + (upper >> 8) + (lower & 255) + (lower >> 8)
            store(halved, row * columns + x, convert((squares + 2) >> 2, np.uint8))
