"""What is kept of one example: its edge points on each level of a pyramid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.core.arguments import real_number, require, settle, whole_number
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked

MOST_POINTS = 1024  # on one level
MOST_LEVELS = 14
MOST_SYMMETRY = 720
MOST_SEARCH_RADIUS = 128  # pixels of the coarsest level
SCALE_LIMITS = 0.25, 4.0
_LONGEST = 1e5


@dataclass(frozen=True, eq=False)
class ShapeTemplate(Checked):
    """A point is (x, y, normal x, normal y, contrast): pixels of its level from the origin, and grey levels a pixel.

    Each level's points are in an order that spreads any first few over the whole part.
    """

    label: str
    size: tuple[float, float]  # of the example
    origin: tuple[float, float]  # in the example: the middle of its edges, or the centre of its symmetry
    points: Array  # (n, 5): those of level 0, at full size, then those of level 1, at half size, and so on
    counts: Array  # (levels,); all poses are tried on the last
    score_level: int  # fine enough to show the shape, and coarse enough to forgive how real copies differ
    length: float  # of all its edges, in pixels
    marks: Array  # (m, 5): the points of level 0 that tell nearly symmetric poses apart
    blanks: Array  # (b, 5): places on the score's level where the example has no edge
    symmetry: int = 1  # it looks the same, but for its marks, this many times in a turn
    round: bool = False  # and at all the angles between
    angles: tuple[float, float] = (-180.0, 180.0)
    scales: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        require(isinstance(self.label, str), "its label is not text")
        require(isinstance(self.round, bool), "its symmetry is damaged")
        levels = whole_number("levels", len(self.counts), 1, MOST_LEVELS)
        self._freeze(counts=(np.int64, (levels,)))
        require(((self.counts > 0) & (self.counts <= MOST_POINTS)).all(), "a level has no points, or too many")
        marks = whole_number("marks", len(self.marks), 0, MOST_POINTS)
        self._freeze(points=(np.float32, (int(self.counts.sum()), 5)), marks=(np.float32, (marks, 5)))
        self._freeze(blanks=(np.float32, (whole_number("blanks", len(self.blanks), 0, MOST_POINTS), 5)))
        for points in (self.points, self.marks, self.blanks):
            require((abs(points) < _LONGEST).all() and (points[:, 4] > 0).all(), "a point is out of range")
            require((abs(np.hypot(points[:, 2], points[:, 3]) - 1) < 0.01).all(), "a normal is not of length 1")
        require(min(self.radii) >= 0.5 and self.radii[-1] <= MOST_SEARCH_RADIUS, "a level's size is out of range")
        settle(self, score_level=whole_number("score_level", self.score_level, 0, levels - 1))
        settle(self, symmetry=whole_number("symmetry", self.symmetry, 1, MOST_SYMMETRY))
        real_number("length", self.length, 1, 1e12)
        for name, low in (("size", 1), ("origin", -_LONGEST)):
            require(len(getattr(self, name)) == 2, f"its {name} is not two numbers")
            for value in getattr(self, name):
                real_number(name, value, low, _LONGEST)
        angles, scales = checked_ranges(self.angles, self.scales)
        settle(self, angles=angles, scales=scales)

    @cached_property
    def levels(self) -> list[Array]:
        """The points of each level."""
        return np.split(self.points, self.counts.cumsum()[:-1])

    @cached_property
    def radii(self) -> list[float]:
        """How far each level's points reach from the origin, in its own pixels."""
        return [float(np.hypot(points[:, 0], points[:, 1]).max()) for points in self.levels]

    @property
    def rest(self) -> float:
        """The angle, in radians, that is preferred among those that look alike: 0, or else the range's middle."""
        return 0.0 if self.angles[0] <= 0 <= self.angles[1] else math.radians(sum(self.angles)) / 2

    @property
    def freedom(self) -> tuple[bool, bool]:
        """Whether a fit may change the angle, and the scale."""
        return self.angles[0] < self.angles[1] and not self.round, self.scales[0] < self.scales[1]

    def stretch(self, scales: Array) -> Array:
        """By what share each scale is outside its range."""
        return np.asarray(abs(np.log(scales / np.minimum(np.maximum(scales, self.scales[0]), self.scales[1]))))

    @property
    def period(self) -> float:
        """The turn, in radians, after which it looks the same."""
        return 2 * math.pi / self.symmetry


def checked_ranges(angles: object, scales: object) -> tuple[tuple[float, float], tuple[float, float]]:
    """A user's ranges of angles and of scales, as floats."""
    ranges = []
    for name, pair, limits in (("angles", angles, (-360, 360)), ("scales", scales, SCALE_LIMITS)):
        values = list(pair) if isinstance(pair, tuple | list) or getattr(pair, "ndim", 0) == 1 else []  # type: ignore[call-overload]
        require(len(values) == 2, f"{name} must be two numbers, the least and the greatest, not {pair!r}")
        low, high = (real_number(f"each of {name}", value, *limits) for value in values)
        require(low <= high, f"{name} must be the least and then the greatest, not {pair!r}")
        ranges.append((low, high))
    return ranges[0], ranges[1]
