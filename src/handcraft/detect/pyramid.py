"""The pyramid: which sizes of an image are scanned, and where their windows lie in the original."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.detect.scorer import Hits
from handcraft.image.grey import to_grey
from handcraft.image.resize import Region, halve, resize
from handcraft.kernels.buffers import Array, frozen


class Level(NamedTuple):
    octave: int  # it is resized from the image halved this many times
    size: tuple[int, int]
    region: Region  # the part that is scanned; beyond the level, its edges repeat
    scale: tuple[float, float]  # image pixels to one of its own, across and down
    step: int = 1  # between a cascade's windows


class Pyramid:
    """An image as planes (one grey, or red, green and blue), with its octaves made on demand."""

    def __init__(self, pixels: Array, *, colour: bool = False) -> None:
        self.size = pixels.shape[1], pixels.shape[0]
        if not colour:
            planes = to_grey(pixels)[None]
        else:
            planes = np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 else np.stack([pixels] * 3)
        self._octaves = {0: frozen(planes)}

    def octave(self, index: int) -> Array:
        """(planes, height, width) of the image halved `index` times."""
        if index not in self._octaves:
            self._octaves[index] = frozen(halve(self.octave(index - 1)))
        return self._octaves[index]

    def cut(self, level: Level, region: Region) -> Array:
        """(planes, rows, columns) of a level: the very pixels that a scan sees there."""
        return np.stack([resize(plane, *level.size, region) for plane in self.octave(level.octave)])


def level_at(size: tuple[int, int], scale: float, padding: tuple[int, int], step: int = 1) -> Level:
    """The level of an image of `size` that is about `scale` times smaller."""
    octave = min(max(0, math.floor(math.log2(scale) + 1e-9)), min(size).bit_length() - 1)
    width, height = (max(1, round((side >> octave) * 2**octave / scale)) for side in size)
    scales = (size[0] >> octave << octave) / width, (size[1] >> octave << octave) / height
    region = -padding[0], -padding[1], width + 2 * padding[0], height + 2 * padding[1]
    return Level(octave, (width, height), region, scales, step)


def split_rows(region: Region, window_height: int, step: int, pixels: int) -> list[Region]:
    """Cut a region into bands of about `pixels` pixels, which overlap so that each window lies in exactly one."""
    left, top, columns, rows = region
    positions = (rows - window_height) // step + 1
    wanted = max(pixels // columns, 6 * window_height) // step
    each = -(-positions // max(1, round(positions / wanted)))
    firsts = range(0, positions, max(each, 1))
    return [(left, top + at * step, columns, (min(each, positions - at) - 1) * step + window_height) for at in firsts]


def hit_boxes(hits: Hits, levels: Sequence[Level], box: Sequence[float]) -> Array:
    """Where `box` (x1 y1 x2 y2 in the window) lies in the image, for each hit."""
    scales = np.array([level.scale * 2 for level in levels]).reshape(-1, 4)
    return (np.stack([hits.x, hits.y, hits.x, hits.y], axis=1) + np.asarray(box)) * scales[hits.levels]
