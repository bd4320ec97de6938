"""Training the regression that fits boxes to their objects."""

import numpy as np
from threadpoolctl import threadpool_limits

from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.frame import WindowLayout
from handcraft.detect.refine import Refiner, pooled_channels
from handcraft.kernels.buffers import Array
from handcraft.train.detect.objects import Objects
from handcraft.train.detect.positives import Jitter, cut_positives, draw_poses
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.views import View

_SAMPLES = 3000
_RIDGE = 30  # the variance of the noise that each pooled channel is taken to have


def train_refiner(view: View, objects: Objects, scenes: Scenes, random: np.random.Generator) -> Refiner:
    frame = view.frame
    side = float(np.sqrt(np.prod(frame.object)))
    poses = draw_poses(view, objects, _SAMPLES, Jitter(shift=0.1 * side, scale=0.2, angle=3, stretch=0.1), random)
    values = pooled_channels(cut_positives(view, poses, scenes, MARGIN, random))
    # The object is taken for the ellipse in its box, so that the box can follow it through any turn.
    sizes = poses.objects.sizes / frame.scales(poses.objects.boxes)[:, None]
    lean = _leans(poses.objects, scenes) if frame.turning else np.zeros(_SAMPLES)
    ellipses = sizes[:, :, None] * sizes[:, None] * np.where(np.eye(2, dtype=bool), 1, lean[:, None, None])
    back = np.linalg.inv(poses.linear)
    seen = np.sqrt(np.einsum("nij,njk,nik->ni", back, ellipses, back))
    targets = np.hstack([poses.shift / frame.object, np.log(seen / frame.object)])
    mean = values.mean(axis=0)
    values -= mean
    with threadpool_limits(1):  # a sum's rounding would depend on the number of threads
        gram = (values.T @ values).astype(np.float64) + _RIDGE * _SAMPLES * np.eye(len(mean))
        weights = np.linalg.solve(gram, values.T @ targets.astype(np.float32)).T
    limits = np.array([targets.min(axis=0), targets.max(axis=0)]).clip(-4, 4)
    return Refiner(frame, scenes.colour, weights, targets.mean(axis=0) - (weights * mean).sum(axis=1), limits)


def _leans(objects: Objects, scenes: Scenes) -> Array:
    """Which diagonal of its box each object lies along, from -1 to 1, judged by the directions of its edges."""
    side = 24
    stretch = (objects.sizes / np.sqrt(objects.sizes.prod(axis=1, keepdims=True)))[:, :, None] * np.eye(2)
    maps = WindowLayout((side, side), (side, side)).maps(objects.boxes, 1, stretch)
    grey = objects.cut(scenes, maps, (side + 2, side + 2))[:, 0].astype(np.float32)
    across, down = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
    energy = across**2 + down**2
    y, x = np.indices((side, side)) - (side - 1) / 2
    moments = [(energy * product).sum(axis=(1, 2)) for product in (x * y, x * x, y * y)]
    return (moments[0] / np.sqrt(moments[1] * moments[2] + 1e-9)).clip(-0.97, 0.97)
