"""The features that a classifier can have in C. Each function adds the tables of all the parts of its kind.

It gives what each of them needs, and stops short at settings that the C code lacks.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from handcraft.export.c_source import CProgram
from handcraft.features import spots
from handcraft.features.color.feature import ColorHistogram
from handcraft.features.hog.cells import byte_thresholds
from handcraft.features.hog.feature import HOG
from handcraft.features.lbp.circle import Circle, circle
from handcraft.features.lbp.feature import LBP
from handcraft.features.lbp.labels import METHODS, UNIFORM, label_count, write_labels
from handcraft.image.hsv import HUES
from handcraft.kernels.buffers import Array

_POINTS = 8
_LBP_UNIT = 1 << 23  # of a bilinear sample's weights: the most that leaves a difference of bytes in 32 bits
_SPOT_UNIT = 2048  # of logarithms, nine of which fit 16 bits


class Needs(NamedTuple):
    describer: tuple[str, str]  # its C function, and that one's settings
    work: int  # bytes
    histograms: float  # or blocks. Each adds at most 1 to the vector's sum of squares.
    instructions: float  # for a pixel
    per_column: int = 0  # more bytes, for each of the image's
    halves: bool = False  # whether it keeps the image at half size


def _add_lbp(program: CProgram, parts: Sequence[Any]) -> Iterable[Needs]:
    if any(part.feature.points != _POINTS or part.feature.method == "var" for part in parts):
        return []
    circles: list[tuple[object, ...]] = []
    settings, needs, uniform = [], [], label_count(_POINTS, UNIFORM)
    for index, feature in enumerate(part.feature for part in parts):
        method, radii = METHODS.index(feature.method), [radius for _, radius in feature.circles]
        (rows, columns), bins = feature.layout[0], int(_bins(method, circle(_POINTS, 1)).max()) + 1
        span = 2 * bins + uniform**2 if feature.completed else bins
        settings.append((len(circles), len(radii), feature.levels, rows, columns, bins, span))
        for radius in radii:
            points = circle(_POINTS, radius)
            names = f"lbp_points_{len(circles)}", f"lbp_bins_{method}_{'_'.join(map(str, points.bits))}"
            weights = np.rint(points.weights / points.weights.sum(axis=1, keepdims=True) * _LBP_UNIT)
            weights[:, 2] += _LBP_UNIT - weights.sum(axis=1)  # flat areas must tie
            program.table(names[0], np.hstack([points.places[:, 2:], weights]), np.int32)
            if all(names[1] not in other for other in circles):
                program.table(names[1], [_bins(method, points), _bins(UNIFORM, points)], np.uint8)
            small, margin = points.reach * (radius in (1, 2)), points.reach * (feature.border == "skip")
            circles.append((*names, small, points.reach, margin, max(round(radius), 1)))
        reach = max(circle(_POINTS, radius).reach for radius in radii)
        work = 4 * span * columns + (2 * reach + 2) * (2 * reach + 4)
        instructions = len(radii) * (170 if feature.completed else 150) * sum(0.25**n for n in range(feature.levels))
        describer = "describe_lbp", f"&lbp_parts[{index}]"
        needs.append(Needs(describer, work, feature.histograms, instructions, 2 * reach + 2, feature.levels > 1))
    program.define(LBP_CIRCLES=tuple(circles), LBP_PARTS=tuple(settings), LBP_UNIFORM_BINS=uniform, LBP_UNIT=_LBP_UNIT)
    program.sources += ["common/halve.c", "classify/lbp.c"]
    return needs


def _bins(method: int, points: Circle) -> Array:
    """The bin of each of C's codes, whose bits are set for the darker points, the first one highest."""
    lighter = 1 - np.unpackbits(np.arange(2**_POINTS, dtype=np.uint8)[:, None], axis=1)
    codes, labels = (lighter @ points.bits).astype(np.uint32), np.empty(2**_POINTS, np.uint32)
    write_labels(codes.reshape(1, -1), 0, len(labels), _POINTS, method, labels, 0)
    return np.unique(labels, return_inverse=True)[1]  # labels that no code has get no bin


def _add_hog(program: CProgram, parts: Sequence[Any]) -> Iterable[Needs]:
    part, feature = parts[0], parts[0].feature
    usual = (feature.convention, feature.norm) == ("skimage", "L2-Hys")
    if not (usual and part.size) or feature.size or feature.gamma or part.root:
        return
    cell, block, bins, _, clip, _, signed = feature.hard_bins
    program.define(HOG_CELL_X=cell[0], HOG_CELL_Y=cell[1], HOG_BLOCK_X=block[0], HOG_BLOCK_Y=block[1])
    program.define(HOG_BINS=bins, HOG_CLIP=np.float32(clip), HOG_SIGNED=signed)
    program.table("hog_edges", np.append(byte_thresholds(bins, signed)[::8][: bins - 1], 4), np.float32)
    program.sources += ["common/block_norm.c", "classify/hog.c"]
    blocks = math.prod(side // each - cells + 1 for side, each, cells in zip(part.size, cell, block, strict=True))
    work = 4 * bins * (math.prod(part.size) // math.prod(cell) + math.prod(block))
    yield Needs(("describe_hog", "NULL"), work, blocks, 250 if program.colour else 130)


def _add_color(program: CProgram, parts: Sequence[Any]) -> Iterable[Needs]:
    if (feature := parts[0].feature).space == "lab":
        return
    bins, (columns, rows) = math.prod(feature.channel_bins), feature.regions
    program.define(HUES=HUES, COLOR_HSV=feature.space != "rgb", COLOR_BINS=bins, COLOR_COLUMNS=columns, COLOR_ROWS=rows)
    program.table("color_tables", feature.binning.tables // feature.binning.copies)
    program.sources.append("classify/color.c")
    yield Needs(("describe_color", "NULL"), 4 * bins, columns * rows, 100)


def _add_spots(program: CProgram, parts: Sequence[Any]) -> Iterable[Needs]:
    if parts[0].root:
        return
    levels = parts[0].feature.levels
    program.define(SPOT_LEVELS=levels, SPOT_DIRECTIONS=spots._DIRECTIONS, SPOT_REACH=spots._REACH)
    program.floats(SPOT_UNIT=_SPOT_UNIT, SPOT_FAINTEST=spots._FAINTEST)
    program.table("spot_filters", spots._FILTERS, np.int8)
    program.table("spot_logarithms", np.rint((spots._LOGARITHMS - spots._LOGARITHMS[0]) * _SPOT_UNIT), np.uint16)
    program.sources += ["common/halve.c", "classify/spots.c"]
    yield Needs(("describe_spots", "NULL"), 0, 4 * 10 * levels, 650, per_column=37, halves=True)


DESCRIBERS: dict[type, Callable[[CProgram, Sequence[Any]], Iterable[Needs]]] = {
    LBP: _add_lbp,
    HOG: _add_hog,
    ColorHistogram: _add_color,
    spots.Spots: _add_spots,
}
