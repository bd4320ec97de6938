"""Labelled objects as parallel arrays, and cutting patches around them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.pyramid import Pyramid
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.train.detect.scenes import Scenes


class Objects(NamedTuple):
    samples: Array  # of Sample; an image's objects are neighbours
    boxes: Array

    def take(self, which: Any) -> "Objects":
        return Objects(self.samples[which], self.boxes[which])

    def within(self, samples: Sequence[Sample]) -> "Objects":
        wanted = set(samples)
        return self.take(np.array([sample in wanted for sample in self.samples], bool))

    @property
    def sizes(self) -> Array:
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def room(self) -> Array:
        """The pixels between each box and its image's left, top, right and bottom edges."""
        images = np.array([sample.size for sample in self.samples]).reshape(-1, 2)
        return np.hstack([self.boxes[:, :2], images - self.boxes[:, 2:]])

    def cut(self, scenes: Scenes, maps: Array, size: tuple[int, int]) -> Array:
        """A patch for each object, through its affine map."""
        patches = np.empty((len(maps), 3 if scenes.colour else 1, size[1], size[0]), np.uint8)
        bounds = np.flatnonzero(np.r_[True, self.samples[1:] != self.samples[:-1], True]).tolist() if len(maps) else [0]

        def fill(images: slice) -> None:
            for start, end in zip(bounds[images], bounds[images.start + 1 :][:16], strict=False):
                planes, shrink = scenes[self.samples[start]]
                patches[start:end] = Pyramid(planes).warp(maps[start:end] / shrink, size)

        parallel_map(fill, chunks(len(bounds) - 1, min(16, 1 + len(bounds) // 16)))
        return patches


def objects_of(samples: Sequence[Sample], label: str) -> Objects:
    found = [
        (sample, box)
        for sample in samples
        for box, name, ignored in zip(sample.boxes, sample.labels, sample.ignored, strict=True)
        if name == label and not ignored
    ]
    return Objects(np.array([each[0] for each in found], object), np.array([each[1] for each in found]).reshape(-1, 4))
