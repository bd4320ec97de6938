"""Training images, decoded once and kept no larger than the scan needs, within a memory budget."""

import math
import threading
from typing import NamedTuple

from handcraft.datasets.dataset import Sample
from handcraft.detect.pyramid import Pyramid
from handcraft.image.planes import to_planes
from handcraft.kernels.buffers import Array

_KEPT_BYTES = 500 << 20  # beyond this, images are decoded again when needed
_LARGEST_BACKGROUND = 2_000_000  # pixels


class Scene(NamedTuple):
    planes: Array
    shrink: int  # image pixels to one of these


class Scenes:
    def __init__(self, colour: bool, finest_scale: float) -> None:
        self.colour = colour
        self._octave = max(0, math.floor(math.log2(finest_scale)))
        self._kept: dict[Sample, Scene] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def __getitem__(self, sample: Sample) -> Scene:
        if scene := self._kept.get(sample):
            return scene
        octave = self._octave if len(sample.boxes) else 0  # a background serves at any scale
        while not len(sample.boxes) and math.prod(sample.size) >> 2 * octave > _LARGEST_BACKGROUND:
            octave += 1
        octave = min(octave, min(sample.size).bit_length() - 1)
        scene = Scene(Pyramid(to_planes(sample.pixels(), colour=self.colour)).octave(octave), 2**octave)
        with self._lock:
            if self._bytes + scene.planes.nbytes <= _KEPT_BYTES:
                self._bytes += scene.planes.nbytes
                self._kept[sample] = scene
        return scene
