"""Raw binary patterns of 8-bit images, exact in float32 (see `lbp_circle`).

The image is taken in tiles, each laid out as four planes: grey, and its differences down, across and both ways.
"""

import numpy as np

from handcraft.features.lbp.circle import TIE_MARGIN, UNIT
from handcraft.kernels.buffers import Array, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    put,
    ramp,
    reinterpret,
    select,
    splat,
    store,
    total,
)

BLOCK = 32  # pixels in hand at once, and the most that a kernel writes past the end of its results
_TILE = 128
_OFFSETS = 4 * 32
Samples = tuple[Array, Array, Array, int]  # offsets into the planes, slopes, bits, and how many fall on a pixel


def workspace(rows: int, reach: int) -> tuple[Array, Array, Array]:
    """Buffers for `byte_codes` on at most so many rows."""
    shape = (rows + 2 * reach + 2, round_up(_TILE + 2 * reach + 2, 16) + 16)
    return (
        scratch("lbp tile", shape, np.uint8),
        scratch("lbp planes", 4 * shape[0] * shape[1], np.float32),
        scratch("lbp offsets", _OFFSETS, np.int64),
    )


@routine
def _fill_planes(
    grey: Array, top: int, left: int, rows: int, columns: int, tile: Array, planes: Array, stride: int
) -> None:
    """Rows of the four planes take turns, so that those in use lie together. Outside the image, grey is 0."""
    height, width = grey.shape
    first, last = max(0, -left), min(columns + 1, width - left)
    for row in range(rows + 1):
        for x in range(0, columns + 1, 16):
            store(tile, row * stride + x, splat(0, np.uint8, 16))
        if 0 <= top + row < height:
            source = (top + row) * width + left
            if last - first >= 16:
                for x in range(first, last, 16):
                    start = min(x, last - 16)
                    store(tile, row * stride + start, load(grey, source + start, 16))
            else:
                for x in range(first, last):
                    put(tile, row * stride + x, at(grey, source + x))
    for row in range(rows):
        for x in range(0, columns, 8):
            source, target = row * stride + x, 4 * row * stride + x
            here = convert(load(tile, source, 8), np.float32)
            right = convert(load(tile, source + 1, 8), np.float32)
            down = convert(load(tile, source + stride, 8), np.float32) - here
            store(planes, target, here * UNIT)
            store(planes, target + stride, down)
            store(planes, target + 2 * stride, right - here)
            store(planes, target + 3 * stride, convert(load(tile, source + stride + 1, 8), np.float32) - right - down)


@inline
def _compare(planes: Array, place: int, offsets: Array, slopes: Array, row: int, centre: Lanes) -> tuple[Lanes, Lanes]:
    """Whether 16 samples reach their centres, and their differences from them to half a hundredth of a level."""
    difference = load(planes, place + at(offsets, row), 16) - centre
    twist = load(planes, place + at(offsets, row + 3), 16)
    difference = multiply_add(load(planes, place + at(offsets, row + 1), 16), at(slopes, row), difference)
    difference = multiply_add(load(planes, place + at(offsets, row + 2), 16), at(slopes, row + 1), difference)
    difference = multiply_add(twist, at(slopes, row + 2), difference)
    return difference >= multiply_add(twist, -at(slopes, row + 3), -TIE_MARGIN), difference


@routine
def _row_signs(planes: Array, start: int, count: int, samples: Samples, codes: Array, target: int) -> None:
    offsets, slopes, bits, on_pixels = samples
    for x in range(0, count, BLOCK):
        place = start + x
        left_centre, right_centre = load(planes, place, 16), load(planes, place + 16, 16)
        left = right = splat(0, np.uint32, 16)
        for point in range(on_pixels):
            bit, sample = splat(at(bits, point), np.uint32, 16), place + at(offsets, 4 * point)
            left |= select(load(planes, sample, 16) >= left_centre, bit, 0)
            right |= select(load(planes, sample + 16, 16) >= right_centre, bit, 0)
        for point in range(on_pixels, len(bits)):
            bit = splat(at(bits, point), np.uint32, 16)
            left |= select(_compare(planes, place, offsets, slopes, 4 * point, left_centre)[0], bit, 0)
            right |= select(_compare(planes, place + 16, offsets, slopes, 4 * point, right_centre)[0], bit, 0)
        store(codes, target + x, left)
        store(codes, target + x + 16, right)


