"""Turned rectangles, as rows of (centre x, centre y, width, height, angle).

The angle is in degrees, anticlockwise as seen: the width runs along (cos, -sin), since y points down.
"""

import math

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel, routine

_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


def wrapped(degrees: Array, period: float = 360) -> Array:
    """The same angles within half a period of 0."""
    return period / 2 - (period / 2 - degrees) % period


def rotations(degrees: Array) -> Array:
    """(n, 2, 2) matrices whose columns are the directions of a rectangle's width and height."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)


def rectangle_corners(rectangles: Array) -> Array:
    """(n, 4, 2): each one's own top left, top right, bottom right and bottom left."""
    return rectangles[:, None, :2] + (_CORNERS * rectangles[:, None, 2:4]) @ rotations(rectangles[:, 4]).swapaxes(1, 2)


def box_corners(boxes: Array) -> Array:
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def enclosing_boxes(points: Array) -> Array:
    """The upright box around each of (n, points, 2)."""
    return np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)


def upright_rectangles(boxes: Array) -> Array:
    return np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], np.zeros(len(boxes))])


def tightest_rectangle(outline: Array) -> Array:
    """The rectangle of least area around (points, 2). Its width is its longer side, at an angle from -90 to 90."""
    angles = np.arange(0.0, 90)
    for _ in range(2):  # to a degree, and then to a twentieth
        along = outline @ rotations(angles)
        low, high = along.min(axis=1), along.max(axis=1)
        best = (high - low).prod(axis=1).argmin()
        angle, angles = angles[best : best + 1], angles[best] + np.linspace(-1, 1, 41)
    (width, height), centre = high[best] - low[best], rotations(angle)[0] @ (low[best] + high[best]) / 2
    return np.array([*centre, max(width, height), min(width, height), wrapped(angle + 90 * (height > width), 180)[0]])


def shape_boxes(rectangles: Array, roundness: Array | float) -> Array:
    """The upright box around the shape within each rectangle: at a roundness of 1 all of it, and at 2 an ellipse."""
    power = np.reshape(roundness, (-1, 1))
    reaches = np.abs(rotations(rectangles[:, 4]) * rectangles[:, None, 2:4]) / 2
    half = (reaches ** power[..., None]).sum(axis=2) ** (1 / power)
    return np.concatenate([rectangles[:, :2] - half, rectangles[:, :2] + half], axis=1)


def quarter_turned(rectangles: Array, turns: Array) -> Array:
    """The same places, described with another side as the front: `turns` quarter turns further anticlockwise."""
    turned = rectangles.copy()
    turned[:, 2:4] = np.where((turns % 2 == 1)[:, None], rectangles[:, 3:1:-1], rectangles[:, 2:4])
    turned[:, 4] += 90 * turns
    return turned


def rectangle_overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of each rectangle of `first` (rows) with each of `second` (columns)."""
    overlaps = np.empty((len(first), len(second)))
    _overlaps(with_axes(first), with_axes(second), overlaps)
    return overlaps


def with_axes(rectangles: Array) -> Array:
    """As `shared_area` takes them: x, y, half the width and the height, cosine, sine, and half the diagonal."""
    half, angles = rectangles[:, 2:4] / 2, np.radians(rectangles[:, 4])
    columns = rectangles[:, :2], half, np.cos(angles), np.sin(angles), np.hypot(half[:, 0], half[:, 1])
    return frozen(np.column_stack(columns), np.float64)


@kernel
def _overlaps(first: Array, second: Array, overlaps: Array) -> None:
    for row in range(len(first)):
        for column in range(len(second)):
            shared = shared_area(first, row, second, column)
            both = 4 * (first[row, 2] * first[row, 3] + second[column, 2] * second[column, 3])
            overlaps[row, column] = shared / max(both - shared, 1e-12)


@inline
def shared_area(first: Array, row: int, second: Array, column: int) -> float:
    """Of two rows of `with_axes`."""
    dx, dy, reach = second[column, 0] - first[row, 0], second[column, 1] - first[row, 1], first[row, 6]
    if dx * dx + dy * dy >= (reach + second[column, 6]) ** 2:
        return 0.0
    cos, sin = first[row, 4], first[row, 5]
    turn = second[column, 4] * cos + second[column, 5] * sin, second[column, 5] * cos - second[column, 4] * sin
    centre = dx * cos - dy * sin, dx * sin + dy * cos
    return _area_within((first[row, 2], first[row, 3]), centre, (second[column, 2], second[column, 3]), turn)


@routine
def _area_within(
    limits: tuple[float, float], centre: tuple[float, float], half: tuple[float, float], turn: tuple[float, float]
) -> float:
    """Of a rectangle, within an upright box about the origin: the integral of its outline's y, held to the box."""
    (right, bottom), area = limits, 0.0
    u, v = (half[0] * turn[0], -half[0] * turn[1]), (half[1] * turn[1], half[1] * turn[0])
    for _ in range(4):
        x, y, run, rise = centre[0] - u[0] - v[0], centre[1] - u[1] - v[1], 2 * u[0], 2 * u[1]
        start, end = min(max(x, -right), right), min(max(x + run, -right), right)
        if start != end:
            area += (end - start) * _mean_held(y + (start - x) / run * rise, y + (end - x) / run * rise, bottom)
        u, v = v, (-u[0], -u[1])
    return abs(area)


@inline
def _mean_held(start: float, end: float, limit: float) -> float:
    """The mean of a ramp that is held within the limit on either side of 0."""
    first, last = min(max(start, -limit), limit), min(max(end, -limit), limit)
    if math.fabs(end - start) < 1e-7 * limit:
        return first
    return (last * (end - last / 2) - first * (start - first / 2)) / (end - start)
