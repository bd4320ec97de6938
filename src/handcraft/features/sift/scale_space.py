"""Gaussian levels in 16 bits, and the extrema of their differences.

A level holds 128ths of a grey level, so that two pixels add without overflow and a vector holds twice as many as it
would floats. Rows are padded (see `padded_width`), so that whole vectors can be read and written at their ends.
"""

import math
from functools import cache

import numpy as np

from handcraft.kernels.buffers import Array, frozen, round_up
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    at,
    bits,
    convert,
    interleave,
    load,
    lowest_bit,
    maximum,
    minimum,
    put,
    reinterpret,
    select,
    splat,
    store,
)

UNIT = 128
STEPS = 3  # levels to a doubling of the blur
LEVELS = STEPS + 3
FIRST_BLUR = 1.6
BORDER = 5
LINE_MARGIN = 32  # more than the radius of any blur
_FURTHEST_DRIFT = 5
_RUN = 32  # pixels that are tested for extrema together


def padded_width(width: int) -> int:
    return round_up(width, 64) + 32


@cache
def blur_taps(present: float, wanted: float) -> Array:
    """Half of the Gaussian that raises one blur to another, in 65536ths, each weight repeated to fill a vector."""
    sigma = math.sqrt(wanted**2 - present**2)
    weights = np.exp(-0.5 * (np.arange(math.ceil(3 * sigma) + 1) / sigma) ** 2)
    taps = np.rint(weights * (65536 / (2 * weights.sum() - 1)))
    taps[0] = 65536 - 2 * taps[1:].sum()
    return frozen(np.repeat(taps[:, None], 64, axis=1), np.uint16)


@inline
def _weighted(pixels: Lanes, taps: Array, tap: int) -> Lanes:
    return convert((convert(pixels, np.uint32) * convert(load(taps, 64 * tap, 64), np.uint32)) >> 16, np.uint16)


