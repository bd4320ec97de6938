"""What a detector returns, and how boxes are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError
from handcraft.core.registry import dispatch
from handcraft.detect.geometry import box_corners, rectangle_corners, wrapped
from handcraft.detect.source import Source
from handcraft.kernels.buffers import Array


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one image, best first. Index it with a mask, a slice or a number to get a subset.

    Attributes:
        boxes: (n, 4) x1 y1 x2 y2 in pixels, upright around each object.
        scores: (n,) from 0 to 1.
        labels: (n,) the names of their classes.

    Example:
        >>> found = hc.load("face").detect("team.jpg")
        >>> sure = found[found.scores > 0.8]
        >>> sure.boxes, sure.corners, sure.angles
    """

    boxes: Array  # (n, 4) float x1 y1 x2 y2, in pixels
    scores: Array  # (n,) in 0..1
    labels: Array  # (n,) str
    rectangles: Array | None = None  # (n, 5) from a model that turns: see `detect.geometry`
    source: Source | None = field(default=None, repr=False)  # for a notebook to draw them on

    @classmethod
    def empty(cls, *, turned: bool = False) -> "Detections":
        found = object.__new__(cls)  # the checks would take as long as scanning a thumbnail does
        vars(found).update(boxes=np.zeros((0, 4)), scores=np.zeros(0), labels=np.zeros(0, "U1"))
        if turned:
            vars(found).update(rectangles=np.zeros((0, 5)))
        return found

    @property
    def corners(self) -> Array:
        """(n, 4, 2): the object's own top left, top right, bottom right and bottom left. If upright, the box's."""
        return box_corners(self.boxes) if self.rectangles is None else rectangle_corners(self.rectangles)

    @property
    def angles(self) -> Array:
        """(n,) degrees from -180 to 180, anticlockwise as seen. They are 0 for an upright model."""
        return np.zeros(len(self)) if self.rectangles is None else wrapped(self.rectangles[:, 4])

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float64).reshape(-1, 4))
        object.__setattr__(self, "scores", np.asarray(self.scores, np.float64).reshape(-1))
        object.__setattr__(self, "labels", np.asarray(self.labels, np.str_).reshape(-1))
        if self.rectangles is not None:
            object.__setattr__(self, "rectangles", np.asarray(self.rectangles, np.float64).reshape(len(self.boxes), 5))
        if not len(self.boxes) == len(self.scores) == len(self.labels):
            raise HandcraftError(f"{len(self.boxes)} boxes, {len(self.scores)} scores and {len(self.labels)} labels")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: int | slice | Sequence[int] | Array) -> "Detections":
        rectangles = None if self.rectangles is None else self.rectangles[which]
        return Detections(self.boxes[which], self.scores[which], self.labels[which], rectangles, self.source)

    def _repr_html_(self) -> str:
        return str(dispatch("html", self))

    def records(self) -> list[dict[str, Any]]:
        """One plain dictionary for each object, as `--json` prints them."""
        rows = zip(self.boxes.round(2).tolist(), self.scores.round(6).tolist(), self.labels.tolist(), strict=True)
        records = [{"box": box, "score": score, "label": label} for box, score, label in rows]
        if self.rectangles is not None:
            poses = zip(records, self.corners.round(3).tolist(), self.angles.round(3).tolist(), strict=True)
            records = [record | {"corners": corners, "angle": angle} for record, corners, angle in poses]
        return records


def areas(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def checked_corners(box: Sequence[float]) -> Array:
    """A user's (x1, y1, x2, y2) as four floats."""
    if not np.iterable(box) or len(box) != 4:
        raise HandcraftError(f"box must be (x1, y1, x2, y2), not {box!r}")
    return np.array([real_number("each side of box", side, -1e9, 1e9) for side in box])


def intersections(first: Array, second: Array) -> Array:
    """The area that each box of `first` (rows) shares with each of `second` (columns)."""
    sides = np.minimum(first[:, None, 2:], second[..., 2:]) - np.maximum(first[:, None, :2], second[..., :2])
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def iou(first: Array, second: Array) -> Array:
    """Intersection over union of each box of `first` (rows) with each of `second` (columns)."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)
