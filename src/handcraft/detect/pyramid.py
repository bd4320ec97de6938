"""The pyramid: which sizes of an image are scanned, and where their windows lie in the original."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from handcraft.image.resize import Region, halve, resize_parts
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array, frozen

_OCTAVE_AREAS = 4.0 ** np.arange(1, 32)  # of an octave's pixel, from the second octave on


class Level(NamedTuple):
    octave: int  # it is resized from the image halved this many times
    size: tuple[int, int]
    region: Region  # the part that is scanned; beyond the level, its edges repeat
    scale: tuple[float, float]  # image pixels to one of its own, across and down
    step: int = 1  # between a cascade's windows


class Hits(NamedTuple):
    """The windows that a scorer accepts, in an order that does not depend on the threads."""

    levels: Array
    x: Array  # of the window's corner in its level's pixels; negative in the padding
    y: Array
    scores: Array

    def take(self, which: Any) -> "Hits":
        return Hits(*(column[which] for column in self))


NO_HITS = Hits(frozen([], np.int64), frozen([], np.int64), frozen([], np.int64), frozen([]))


class Pyramid:
    """An image's planes (see `to_planes`), with their octaves made on demand."""

    def __init__(self, planes: Array) -> None:
        self.size = planes.shape[2], planes.shape[1]
        self._octaves = {0: planes if (flags := planes.flags).c_contiguous and not flags.writeable else frozen(planes)}

    def octave(self, index: int) -> Array:
        """(planes, height, width) of the image halved `index` times."""
        if index not in self._octaves:
            self._octaves[index] = frozen(halve(self.octave(index - 1)))
        return self._octaves[index]

    def cut(self, levels: Sequence[Level], hits: Hits, window: tuple[int, int], margin: int) -> Array:
        """(n, planes, rows, columns): the very pixels that a scan saw in and around each hit's window."""
        size = window[0] + 2 * margin, window[1] + 2 * margin
        places = np.array([(level.octave, *level.size) for level in levels]).reshape(-1, 3)[hits.levels]
        places = np.column_stack([places, hits.x - margin, hits.y - margin])
        return self._by_octave(
            places[:, 0], size, lambda planes, _, which: resize_parts(planes, places[which, 1:], size)
        )

    def warp(self, maps: Array, size: tuple[int, int]) -> Array:
        """Patches through affine maps (see `warp`), each from the octave that a level of its scale comes from."""
        areas = np.abs(maps[:, 0, 0] * maps[:, 1, 1] - maps[:, 0, 1] * maps[:, 1, 0])
        octaves = _OCTAVE_AREAS[: min(self.size).bit_length() - 1].searchsorted(areas, "right")
        return self._by_octave(octaves, size, lambda planes, index, which: warp(planes, maps[which] / 2**index, size))

    def _by_octave(self, octaves: Array, size: tuple[int, int], cut: Callable[[Array, int, Any], Array]) -> Array:
        if len(used := set(octaves.tolist())) == 1:
            return cut(self.octave(index := used.pop()), index, slice(None))
        patches = np.empty((len(octaves), len(self._octaves[0]), size[1], size[0]), np.uint8)
        for index in used:
            which = octaves == index
            patches[which] = cut(self.octave(index), index, which)
        return patches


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
    if positions > 0 and columns * rows <= pixels:
        return [(left, top, columns, (positions - 1) * step + window_height)]
    wanted = max(pixels // columns, 6 * window_height) // step
    each = -(-positions // max(1, round(positions / wanted)))
    firsts = range(0, positions, max(each, 1))
    return [(left, top + at * step, columns, (min(each, positions - at) - 1) * step + window_height) for at in firsts]


def split_columns(region: Region, window_width: int, step: int, width: int) -> list[Region]:
    """Likewise into strips about `width` wide."""
    left, top, columns, rows = region
    turned = split_rows((top, left, rows, columns), window_width, step, width * rows)
    return [(left, top, columns, rows) for top, left, rows, columns in turned]


def gather_bands(
    levels: Sequence[Level], bands_of: Callable[[Level], list[Region]], pixels: int
) -> list[list[tuple[int, Region]]]:
    """Jobs of at least `pixels` pixels, each a list of (level's index, band) that share an octave and a step."""
    jobs: list[list[tuple[int, Region]]] = []
    area, kind = 0, None
    for index, level in enumerate(levels):
        for region in bands_of(level):
            if area > pixels or kind != (level.octave, level.step):
                jobs.append([])
                area, kind = 0, (level.octave, level.step)
            jobs[-1].append((index, region))
            area += region[2] * region[3]
    return jobs


def hit_boxes(hits: Hits, levels: Sequence[Level], box: Sequence[float] | Array) -> Array:
    """Where `box` (x1 y1 x2 y2 in the window) lies in the image, for each hit."""
    corners = np.array([hits.x, hits.y, hits.x, hits.y]).T + box
    return corners * _level_scales(tuple(levels))[hits.levels]


@lru_cache(maxsize=64)
def _level_scales(levels: tuple[Level, ...]) -> Array:
    return frozen(np.reshape([level.scale * 2 for level in levels], (-1, 4)))
