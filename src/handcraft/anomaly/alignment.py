"""Finding a part's pose, so that it can be judged lying as it did in training.

A rigid part is found by its edges (`detect.shape`). One whose edges vary, such as a screw whose thread starts anywhere,
or one that is too damaged for that, is found by its coarse look: its mean picture is tried at each angle around the
middle of what stands out from the background, and the best few poses are refined by the inverse compositional form of
Lucas and Kanade's method (Baker and Matthews, 2004).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.core.arguments import flag, require, settle, whole_number
from handcraft.detect.shape.match import Levels, match
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.image.resize import halve
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked

SURE_MATCH = 0.6
MOST_LOOK = 1 << 14  # pixels
_ANGLE_STEP = 8  # degrees
_FOLLOWED = 4


@dataclass(frozen=True, eq=False)
class Alignment(Checked):
    """A pose is the (x, y) of the window's centre in the resized image, and its angle in degrees, anticlockwise."""

    look: Array  # the mean grey window, halved `level` times
    level: int
    home: Array  # the usual pose
    swing: int  # how many degrees it may be turned from there
    stands_out: bool  # from a plain background
    template: ShapeTemplate | None = None  # centred on the window

    def __post_init__(self) -> None:
        shape = np.shape(self.look)
        require(len(shape) == 2 and min(shape) >= 4 and math.prod(shape) <= MOST_LOOK, "its part's look is damaged")
        require(isinstance(self.template, ShapeTemplate | None), "its part's shape is damaged")
        self._freeze(look=(np.uint8, shape), home=(np.float32, (3,)))
        settle(self, level=whole_number("level", self.level, 0, 8))
        settle(self, swing=whole_number("swing", self.swing, 0, 180), stands_out=flag("stands_out", self.stands_out))

    @property
    def turns(self) -> bool:
        """Whether the part may lie at any angle."""
        return self.swing == 180

    @cached_property
    def _looks(self) -> tuple["_Look", "_Look", Array]:
        offset = _middle(self.look) - np.divide(self.look.shape[::-1], 2)
        return (
            _Look(halve(self.look), self.level + 1, self.swing),
            _Look(self.look, self.level, self.swing),
            offset * 2**self.level,
        )

    def pose(self, grey: Array) -> Array:
        if self.template and len(found := match([self.template], grey, SURE_MATCH).rectangles):
            return np.asarray(found[0, [0, 1, 4]])
        (coarse, fine, offset), levels, poses = self._looks, Levels(grey), self.home[None].astype(float)
        if not (small := levels[coarse.level]).size:
            return np.asarray(poses[0])
        if self.stands_out:
            angles = poses[0, 2] + (np.arange(0, 360, _ANGLE_STEP) if self.turns else np.zeros(1))
            tried = np.column_stack([_middle(small) * 2**coarse.level - _turns(angles) @ offset, angles])
            likeness = coarse.likeness(small, tried)
            peaks = np.flatnonzero((likeness >= np.roll(likeness, 1)) & (likeness >= np.roll(likeness, -1)))
            poses = np.vstack(
                [tried[peaks[np.argsort(-likeness[peaks], kind="stable")[:_FOLLOWED]]], poses][: 2 - self.turns]
            )
        poses = coarse.refined(small, poses, 5)
        poses = poses[np.argsort(-coarse.likeness(small, poses), kind="stable")[:2]]
        poses = fine.refined(levels[fine.level], poses, 3)
        return np.asarray(poses[fine.likeness(levels[fine.level], poses).argmax()])


def window_maps(poses: Array, window: tuple[int, int]) -> Array:
    """(n, 2, 3): from a window of that width and height to the image, for (n, 3) poses."""
    turns = _turns(poses[:, 2])
    return np.concatenate([turns, (poses[:, :2] - turns @ window / 2)[..., None]], axis=2)


def _turns(angles: Array) -> Array:
    cosines, sines = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    return np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 1)


def _middle(grey: Array) -> Array:
    """The (x, y) centroid of what differs much from the image's rim."""
    contrast = abs(grey - np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])))
    weights = (contrast / (np.square(contrast).sum() / (contrast.sum() + 1e-6) + 1e-6) - 0.5).clip(0, 0.3) + 1e-9
    return np.array([np.average(np.arange(len(sums)) + 0.5, weights=sums) for sums in (weights.sum(0), weights.sum(1))])


class _Look:
    """The mean picture on one level. Brightness and contrast are taken out of all comparisons."""

    def __init__(self, picture: Array, level: int, swing: int) -> None:
        self.level, self._size = level, (picture.shape[1], len(picture))
        values = picture - picture.mean()
        norm = np.linalg.norm(values) + 1e-6
        down, across = np.gradient(values / norm)
        y, x = np.indices(picture.shape) + 0.5 - np.divide(picture.shape, 2)[:, None, None]
        self._radius, self._unit = max(picture.shape) / 3, (values / norm).ravel()
        slopes = np.stack([across, down, (across * y - down * x) * (swing > 0) / self._radius]).reshape(3, -1)
        slopes -= slopes.mean(axis=1, keepdims=True) + np.outer(slopes @ self._unit, self._unit)
        normal = slopes @ slopes.T
        steps = np.linalg.solve(normal + np.eye(3) * (0.01 * normal.trace() + 1e-12), slopes)  # a disc has no angle
        self._probes = np.vstack([self._unit, steps]).astype(np.float32)

    def _windows(self, image: Array, poses: Array) -> Array:
        maps = window_maps(poses / (2**self.level, 2**self.level, 1), self._size)
        windows = warp(image[None], maps, self._size).reshape(len(poses), -1).astype(np.float32)
        windows -= windows.mean(axis=1, keepdims=True)
        return np.asarray(windows / (np.sqrt(np.einsum("ij,ij->i", windows, windows))[:, None] + np.float32(1e-6)))

    def likeness(self, image: Array, poses: Array) -> Array:
        return np.asarray(np.einsum("ij,j->i", self._windows(image, poses), self._probes[0]))

    def refined(self, image: Array, poses: Array, rounds: int) -> Array:
        poses = poses.copy()
        for _ in range(rounds):
            found = np.einsum("ij,kj->ik", self._windows(image, poses), self._probes)
            steps = (found[:, 1:] / np.maximum(found[:, :1], 0.5)).clip(-1.5, 1.5)
            poses[:, :2] -= (_turns(poses[:, 2]) @ steps[:, :2, None])[..., 0] * 2**self.level
            poses[:, 2] -= np.degrees(steps[:, 2] / self._radius)
        return poses
