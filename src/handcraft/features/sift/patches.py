"""The orientations and descriptors of keypoints.

A keypoint's level is blurred by at least 1.8 pixels, so every other pixel says all there is to say. Samples are first
prepared in vectors, and then added to a histogram one by one.
"""

import math

import numpy as np

from handcraft.features.sift.histograms import LENGTH, normalise, polar, shares
from handcraft.features.sift.scale_space import FIRST_BLUR, STEPS
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    bits,
    convert,
    floor,
    load,
    maximum,
    multiply_add,
    part,
    put,
    ramp,
    select,
    splat,
    store,
)

BIN_BLURS = 3  # a descriptor's bin, in units of the keypoint's blur
MOST_ANGLES = 4
SAMPLES = 41 * 6 * 48  # the largest patch has under 41 rows of 6 vectors, each of which writes 48 numbers
HISTOGRAM = 6 * 6 * 8  # the cells, and a rim that spares tests
_ANGLE_BINS = 36


@inline
def _alternate(levels: Array, index: int) -> Lanes:
    return convert(part(load(levels, index, 16), 0, 8, 2), np.int32)


@inline
def _gradients(levels: Array, index: int) -> tuple[Lanes, Lanes]:
    """Lengths and directions at eight pixels, two apart."""
    across = _alternate(levels, index + 1) - _alternate(levels, index - 1)
    down = _alternate(levels, index + levels.shape[2]) - _alternate(levels, index - levels.shape[2])
    return polar(convert(across, np.float32), convert(down, np.float32))


@inline
def _decay(exponent: Lanes) -> Lanes:
    """Close to exp(-exponent), as (1 - exponent / 16) ** 16."""
    value = maximum(multiply_add(exponent, -1 / 16, 1), 0.1)  # the floor keeps clear of denormal numbers
    for _ in range(4):
        value *= value
    return value


@inline
def _locate(point: Array) -> tuple[float, float, int, float]:
    """The x, y, nearest level and blur of a keypoint."""
    level = at(point, 2)
    return at(point, 0), at(point, 1), min(max(int(level + 0.5), 1), STEPS), FIRST_BLUR * 2 ** (level / STEPS)


@routine
def _count_angles(levels: Array, width: int, point: Array, samples: Array, histogram: Array) -> None:
    """Leave a smoothed histogram of directions in entries 1 to 36, with its ends repeated around them."""
    _, height, stride = levels.shape
    x, y, level, sigma = _locate(point)
    radius, count, falloff = int(4 * sigma + 0.5), 0, 0.5 / (1.5 * sigma) ** 2
    column, row = int(x + 0.5), int(y + 0.5)
    right = min(column + radius, width - 2)
    for v in range(max(row - radius, 1), min(row + radius, height - 2) + 1):
        left = max(column - radius, 1)
        for u in range(left + ((left - column + v - row) & 1), right + 1, 16):  # a chequerboard
            length, direction = _gradients(levels, (level * height + v) * stride + u)
            offsets = ramp(np.float32, 8) * 2
            across = offsets + (u - x)
            weight = length * _decay(multiply_add(across, across, (v - y) ** 2) * falloff)
            weight, place = select(offsets <= right - u, weight, 0), direction * (_ANGLE_BINS / 8)
            upper = weight * (place - floor(place))
            store(samples, count, place)
            store(samples, count + 8, weight - upper)
            store(samples, count + 16, upper)
            count += 24
    raw = 64
    store(histogram, raw - 8, splat(0, np.float32, 64))
    for offset in range(8):  # samples that are far apart seldom wait for the same bin
        for sample in range(offset, count, 24):
            slot = raw + int(at(samples, sample))
            put(histogram, slot, at(histogram, slot) + at(samples, sample + 8))
            put(histogram, slot + 1, at(histogram, slot + 1) + at(samples, sample + 16))
    put(histogram, raw, at(histogram, raw) + at(histogram, raw + _ANGLE_BINS))
    put(histogram, raw + 1, at(histogram, raw + 1) + at(histogram, raw + _ANGLE_BINS + 1))
    store(histogram, raw + _ANGLE_BINS, load(histogram, raw, 4))
    store(histogram, raw - 4, load(histogram, raw + _ANGLE_BINS - 4, 4))
    for start in range(0, _ANGLE_BINS + 2, 8):
        centre = raw + start - 1
        near = load(histogram, centre - 1, 8) + load(histogram, centre + 1, 8)
        far = load(histogram, centre - 2, 8) + load(histogram, centre + 2, 8)
        store(histogram, start, load(histogram, centre, 8) * 6 + near * 4 + far)


