"""The exhaustive search of the coarsest level, with bytes.

Each of 16 directions has a response map: cos⁴ of its angle to the gradient, or 0 beyond 90°, less the mean of that
over all angles, so that clutter sums to nothing. A pose adds up one byte for each point from the map of the point's
direction, and one from the opposite map. The difference of the two sums finds a part in the example's contrast or in
inverted contrast; their total finds one on a background that is lighter here and darker there.
"""

import math
from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    bits,
    convert,
    floor,
    load,
    lowest_bit,
    maximum,
    put,
    ramp,
    select,
    splat,
    square_root,
    store,
)
from handcraft.kernels.threads import parallel_map

SEARCH_POINTS = 64
DIRECTIONS = 16
_FULL = 15  # the response to a perfect edge, before the mean is taken off; eight of them fit a byte
_MEAN = 3 / 16
_COLUMNS, _ROWS = 128, 66  # of a tile, whose outermost positions only serve as neighbours
_STEP = 1.5  # pixels that the farthest point moves from one angle or scale to the next
_LEAST_RADIUS = 10  # pixels: a smaller part still gets angles closer than its directions
_MOST_PEAKS = 4096  # in a tile, at one scale
_EITHER = 24  # in 16ths: brings the total of the two sums to 0.94 of the difference's range
_COSINES = np.cos(np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS).astype(np.float32)


class SearchPlan(NamedTuple):
    """A template at one scale, turned to each angle."""

    scale: float
    angles: Array
    wraps: bool  # the last angle is next to the first
    reach: int  # of the points, in pixels
    offsets: Array  # (angles, points, 2) into a tile's maps: for the point's direction and its opposite


def scale_steps(low: float, high: float, radius: float) -> Array:
    count = max(1, math.ceil(math.log(high / low) * radius / _STEP))
    return np.asarray(low * (high / low) ** ((np.arange(count) + 0.5) / count))


