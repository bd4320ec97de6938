"""Fitting boxes to their objects, by a linear regression on the channels around each."""

import math
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.channels.compute import MARGIN, channel_count, patch_channels
from handcraft.detect.frame import WindowLayout, centred_boxes, centres
from handcraft.detect.pyramid import Pyramid
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked
from handcraft.kernels.threads import chunks

_BATCH_PIXELS = 1 << 22


def pooled_channels(patches: Array) -> Array:
    """One float32 row for each patch: its channels' means over 4×4 pixels."""
    pooled = halve(patch_channels(patches).view(np.uint8))
    return pooled.reshape(len(pooled), math.prod(pooled.shape[1:])).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Refiner(Checked):
    """Predicts the shift of the centre, as a share of the object, and the logarithms of the changes in size."""

    frame: WindowLayout
    colour: bool
    weights: Array  # (4, pooled cells)
    bias: Array
    limits: Array  # (2, 4) the least and the most that training saw

    def __post_init__(self) -> None:
        require(isinstance(self.frame, WindowLayout) and min(self.frame.window) >= 4, "its refiner has no frame")
        vars(self).update(colour=bool(self.colour))
        cells = channel_count(self.colour) * (self.frame.window[0] // 4) * (self.frame.window[1] // 4)
        self._freeze(weights=(np.float32, (4, cells)), bias=(np.float32, (4,)), limits=(np.float32, (2, 4)))
        require(np.abs(self.limits).max() < 8, "its refiner's limits are out of range")

    def refine(self, pyramid: Pyramid, boxes: Array) -> Array:
        batches = chunks(len(boxes), _BATCH_PIXELS // math.prod(self.frame.window))
        if len(batches) == 1:
            return self._refine(pyramid, boxes)
        return np.concatenate([boxes[:0], *(self._refine(pyramid, boxes[batch]) for batch in batches)])

    def _refine(self, pyramid: Pyramid, boxes: Array) -> Array:
        patches = pyramid.warp(self.frame.maps(boxes, MARGIN), self.frame.patch_size(MARGIN))
        values = pooled_channels(patches[:, : 3 if self.colour else 1])
        changes = np.einsum("nc,kc->nk", values, self.weights) + self.bias
        changes = np.minimum(np.maximum(changes, self.limits[0]), self.limits[1])
        sizes = self.frame.scales(boxes)[:, None] * self.frame.object
        return centred_boxes(centres(boxes) + changes[:, :2] * sizes, sizes * np.exp(changes[:, 2:]))
