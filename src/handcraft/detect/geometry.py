"""Turned rectangles, as rows of (centre x, centre y, width, height, angle).

The angle is in degrees, anticlockwise as seen: the width runs along (cos, -sin), since y points down.
"""

import numpy as np

from handcraft.kernels.buffers import Array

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
