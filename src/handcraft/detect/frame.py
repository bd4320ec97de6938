"""How an object sits in a window."""

import math
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import require
from handcraft.kernels.buffers import Array

_UNMOVED = np.eye(2)


@dataclass(frozen=True)
class WindowLayout:
    """The object is centred in the window. It may be the larger of the two."""

    window: tuple[int, int]
    object: tuple[float, float]  # its width and height, in the window's pixels
    turning: bool = False  # it lies at any angle, so its size is its box's diagonal, which turning changes least

    def __post_init__(self) -> None:
        require(
            len(self.window) == 2 and all(isinstance(side, int) and 0 < side <= 512 for side in self.window),
            "its window is out of range",
        )
        pairs = zip(self.object, self.window, strict=True)
        require(all(side / 16 <= size <= 2 * side for size, side in pairs), "its object does not fit its window")
        vars(self).update(window=tuple(self.window), object=tuple(map(float, self.object)), turning=bool(self.turning))

    @property
    def box(self) -> tuple[float, float, float, float]:
        (width, height), (across, down) = self.window, self.object
        return (width - across) / 2, (height - down) / 2, (width + across) / 2, (height + down) / 2

    def scales(self, boxes: Array) -> Array:
        """The scale at which each box is the object."""
        width, height = (boxes[:, 2:] - boxes[:, :2]).T
        if self.turning:
            return np.hypot(width, height) / math.hypot(*self.object)
        return np.sqrt(width * height / math.prod(self.object))

    def fitted(self, boxes: Array) -> Array:
        """The boxes in the object's own proportions."""
        return centred_boxes(centres(boxes), self.scales(boxes)[:, None] * self.object)

    def maps(self, boxes: Array, margin: int, linear: Array | None = None, shift: Array | float = 0.0) -> Array:
        """Affine maps (see `warp`) for patches of each box's window and a margin.

        `linear` (n, 2, 2) and `shift` (n, 2) first move the window about its centre, in its own pixels.
        """
        maps = np.empty((len(boxes), 2, 3))
        linear = maps[..., :2] = self.scales(boxes)[:, None, None] * (_UNMOVED if linear is None else linear)
        middle = np.array([side / 2 + margin for side in self.window]) + shift
        maps[..., 2] = centres(boxes) - (linear @ middle[..., None])[..., 0]
        return maps

    def patch_size(self, margin: int) -> tuple[int, int]:
        return self.window[0] + 2 * margin, self.window[1] + 2 * margin


def centres(boxes: Array) -> Array:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def centred_boxes(middles: Array, sizes: Array) -> Array:
    return np.concatenate([middles - sizes / 2, middles + sizes / 2], axis=1)
