"""Finding the edge that belongs to a point, to a fraction of a pixel, in the pixels around it alone.

A probe reads 16×4 pixels, lengthwise along the axis that is nearer to the point's normal. A cubic B-spline brings the
four lines to the point's own. The edge is a peak of the derivative along the normal, placed by a parabola.

A pose is (x, y, angle, scale, polarity): where the template's origin lies, radians anticlockwise as seen, and 1 for
the example's contrast, -1 for inverted or 0 for either.
"""

import math

import numpy as np

from handcraft.detect.shape.levels import Stage
from handcraft.detect.shape.template import MOST_POINTS
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    bits,
    convert,
    join,
    lane,
    load,
    lowest_bit,
    maximum,
    minimum,
    ramp,
    reinterpret,
    select,
    shuffler,
)

# What is measured of each point: its place and normal in the image; the edge's distance along that normal; its
# contrast, which is negative if inverted and 0 if there is none; and the tangent of its angle to the normal.
X, Y, NORMAL_X, NORMAL_Y, OFFSET, CONTRAST, SLANT = range(7)
MEASURES = 7
_FAINTEST = 0.4  # grey levels a pixel
_RUN = 62  # points, each a bit of an integer

_before = shuffler(lambda count: [max(index - 1, 0) for index in range(count)])
_after = shuffler(lambda count: [min(index + 1, count - 1) for index in range(count)])
_swap_8, _swap_4, _swap_2, _swap_1 = (
    shuffler(lambda count, bit=bit: [index ^ bit for index in range(count)])  # type: ignore[misc]
    for bit in (8, 4, 2, 1)
)


def measure(stage: Stage, poses: Array, reach: float) -> Array:
    """(poses, MEASURES, points), for edges within `reach` pixels of the stage's image."""
    found = np.empty((len(poses), MEASURES, len(stage.points)), np.float32)
    points, (work, _) = frozen(stage.points, np.float32), probe_buffers()
    _measure_all(stage.image, points, frozen(poses, float), stage.zooms, reach, work, found)
    return found


def probe_buffers() -> tuple[Array, Array]:
    """Where a probe that crosses the image's border gathers its pixels, and room for the measures of one pose."""
    return scratch("shape patch", (4, 16), np.uint8), scratch("shape found", (MEASURES, MOST_POINTS), np.float32)


@kernel
def _measure_all(
    image: Array, points: Array, poses: Array, zooms: tuple[float, float], reach: float, work: Array, found: Array
) -> None:
    for index in range(len(poses)):
        x, y, angle, scale, polarity = poses[index]
        pose = x / zooms[0], y / zooms[0], angle, scale * zooms[1] / zooms[0], polarity
        measure_pose(image, points, pose, reach, work, found[index])


@inline
def _four_rows(image: Array, start: int, stride: int) -> Lanes:
    upper = join(load(image, start, 4), load(image, start + stride, 4))
    return join(upper, join(load(image, start + 2 * stride, 4), load(image, start + 3 * stride, 4)))


@inline
def _rows(image: Array, start: int, stride: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        convert(load(image, start, 16), np.int32),
        convert(load(image, start + stride, 16), np.int32),
        convert(load(image, start + 2 * stride, 16), np.int32),
        convert(load(image, start + 3 * stride, 16), np.int32),
    )


@inline
def _lines(image: Array, along: int, across: int, level: bool, work: Array) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four lines of 16 pixels, which are rows if `level` and else columns. The image's edge repeats."""
    height, width = image.shape
    length, breadth = (width, height) if level else (height, width)
    if along < 0 or across < 0 or along + 16 > length or across + 4 > breadth:
        for line in range(4):
            side = min(max(across + line, 0), breadth - 1)
            for step in range(16):
                place = min(max(along + step, 0), length - 1)
                work[line, step] = image[side, place] if level else image[place, side]
        return _rows(work, 0, 16)
    if level:
        return _rows(image, across * width + along, width)
    start = along * width + across
    upper = join(_four_rows(image, start, width), _four_rows(image, start + 4 * width, width))
    lower = join(_four_rows(image, start + 8 * width, width), _four_rows(image, start + 12 * width, width))
    words = reinterpret(join(upper, lower), np.int32)
    return words & 255, words >> 8 & 255, words >> 16 & 255, words >> 24 & 255


@inline
def _smooth(values: Lanes) -> Lanes:
    return (_before(values, values) + _after(values, values)) * 0.25 + values * 0.5