@routine
def _row_signs_and_magnitudes(
    planes: Array, start: int, count: int, samples: Samples, threshold: float, codes: Array, target: int
) -> None:
    offsets, slopes, bits, on_pixels = samples
    for x in range(0, count, 16):
        centre = load(planes, start + x, 16)
        signs = sizes = splat(0, np.uint32, 16)
        for point in range(on_pixels):
            bit = splat(at(bits, point), np.uint32, 16)
            difference = load(planes, start + x + at(offsets, 4 * point), 16) - centre
            signs |= select(difference >= 0, bit, 0)
            sizes |= select(absolute(difference) >= threshold, bit, 0)
        for point in range(on_pixels, len(bits)):
            bit = splat(at(bits, point), np.uint32, 16)
            reached, difference = _compare(planes, start + x, offsets, slopes, 4 * point, centre)
            signs |= select(reached, bit, 0)
            sizes |= select(absolute(difference) >= threshold, bit, 0)
        store(codes, target + x, signs)
        store(codes, codes.shape[1] + target + x, sizes)


@kernel
def byte_codes(
    grey: Array,
    region: tuple[int, int, int, int],
    places: Array,
    slopes: Array,
    bits: Array,
    reach: int,
    threshold: float,
    work: tuple[Array, Array, Array],
    codes: Array,
) -> None:
    """Fill `codes[0]` with the signs in `region` (x1, y1, x2, y2), row after row.

    With a `threshold` in grey levels that is not negative, fill `codes[1]` with the magnitudes too.
    """
    left, top, right, bottom = region
    tile, planes, offsets = work
    width = right - left
    stride = (min(width, _TILE) + 2 * reach + 17) // 16 * 16 + 16
    on_pixels = len(places)
    for point in range(len(places)):
        y, x, corner_y, corner_x = places[point, 0], places[point, 1], places[point, 2], places[point, 3]
        on_pixels -= slopes[point, 0] != 0 or slopes[point, 1] != 0
        offsets[4 * point] = 4 * y * stride + x
        offsets[4 * point + 1] = (4 * corner_y + 1) * stride + x
        offsets[4 * point + 2] = (4 * y + 2) * stride + corner_x
        offsets[4 * point + 3] = (4 * corner_y + 3) * stride + corner_x
    samples = (offsets, slopes, bits, on_pixels)
    # From right to left: a row's last block spills into the start of the next row, which is written later.
    for first in range((width - 1) // _TILE * _TILE, -1, -_TILE):
        count = min(_TILE, width - first)
        rows = bottom - top + 2 * reach
        _fill_planes(grey, top - reach, left + first - reach, rows, count + 2 * reach, tile, planes, stride)
        for row in range(bottom - top):
            start, target = 4 * (row + reach) * stride + reach, row * width + first
            if threshold < 0:
                _row_signs(planes, start, count, samples, codes, target)
            else:
                _row_signs_and_magnitudes(planes, start, count, samples, threshold * UNIT, codes, target)


@inline
def _distances(grey: Array, first: int, second: int, count: int) -> int:
    """The sum of absolute differences between two runs of pixels, the second of which starts later."""
    whole = count if second + count + BLOCK <= grey.size else count - count % BLOCK
    sums = splat(0, np.uint64, 4)
    for x in range(0, whole, BLOCK):
        one, other = load(grey, first + x, BLOCK), load(grey, second + x, BLOCK)
        gaps = select(ramp(np.uint8, BLOCK) < min(whole - x, BLOCK), maximum(one, other) - minimum(one, other), 0)
        words = reinterpret(gaps, np.uint64)
        words = (words & 0x00FF00FF00FF00FF) + ((words >> 8) & 0x00FF00FF00FF00FF)
        words += words >> 16
        sums += (words + (words >> 32)) & 0xFFFF
    result = np.int64(total(sums))
    for x in range(whole, count):
        result += abs(np.int64(at(grey, first + x)) - np.int64(at(grey, second + x)))
    return int(result)


@kernel
def mean_contrast(grey: Array, distance: int) -> float:
    """The mean absolute difference of pixels `distance` apart in a row or column. Never 0, so flat gives no bits."""
    height, width = grey.shape
    across, down = max(width - distance, 0), max(height - distance, 0) * width
    summed = _distances(grey, 0, distance * width, down)
    for row in range(height):
        summed += _distances(grey, row * width, row * width + distance, across)
    return max(summed, 1) / max(across * height + down, 1)