def plan_search(points: Array, scale: float, first: float, span: float, *, wraps: bool) -> SearchPlan:
    """For angles from `first` over `span` radians."""
    points = points[np.arange(min(round_up(len(points), 8), SEARCH_POINTS)) % len(points)]
    radius = float(np.hypot(points[:, 0], points[:, 1]).max()) * scale
    count = max(1, math.ceil(span * max(radius, _LEAST_RADIUS) / _STEP))
    angles = first + span * (np.arange(count) + 0.5) / count
    turns, reach = np.exp(-1j * angles)[:, None], math.ceil(radius)
    places = (points[:, 0] + 1j * points[:, 1]) * scale * turns
    directions = np.rint(np.angle((points[:, 2] + 1j * points[:, 3]) * turns) * DIRECTIONS / (2 * np.pi))
    _, rows, columns = _map_shape(reach)
    within = (np.rint(places.imag) + reach) * columns + np.rint(places.real) + reach
    maps = (directions[..., None] + (0, DIRECTIONS // 2)) % DIRECTIONS
    return SearchPlan(scale, angles, wraps, reach, frozen(maps * rows * columns + within[..., None], np.int32))


def search(image: Array, plan: SearchPlan, faint: float, least: float) -> Array:
    """(n, 6): the pose (see `probe`) and score of each local maximum over place and angle that reaches `least`.

    Gradients count for less as they fall to `faint` grey levels a pixel.
    """
    height, width = image.shape
    full = plan.offsets.shape[1] * _FULL

    def search_tile(corner: tuple[int, int]) -> Array:
        size = min(_COLUMNS, width + 1 - corner[0]), min(_ROWS, height + 1 - corner[1])
        maps = scratch("shape maps", _map_shape(plan.reach), np.int8)
        lines = scratch("shape lines", (3, maps.shape[2] + 32), np.uint8)
        _respond(image, corner[0] - plan.reach, corner[1] - plan.reach, size[1] + 2 * plan.reach, faint, lines, maps)
        planes = scratch("shape planes", (3, _ROWS, _COLUMNS), np.int16)
        peaks, needed = scratch("shape peaks", (_MOST_PEAKS, 5), np.int32), max(1, int(least * full))
        while (count := _scan(maps, plan.offsets, plan.wraps, size, needed, planes, peaks)) > _MOST_PEAKS:
            needed += full // 16  # a texture that matches everywhere: keep its best
        return np.add(peaks[:count], (*corner, 0, 0, 0))

    corners = [(x, y) for y in range(-1, height - 1, _ROWS - 2) for x in range(-1, width - 1, _COLUMNS - 2)]
    found = np.concatenate(parallel_map(search_tile, corners))
    scales = np.full(len(found), plan.scale)
    return np.column_stack([found[:, :2] + 0.5, plan.angles[found[:, 2]], scales, found[:, 3], found[:, 4] / full])


def _map_shape(reach: int) -> tuple[int, int, int]:
    return DIRECTIONS, _ROWS + 2 * reach + 1, round_up(_COLUMNS + 2 * reach, 16)


@inline
def _three(lines: Array, start: int) -> tuple[Lanes, Lanes]:
    """A row's share of Sobel's two sums: its difference, and its smoothed value."""
    left, right = convert(load(lines, start, 16), np.int16), convert(load(lines, start + 2, 16), np.int16)
    return right - left, left + right + convert(load(lines, start + 1, 16), np.int16) * 2


@kernel
def _respond(image: Array, left: int, top: int, rows: int, faint: float, lines: Array, maps: Array) -> None:
    """Fill `rows` of the maps, from the pixel (`left`, `top`) on. They are 0 outside the image, whose edge repeats."""
    height, width = image.shape
    plane, columns, stride = maps.shape[1] * maps.shape[2], maps.shape[2], lines.shape[1]
    for row in range(-2, rows):
        source, line = image[min(max(top + row + 1, 0), height - 1)], lines[(row + 3) % 3]
        first, last = min(max(1 - left, 0), columns + 2), max(min(width + 1 - left, columns + 2), 0)
        line[:first], line[last:] = source[0], source[width - 1]
        for x in range(first, last):
            put(line, x, at(source, left - 1 + x))
        for x in range(0, columns if row >= 0 else 0, 16):
            if not (0 <= top + row < height and -16 < left + x < width):
                for direction in range(DIRECTIONS):
                    store(maps, direction * plane + row * columns + x, splat(0, np.int8, 16))
                continue
            above, upper = _three(lines, (row + 1) % 3 * stride + x)
            middle, _ = _three(lines, (row + 2) % 3 * stride + x)
            below, lower = _three(lines, row % 3 * stride + x)
            gx, gy = convert(above + middle * 2 + below, np.float32), convert(lower - upper, np.float32)
            square, column = gx * gx + gy * gy + 1e-6, ramp(np.int32, 16) + (left + x)
            weight = select((column >= 0) & (column < width), square * _FULL / (square + 64 * faint * faint), 0)
            inverse, base = 1 / square_root(square), 0.5 - weight * _MEAN
            gx, gy, nothing = gx * inverse, gy * inverse, convert(floor(base), np.int8)
            for direction in range(DIRECTIONS // 2):
                cosine = gx * _COSINES[direction] + gy * _COSINES[(direction + 12) % DIRECTIONS]
                response = convert(floor((cosine * cosine) * (cosine * cosine) * weight + base), np.int8)
                place = direction * plane + row * columns + x
                store(maps, place, select(cosine > 0, response, nothing))
                store(maps, place + DIRECTIONS // 2 * plane, select(cosine > 0, nothing, response))


@inline
def _score(same: Lanes, opposite: Lanes) -> Lanes:
    return maximum(absolute(same - opposite), (same + opposite) * _EITHER >> 4)


@routine
def _sum_plane(maps: Array, offsets: Array, size: tuple[int, int], needed: int, plane: Array) -> None:
    """The scores of a tile at one angle. A run of 64 is given up, as 0, when all fall far behind."""
    count = len(offsets)
    for row in range(size[1]):
        for column in range(0, size[0], 64):
            start = row * maps.shape[2] + column
            same = opposite = scores = splat(0, np.int16, 64)
            for first in range(0, count, 8):
                some = others = splat(0, np.int8, 64)
                for point in range(8):
                    some += load(maps, start + at(offsets, 2 * (first + point)), 64)
                    others += load(maps, start + at(offsets, 2 * (first + point) + 1), 64)
                same, opposite = same + convert(some, np.int16), opposite + convert(others, np.int16)
                scores = _score(same, opposite)
                if first and not bits(scores >= needed * first // (count - 8) - _FULL * (first + 8 < count)):
                    scores = splat(0, np.int16, 64)
                    break
            store(plane, row * _COLUMNS + column, scores)


@inline
def _around(plane: Array, place: int) -> Lanes:
    best = splat(0, np.int16, 32)
    for row in range(-1, 2):
        for column in range(-1, 2):
            best = maximum(best, load(plane, place + row * _COLUMNS + column, 32))
    return best


@inline
def _polarity(maps: Array, offsets: Array, start: int, score: int) -> int:
    difference = 0
    for point in range(len(offsets)):
        difference += at(maps, start + offsets[point, 0]) - at(maps, start + offsets[point, 1])
    return 0 if abs(difference) < score else 1 if difference > 0 else -1


@kernel
def _scan(
    maps: Array, offsets: Array, wraps: bool, size: tuple[int, int], needed: int, planes: Array, peaks: Array
) -> int:
    """Write the tile's peaks and count them, or stop at one more than fit."""
    angles, count = len(offsets), 0
    for step in range(-1, angles + 1):
        if 0 <= step < angles or (wraps and angles > 8):
            _sum_plane(maps, offsets[step % angles], size, needed, planes[step % 3])
        else:
            planes[step % 3] = 0
        before, plane, after = planes[(step - 2) % 3], planes[(step - 1) % 3], planes[step % 3]
        for row in range(1, size[1] - 1 if step > 0 else 0):
            for first in range(1, size[0] - 1, 32):
                column = min(first, _COLUMNS - 33)
                place, columns = row * _COLUMNS + column, ramp(np.int16, 32) + column
                scores = load(plane, place, 32)
                chosen = bits((scores >= needed) & (columns >= first) & (columns < size[0] - 1))
                if chosen:
                    chosen &= bits(scores >= maximum(_around(plane, place), _around(after, place)))
                    chosen &= bits(scores >= _around(before, place))
                while chosen:
                    if count == len(peaks):
                        return count + 1
                    x, chosen = column + lowest_bit(chosen), chosen & (chosen - 1)
                    polarity = _polarity(maps, offsets[step - 1], row * maps.shape[2] + x, plane[row, x])
                    peaks[count, 0], peaks[count, 1], peaks[count, 2] = x, row, step - 1
                    peaks[count, 3], peaks[count, 4], count = polarity, plane[row, x], count + 1
    return count