@kernel
def orient(levels: Array, width: int, points: Array, samples: Array, histogram: Array, oriented: Array) -> int:
    """Copy each point to `oriented` once for each strong direction, with that angle added. Returns the count."""
    count = 0
    for number in range(len(points)):
        _count_angles(levels, width, points[number], samples, histogram)
        highest, first = np.float32(0), count
        for slot in range(1, _ANGLE_BINS + 1):
            highest = max(highest, at(histogram, slot))
        for slot in range(_ANGLE_BINS):
            before, here, after = at(histogram, slot), at(histogram, slot + 1), at(histogram, slot + 2)
            if here >= 0.8 * highest and here > before and here >= after and count < first + MOST_ANGLES:
                peak = slot + 0.5 * (before - after) / ((before - here) + (after - here))
                store(oriented, 5 * count, load(points, 4 * number, 4))
                put(oriented, 5 * count + 4, peak % _ANGLE_BINS * (2 * math.pi / _ANGLE_BINS))
                count += 1
    return count


@routine
def _sample_patch(levels: Array, width: int, point: Array, samples: Array) -> int:
    """For each eight samples write their cells, directions and four weights. Returns the numbers written."""
    _, height, stride = levels.shape
    x, y, level, sigma = _locate(point)
    angle, size = at(point, 4), BIN_BLURS * sigma
    cosine, sine = math.cos(angle) / size, math.sin(angle) / size
    radius, count = int(1.25 * size * size * (abs(cosine) + abs(sine))) * 2, 0
    column, row = int(x + 0.5), int(y + 0.5)
    left, right = max(column - radius, 2 - (column & 1)), min(column + radius, width - 2)
    offsets = ramp(np.float32, 8) * 2
    for v in range(row - min(radius, (row - 1) & -2), min(row + radius, height - 2) + 1, 2):
        for u in range(left, right + 1, 16):
            across = offsets + (u - x)
            along, aside = multiply_add(across, cosine, (v - y) * sine), multiply_add(across, -sine, (v - y) * cosine)
            inside = (maximum(absolute(along), absolute(aside)) < 2.499) & (offsets <= right - u)
            if not bits(inside):
                continue
            length, direction = _gradients(levels, (level * height + v) * stride + u)
            weight = select(inside, length * _decay(multiply_add(along, along, aside * aside) * 0.125), 0)
            along, aside = select(inside, along + 2.5, 0), select(inside, aside + 2.5, 0)
            direction -= angle * (4 / math.pi)
            lower, further = weight * (aside - floor(aside)), along - floor(along)
            upper = weight - lower
            store(samples, count, multiply_add(floor(aside), 48, floor(along) * 8))
            store(samples, count + 8, select(direction < 0, direction + 8, direction))
            store(samples, count + 16, upper * (1 - further))
            store(samples, count + 24, upper * further)
            store(samples, count + 32, lower * (1 - further))
            store(samples, count + 40, lower * further)
            count += 48
    return count


@kernel
def describe_points(
    levels: Array, width: int, points: Array, root: bool, samples: Array, histogram: Array, values: Array
) -> None:
    for number in range(len(points)):
        count = _sample_patch(levels, width, points[number], samples)
        for start in range(0, HISTOGRAM, 32):
            store(histogram, start, splat(0, np.float32, 32))
        for offset in range(8):
            for sample in range(offset, count, 48):
                cell, votes = int(at(samples, sample)), shares(at(samples, sample + 8))
                for corner in range(4):
                    slot, weight = cell + (corner >> 1) * 48 + (corner & 1) * 8, at(samples, sample + 16 + 8 * corner)
                    store(histogram, slot, multiply_add(votes, weight, load(histogram, slot, 8)))
        for row in range(4):
            store(values, number * LENGTH + 32 * row, load(histogram, 48 * (row + 1) + 8, 32))
    normalise(values, 0, len(points), root)
