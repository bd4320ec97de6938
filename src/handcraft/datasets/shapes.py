"""The ways in which tools write a shape, each turned into its enclosing box and its outline."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.io.text import finite_numbers
from handcraft.kernels.buffers import Array

Corners = tuple[float, float, float, float]

MAX_EDGES = 1_000_000  # the length of all outlines in one mask
_FARTHEST = 1e12  # far outside any image, and far from overflow
_ELLIPSE = np.column_stack([f(np.linspace(0, 2 * np.pi, 32, endpoint=False)) for f in (np.cos, np.sin)])


class Shape(NamedTuple):
    corners: Corners
    outline: Array | None = None  # (points, 2); None for an upright box


def four_numbers(values: Any) -> Corners:
    if not isinstance(values, list | tuple) or len(values) != 4:
        raise HandcraftError(f"a box needs four numbers, not {values!r:.60}")
    first, second, third, fourth = _coordinates(values)
    return first, second, third, fourth


def from_corners(values: Any) -> Shape:
    return Shape(four_numbers(values))


def from_corner_and_size(values: Any) -> Shape:
    x, y, width, height = four_numbers(values)
    return Shape((x, y, x + width, y + height))


def from_centre_and_size(values: Any) -> Shape:
    x, y, width, height = four_numbers(values)
    return Shape((x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def from_outline(values: Iterable[Any]) -> Shape:
    """The points x, y, x, y, ... Two points are the corners of an upright box."""
    numbers = _coordinates(values)
    if len(numbers) < 4 or len(numbers) % 2:
        raise HandcraftError(f"an outline needs two or more x, y pairs, not {len(numbers)} numbers")
    closed = len(numbers) > 6 and numbers[:2] == numbers[-2:]
    shape = around(np.reshape(numbers[:-2] if closed else numbers, (-1, 2)))
    return shape if len(numbers) > 4 else Shape(shape.corners)


def from_points(points: Any) -> Shape:
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise HandcraftError('"points" must be a list of [x, y] pairs')
    return from_outline(value for point in points for value in point)


def around(outline: Array) -> Shape:
    (x1, y1), (x2, y2) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return Shape((x1, y1, x2, y2), outline)


def rectangle(corners: Corners) -> Array:
    """Top left, top right, bottom right, bottom left."""
    x1, y1, x2, y2 = corners
    return np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], np.float64)


def turned(box: Shape, degrees: Any, pivot: Sequence[float] | None = None) -> Shape:
    """An upright box, turned clockwise about `pivot`, by default its centre."""
    rotation = _rotation(degrees)
    if rotation[0, 0] == 1 and not rotation[0, 1]:
        return box
    points = rectangle(box.corners)
    centre = points.mean(axis=0) if pivot is None else np.array(pivot)
    return around((points - centre) @ rotation + centre)


def ellipse(values: Any, degrees: Any = 0) -> Shape:
    """From its centre and its two radii, turned clockwise."""
    x, y, across, down = four_numbers(values)
    axes = np.diag([across, down]) @ _rotation(degrees)
    reach_x, reach_y = np.hypot(*axes).tolist()
    return Shape((x - reach_x, y - reach_y, x + reach_x, y + reach_y), _ELLIPSE @ axes + (x, y))


def joined(pieces: Sequence[Shape]) -> Shape:
    """One outline for several pieces or holes. It goes to each and comes back the same way, which adds no area."""
    if len(pieces) == 1:
        return pieces[0]
    rings = [rectangle(piece.corners) if piece.outline is None else piece.outline for piece in pieces]
    return around(np.concatenate([part for ring in rings for part in (ring, ring[:1], rings[0][:1])]))


def _rotation(degrees: Any) -> Array:
    angle = math.radians(finite_numbers([degrees or 0])[0] % 360)
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def _coordinates(values: Iterable[Any]) -> list[float]:
    numbers = finite_numbers(values)
    if (largest := max(numbers, key=abs, default=0)) and abs(largest) > _FARTHEST:
        raise HandcraftError(f"{largest:g} is too large for a coordinate")
    return numbers


def from_mask(mask: Array, left: float, top: float) -> Shape:
    """All the true pixels of a mask whose corner lies at `left`, `top`."""
    if not (pieces := regions(mask, left, top)):
        raise HandcraftError("the mask is empty")
    return joined(pieces)


def regions(mask: Array, left: float = 0, top: float = 0) -> list[Shape]:
    """The 8-connected regions of a mask, each with its holes. Outlines follow the pixels' edges exactly."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return []
    starts, directions, following = _edges(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    starts = starts + np.array([left + columns[0], top + rows[0]], np.float64)
    ring_of, rings, successor = [-1] * len(starts), list[Shape](), following.tolist()
    for edge in range(len(starts)):
        ring = []
        while ring_of[edge] < 0:
            ring_of[edge] = len(rings)
            ring.append(edge := successor[edge])
        if ring:
            bends = np.array(ring)[directions[ring] != directions[following[ring]]]
            rings.append(around(np.roll(starts[following[bends]], 1, axis=0)))
    # The two ends of a run of pixels belong to one region. A hole's first run begins on an earlier ring.
    ids = np.array(ring_of)
    ends, beginnings = ids[directions == 1], ids[directions == 3]
    owner = np.arange(len(rings))
    np.minimum.at(owner, ends, beginnings)
    members: dict[int, list[Shape]] = {}
    for number, shape in enumerate(rings):
        owner[number] = owner[owner[number]]
        members.setdefault(int(owner[number]), []).append(shape)
    return list(map(joined, members.values()))


def _edges(mask: Array) -> tuple[Array, Array, Array]:
    """The sides between true and false pixels, clockwise: each one's start, its direction, and the next side."""
    padded, steps = np.pad(mask, 1), np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    outside = padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]
    sides = [mask & ~neighbour for neighbour in outside]
    if sum(map(np.count_nonzero, sides)) > MAX_EDGES:
        raise HandcraftError(f"the mask's outlines are past the limit of {MAX_EDGES:,} pixels")
    width, keys = mask.shape[1] + 1, []
    for direction, (x, y) in enumerate(((0, 0), (1, 0), (1, 1), (0, 1))):
        keys.append(np.add(np.argwhere(sides[direction]), (y, x)) @ (4 * width, 4) + direction)
    edges = np.sort(np.concatenate(keys))
    vertices, directions = np.divmod(edges, 4)
    following, ends = np.zeros_like(edges), vertices + steps[directions] @ (1, width)
    for turn in (1, 0, 3):  # a left turn comes last and wins, which joins pixels that touch at a corner
        wanted = 4 * ends + (directions + turn) % 4
        found = np.searchsorted(edges, wanted).clip(max=len(edges) - 1)
        following = np.where(edges[found] == wanted, found, following)
    return np.column_stack(np.divmod(vertices, width)[::-1]), directions, following