@kernel
def blur(source: Array, width: int, taps: Array, line: Array, target: Array) -> None:
    """A separable blur that repeats the edge pixels."""
    height, stride = source.shape
    rounding = splat(len(taps) // 2, np.uint16, 64)  # each product loses half a unit on average
    for y in range(height):
        for x in range(0, width, 64):
            sums = rounding + _weighted(load(source, y * stride + x, 64), taps, 0)
            for tap in range(1, len(taps)):
                above, below = max(y - tap, 0) * stride, min(y + tap, height - 1) * stride
                sums += _weighted(load(source, above + x, 64) + load(source, below + x, 64), taps, tap)
            store(line, LINE_MARGIN + x, sums)
        store(line, 0, splat(at(line, LINE_MARGIN), np.uint16, 32))
        store(line, LINE_MARGIN + width, splat(at(line, LINE_MARGIN + width - 1), np.uint16, 32))
        for x in range(0, width, 64):
            centre = LINE_MARGIN + x
            sums = rounding + _weighted(load(line, centre, 64), taps, 0)
            for tap in range(1, len(taps)):
                sums += _weighted(load(line, centre - tap, 64) + load(line, centre + tap, 64), taps, tap)
            store(target, y * stride + x, sums)


@kernel
def enlarge(grey: Array, top: int, target: Array) -> None:
    """Rows from `top` on of the image at twice its size, in which pixel 2x is pixel x."""
    height, width = grey.shape
    whole = (width - 1) & -16
    for row in range(len(target)):
        upper, lower = ((top + row) >> 1) * width, min((top + row + 1) >> 1, height - 1) * width
        start = row * target.shape[1]
        for x in range(0, whole, 16):
            here = convert(load(grey, upper + x, 16), np.uint16) + convert(load(grey, lower + x, 16), np.uint16)
            after = convert(load(grey, upper + x + 1, 16), np.uint16) + convert(
                load(grey, lower + x + 1, 16), np.uint16
            )
            store(target, start + 2 * x, interleave(here + here, here + after) * (UNIT // 4))
        for x in range(2 * whole, 2 * width):
            left, right = x >> 1, min((x + 1) >> 1, width - 1)
            four = at(grey, upper + left) + at(grey, lower + left) + at(grey, upper + right) + at(grey, lower + right)
            put(target, start + x, four * (UNIT // 4))


@inline
def _differences(levels: Array, index: int, plane: int) -> Lanes:
    return reinterpret(load(levels, index + plane, _RUN) - load(levels, index, _RUN), np.int16)


@inline
def _difference(levels: Array, index: int) -> float:
    return float(np.int64(at(levels, index + levels.shape[1] * levels.shape[2])) - np.int64(at(levels, index)))


@inline
def _extremes(levels: Array, index: int, plane: int, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes]:
    """Widen `low` and `high` to cover the 3×3 differences around each lane."""
    for row in range(-1, 2):
        for column in range(-1, 2):
            others = _differences(levels, index + row * levels.shape[2] + column, plane)
            low, high = minimum(low, others), maximum(high, others)
    return low, high


@kernel
def find_extrema(levels: Array, width: int, top: int, bottom: int, contrast: float, edge: float, found: Array) -> int:
    """Count the keypoints of rows `top` to `bottom`, and list those that fit in `found` (see `_refine`)."""
    _, height, stride = levels.shape
    plane, count, faintest = height * stride, 0, max(int(0.8 * contrast), 8)
    for y in range(max(top, BORDER), min(bottom, height - BORDER)):
        for level in range(1, STEPS + 1):
            for x in range(0, width - BORDER, _RUN):
                index = level * plane + y * stride + x
                here = _differences(levels, index, plane)
                strong = absolute(here) > faintest
                if not bits(strong):
                    continue
                low = high = here
                for step in (1, -1, stride, -stride, plane, -plane):  # the six nearest rule out most
                    others = _differences(levels, index + step, plane)
                    low, high = minimum(low, others), maximum(high, others)
                if not bits(strong & (here == select(here > 0, high, low))):
                    continue
                low, high = _extremes(levels, index, plane, low, high)
                low, high = _extremes(levels, index - plane, plane, low, high)
                low, high = _extremes(levels, index + plane, plane, low, high)
                peaks = bits(strong & (here == select(here > 0, high, low)))
                while peaks:
                    column = x + lowest_bit(peaks)
                    peaks &= peaks - 1
                    count += _refine(levels, width, column, y, level, contrast, edge, found, min(count, len(found) - 1))
    return count


@routine
def _refine(
    levels: Array, width: int, x: int, y: int, level: int, contrast: float, edge: float, found: Array, slot: int
) -> int:
    """Fit a quadratic around an extremum. If it is a keypoint, write x, y, level and strength, and return 1."""
    _, height, stride = levels.shape
    plane, first_y = height * stride, y
    for attempt in range(5):
        inside = BORDER <= x < width - BORDER and BORDER <= y < height - BORDER and 1 <= level <= STEPS
        if not inside or abs(y - first_y) > _FURTHEST_DRIFT:
            return 0
        index = level * plane + y * stride + x
        value = _difference(levels, index)
        gx, xx = _derivatives(levels, index, 1, value)
        gy, yy = _derivatives(levels, index, stride, value)
        gs, ss = _derivatives(levels, index, plane, value)
        xy, xs, ys = (
            _twist(levels, index, 1, stride),
            _twist(levels, index, 1, plane),
            _twist(levels, index, stride, plane),
        )
        cxx, cxy, cxs = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy  # the Hessian's cofactors
        cyy, cys, css = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
        determinant = xx * cxx + xy * cxy + xs * cxs
        if determinant == 0:
            return 0
        dx = -(cxx * gx + cxy * gy + cxs * gs) / determinant
        dy = -(cxy * gx + cyy * gy + cys * gs) / determinant
        ds = -(cxs * gx + cys * gy + css * gs) / determinant
        furthest = max(abs(dx), abs(dy), abs(ds))
        if furthest < (0.5 if attempt < 3 else 0.6):  # a peak midway between two samples would swing for ever
            strength = abs(value + 0.5 * (gx * dx + gy * dy + gs * ds))
            if strength < contrast or (xx + yy) ** 2 * edge >= (edge + 1) ** 2 * css:
                return 0
            dy = math.floor(dy * 2**20) / 2**20  # so that adding it to a row is exact, wherever the band starts
            for place, number in enumerate((x + dx, y + dy, level + ds, strength)):
                put(found, 4 * slot + place, number)
            return 1
        if furthest > _FURTHEST_DRIFT:
            return 0
        x, y, level = x + math.floor(dx + 0.5), y + math.floor(dy + 0.5), level + math.floor(ds + 0.5)
    return 0


@inline
def _derivatives(levels: Array, index: int, gap: int, value: float) -> tuple[float, float]:
    before, after = _difference(levels, index - gap), _difference(levels, index + gap)
    return (after - before) / 2, after + before - 2 * value


@inline
def _twist(levels: Array, index: int, one: int, other: int) -> float:
    along = _difference(levels, index + one + other) + _difference(levels, index - one - other)
    return (along - _difference(levels, index + one - other) - _difference(levels, index - one + other)) / 4
