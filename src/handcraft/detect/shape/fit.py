"""Least squares: move a pose until its points lie on the edges that their probes find.

Each round measures once and solves three times, with Tukey's weights over a range that narrows to the residuals' own,
so that clutter and whatever hides the part do not pull.
"""

import numpy as np

from handcraft.detect.shape.levels import Stage
from handcraft.detect.shape.probe import (
    CONTRAST,
    NORMAL_X,
    NORMAL_Y,
    OFFSET,
    SLANT,
    X,
    Y,
    measure_pose,
    probe_buffers,
)
from handcraft.kernels.buffers import Array, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import absolute, load, maximum, ramp, select, splat, square_root, total
from handcraft.kernels.threads import chunks, parallel_map

_JOB = 1 << 15  # probes
_DAMPING = 1e-3
_FIXED = 1e12
_NARROWEST = 0.25  # pixels
_WIDEST, _SPREADS = 1.5, 4  # Tukey's range: at first in reaches, and then in mean residuals
_SOLVES = 3
_HOME = 1.5  # pixels: from this far, a point adds nothing to the share
_MOST_GROWTH = 0.2  # in a round


def fit(stage: Stage, poses: Array, free: tuple[bool, bool], reaches: tuple[float, ...], least: float = 0.0) -> Array:
    """Improve `poses` in place, in a round for each of `reaches`, and give the share of points that each brings home.

    `free` says whether the angle and the scale may change. A pose is left once it cannot come near a share of `least`.
    """
    image, points, zooms = stage
    shares, settings, rounds = np.zeros(len(poses)), (*zooms, float(least)), np.array(reaches, float)

    def run(part: slice) -> None:
        work = *probe_buffers(), scratch("shape sums", (4, 6), float)
        _fit(image, points, poses[part], settings, free, rounds, work, shares[part])

    parallel_map(run, chunks(len(poses), _JOB // len(points)))
    return shares


@kernel
def _fit(
    image: Array,
    points: Array,
    poses: Array,
    settings: tuple[float, float, float],
    free: tuple[bool, bool],
    reaches: Array,
    work: tuple[Array, Array, Array],
    shares: Array,
) -> None:
    (zoom, points_zoom, least), (pixels, found, system), radius = settings, work, 1.0
    for point in points:
        radius = max(radius, abs(point[0]), abs(point[1]))
    for index in range(len(poses)):
        x, y, angle, scale, polarity = poses[index]
        x, y, scale = x / zoom, y / zoom, scale * points_zoom / zoom
        for reach in reaches:
            measure_pose(image, points, (x, y, angle, scale, polarity), reach, pixels, found)
            system[:, 5], width, arm = 0, _WIDEST * reach, radius * scale
            for _ in range(_SOLVES):
                spread, shares[index] = _accumulate(found, len(points), (x, y, arm), width, system)
                _solve(system, free)
                width = max(min(width, _SPREADS * spread), width / 2, _NARROWEST)
            x, y = x + system[0, 5], y + system[1, 5]
            angle, scale = (
                angle + system[2, 5] / arm,
                scale * (1 + min(max(system[3, 5] / arm, -_MOST_GROWTH), _MOST_GROWTH)),
            )
            if shares[index] < least:
                break
        poses[index, 0], poses[index, 1], poses[index, 2] = x * zoom, y * zoom, angle
        poses[index, 3] = scale * zoom / points_zoom


@routine
def _accumulate(
    found: Array, count: int, frame: tuple[float, float, float], width: float, system: Array
) -> tuple[float, float]:
    """The normal equations, weighted by the residuals of the last solution; their mean size; and the share on edges."""
    xx = xy = xa = xs = yy = ya = ys = aa = sa = ss = splat(0, np.float32, 16)
    xr = yr = ar = sr = spread = home = xx
    stride = found.shape[1]
    for start in range(0, count, 16):
        contrast = absolute(load(found, CONTRAST * stride + start, 16))
        used = (ramp(np.int32, 16) < count - start) & (contrast > 0)
        nx = select(used, load(found, NORMAL_X * stride + start, 16), 0)
        ny = select(used, load(found, NORMAL_Y * stride + start, 16), 0)
        x = select(used, load(found, X * stride + start, 16) - frame[0], 0) * (1 / frame[2])
        y = select(used, load(found, Y * stride + start, 16) - frame[1], 0) * (1 / frame[2])
        offset, slant = (
            select(used, load(found, OFFSET * stride + start, 16), 0),
            load(found, SLANT * stride + start, 16),
        )
        turn, grow = nx * y - ny * x, nx * x + ny * y
        residual = absolute(offset - nx * system[0, 5] - ny * system[1, 5] - turn * system[2, 5] - grow * system[3, 5])
        aligned = select(used, maximum(1 - slant * slant * 2, 0), 0)
        near = maximum(1 - residual * residual * (1 / (width * width)), 0)
        weight = select(used, aligned * near * near * square_root(contrast), 0)
        home += aligned * maximum(1 - residual * residual * (1 / _HOME**2), 0)
        wx, wy, wa, ws = weight * nx, weight * ny, weight * turn, weight * grow
        xx, xy, xa, xs, xr = xx + wx * nx, xy + wx * ny, xa + wx * turn, xs + wx * grow, xr + wx * offset
        yy, ya, ys, yr = yy + wy * ny, ya + wy * turn, ys + wy * grow, yr + wy * offset
        aa, sa, ar, ss, sr = aa + wa * turn, sa + wa * grow, ar + wa * offset, ss + ws * grow, sr + ws * offset
        spread += weight * residual
    system[0, 0], system[0, 1], system[0, 2], system[0, 3] = total(xx), total(xy), total(xa), total(xs)
    system[1, 1], system[1, 2], system[1, 3] = total(yy), total(ya), total(ys)
    system[2, 2], system[2, 3], system[3, 3] = total(aa), total(sa), total(ss)
    system[0, 4], system[1, 4], system[2, 4], system[3, 4] = total(xr), total(yr), total(ar), total(sr)
    return total(spread) / (system[0, 0] + system[1, 1] + 1e-9), total(home) / count


@inline
def _solve(system: Array, free: tuple[bool, bool]) -> None:
    """Solve the symmetric system, given by its upper triangle and column 4, into column 5."""
    damping = _DAMPING * (system[0, 0] + system[1, 1]) + 1e-6
    for row in range(4):
        system[row, row] += damping if row < 2 or free[row - 2] else _FIXED
    for pivot in range(3):
        for row in range(pivot + 1, 4):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, 5):
                system[row, column] -= factor * system[pivot, column]
    for row in range(3, -1, -1):
        value = system[row, 4]
        for column in range(row + 1, 4):
            value -= system[row, column] * system[column, 5]
        system[row, 5] = value / system[row, row] if row < 2 or free[row - 2] else 0.0
