"""Finding the flips and quarter turns under which a class looks the same, which multiply its examples for free."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.frame import WindowLayout
from handcraft.detect.refine import pooled_channels
from handcraft.kernels.buffers import Array
from handcraft.train.detect.scenes import Scenes
from handcraft.train.detect.views import View

IDENTITY, MIRROR, UPSIDE_DOWN, TRANSPOSE = np.array(
    [[[1, 0], [0, 1]], [[-1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]], float
)
_COMPARED = 100  # objects of each view
# How much further from its nearest neighbour a flipped example may lie. Most things come both ways round.
_TOLERANCES = {"mirror": 1.5, "other": 1.05}


def with_symmetries(views: Sequence[View], scenes: Scenes) -> list[View]:
    looks = [_looks(view, scenes) for view in views]
    settled = []
    for view, (plain, *changed) in zip(views, looks, strict=True):
        rivals = [other[0] for each, other in zip(views, looks, strict=True) if each.label != view.label]
        own = _nearest(plain, plain, skip_self=True)
        kept = []
        for flip, flipped in zip((MIRROR, UPSIDE_DOWN, TRANSPOSE), changed, strict=True):
            distance = _nearest(flipped, plain, skip_self=True)
            tolerance = _TOLERANCES["mirror" if flip is MIRROR else "other"]
            confused = any(_nearest(flipped, rival) < min(distance, 0.9 * _nearest(plain, rival)) for rival in rivals)
            square = abs(np.log(view.frame.object[0] / view.frame.object[1])) < 0.15
            if (
                distance <= tolerance * own
                and not confused
                and (square or flip is not TRANSPOSE)
                and (len(plain) >= 5 or flip is MIRROR)
            ):
                kept.append(flip)
        settled.append(replace(view, symmetries=_generated(kept)))
    return settled


def _generated(flips: list[Array]) -> Array:
    group = IDENTITY[None]
    for flip in flips * 2:
        group = np.unique(np.concatenate([group, group @ flip]) + 0.0, axis=0)
    return group


def _looks(view: View, scenes: Scenes) -> list[Array]:
    """Some objects' channels, stretched to a square: as they are, and under each flip."""
    objects = view.objects.take(slice(None, None, -(-len(view.objects.boxes) // _COMPARED)))
    frame = WindowLayout((24, 24), (24, 24))
    stretch = (objects.sizes / np.sqrt(objects.sizes.prod(axis=1, keepdims=True)))[:, :, None] * np.eye(2)
    patches = objects.cut(scenes, frame.maps(objects.boxes, MARGIN, stretch), frame.patch_size(MARGIN))
    forms = patches, patches[..., ::-1], patches[..., ::-1, :], patches.swapaxes(2, 3)
    return [
        pooled_channels(form).reshape(len(form), -1, 36)[:, 2:].reshape(len(form), -1).astype(np.int64)
        for form in forms
    ]


def _nearest(queries: Array, others: Array, *, skip_self: bool = False) -> float:
    """The median squared distance to the nearest of `others`."""
    distances = ((queries**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * queries @ others.T).astype(float)
    if skip_self:
        np.fill_diagonal(distances, 1e18)
    return float(np.median(distances.min(axis=1)))