@inline
def _gradients(lines: tuple[Lanes, Lanes, Lanes, Lanes], t: np.float32) -> tuple[Lanes, Lanes]:
    """Along and across the line that lies `t` of the way from the second to the third."""
    first, second = convert(lines[0], np.float32), convert(lines[1], np.float32)
    third, fourth = convert(lines[2], np.float32), convert(lines[3], np.float32)
    slope, bend = (third - first) * 0.5, first + third - second * 2
    twist = fourth - first + (second - third) * 3
    values = _smooth(second + bend * (1 / 6) + (slope + (bend * 0.5 + twist * (t / np.float32(6))) * t) * t)
    across = _smooth(_smooth(slope + (bend + twist * (t / np.float32(2))) * t))
    return (_after(values, values) - _before(values, values)) * 0.5, across


@inline
def _largest(values: Lanes) -> Lanes:
    values = maximum(values, _swap_8(values, values))
    values = maximum(values, _swap_4(values, values))
    values = maximum(values, _swap_2(values, values))
    return maximum(values, _swap_1(values, values))


@routine
def measure_pose(
    image: Array, points: Array, pose: tuple[float, float, float, float, float], reach: float, work: Array, found: Array
) -> None:
    """Fill the first columns of `found`. The pose is in the image's pixels.

    Rows are probed apart from columns, since a branch between them would be guessed wrongly half the time.
    """
    height, width = image.shape
    cos, sin, polarity = math.cos(pose[2]), math.sin(pose[2]), np.float32(pose[4])
    for first in range(0, len(points), _RUN):
        rows = columns = 0
        for index in range(first, min(first + _RUN, len(points))):
            px, py, pnx, pny = points[index, 0], points[index, 1], points[index, 2], points[index, 3]
            x, y = pose[0] + (cos * px + sin * py) * pose[3], pose[1] + (cos * py - sin * px) * pose[3]
            nx, ny = cos * pnx + sin * pny, cos * pny - sin * pnx
            found[X, index], found[Y, index], found[NORMAL_X, index], found[NORMAL_Y, index] = x, y, nx, ny
            found[OFFSET, index] = found[CONTRAST, index] = found[SLANT, index] = 0
            inside, level = (x > 0) & (x < width) & (y > 0) & (y < height), abs(nx) >= abs(ny)
            rows |= int(inside & level) << index - first
            columns |= int(inside & ~level) << index - first
        while rows:
            index, rows = first + lowest_bit(rows), rows & rows - 1
            _probe(image, True, (points[index, 4], polarity, np.float32(reach)), work, found, index)
        while columns:
            index, columns = first + lowest_bit(columns), columns & columns - 1
            _probe(image, False, (points[index, 4], polarity, np.float32(reach)), work, found, index)


@inline
def _probe(image: Array, level: bool, sought: tuple[np.float32, ...], work: Array, found: Array, index: int) -> None:
    (contrast, polarity, reach), other = sought, int(level)
    along, across = found[Y - other, index] + np.float32(0.5), found[X + other, index] + np.float32(0.5)
    forward, sideways = found[NORMAL_Y - other, index], found[NORMAL_X + other, index]
    lines = _lines(image, int(along) - 8, int(across) - 2, level, work)
    lengthwise, crosswise = _gradients(lines, across - np.floor(across))
    signed, aside = lengthwise * forward + crosswise * sideways, crosswise * forward - lengthwise * sideways
    rise = signed * polarity if polarity else absolute(signed)
    before, after, steps = _before(rise, rise), _after(rise, rise), ramp(np.float32, 16)
    shift = (after - before) / ((rise * 2 - before - after) * 2)
    offsets = (steps + shift - (np.float32(7) + (along - np.floor(along)))) * forward
    # The nearest edge wins, unless it is much fainter than the example's or runs another way.
    merit = minimum(rise, contrast) * (reach - absolute(offsets)) * maximum(rise - absolute(aside), 0) / rise
    merit = select((rise >= before) & (rise > after) & (rise > _FAINTEST) & (steps > 2) & (steps < 13), merit, 0)
    best = (merit >= _largest(merit)) & (merit > 0)
    step = lowest_bit(bits(best) | 1 << 15)
    found[OFFSET, index] = lane(select(best, offsets, 0), step)
    found[CONTRAST, index] = lane(select(best, signed, 0), step)
    found[SLANT, index] = lane(select(best, aside, 0), step) / lane(select(best, signed, 1), step) * (2 * other - 1)
