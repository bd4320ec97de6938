"""A classifier's constants and tables for C."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.export.c_source import CProgram
from handcraft.features.color.feature import ColorHistogram
from handcraft.features.hog.cells import byte_thresholds
from handcraft.features.hog.feature import HOG
from handcraft.features.lbp.circle import TIE_MARGIN, UNIT, circle
from handcraft.features.lbp.feature import LBP
from handcraft.features.lbp.labels import METHODS, UNIFORM, label_count, write_labels
from handcraft.image.hsv import HUES
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import Linear
from handcraft.models.classifier import Classifier
from handcraft.models.familiar import FamiliarRange
from handcraft.models.preprocessing import Part

_CODE_BYTES = 8_000
_POINTS = 8
_SMALL_FLASH = 56_000  # what a device with 64 kB has left for weights
_BYTE_ERROR = 0.06  # in log odds: the most that 8-bit weights may be expected to move a score
_ALIGNMENTS = 64


class _Needs(NamedTuple):
    work: int  # bytes
    histograms: int  # or blocks. Each adds at most 1 to the vector's sum of squares.


def classifier_program(classifier: Classifier) -> CProgram:
    parts, preprocessing, scorer = classifier.parts, classifier.preprocessing, classifier.scorer
    refusal = HandcraftError(
        f"a classifier by {classifier.method} cannot be exported to C; train one with --method lbp, --method hog "
        "or --method color (or several, as in lbp+color) and a linear classifier, which is the default"
    )
    # By the exact class, since a user's subclass computes something else.
    kinds = [type(part.feature) for part in parts]
    if not (set(kinds) <= _DESCRIBERS.keys() and len(set(kinds)) == len(kinds) and isinstance(scorer, Linear)):
        raise refusal
    names = [_DESCRIBERS[kind][0] for kind in kinds]
    program = CProgram(not preprocessing.grey, _CODE_BYTES)
    channels, work = 3 if program.colour else 1, program.work
    program.define(MOST_PIXELS=preprocessing.most_pixels, HISTOGRAMS=names != ["hog"])
    program.define(DESCRIBERS=", ".join(f"describe_{name}" for name in names))
    program.table("region", preprocessing.region or (0, 0, 0, 0), np.int32)
    program.table("part_sizes", [part.size or (0, 0) for part in parts])
    program.table("part_roots", [part.root for part in parts])
    program.table("class_thresholds", classifier.class_thresholds.clip(1e-37), np.float32)
    program.sources += ["smooth_resize.c", "linear.c"]
    energy = 0.0
    for kind, part in zip(kinds, parts, strict=True):
        if part.pixels != Part(part.feature).pixels or not (needs := _DESCRIBERS[kind][1](program, part, part.feature)):
            raise refusal
        work.fixed = max(work.fixed, needs.work + channels * math.prod(part.size or (0,)) + _ALIGNMENTS)
        energy += needs.histograms
    _add_weights(program, scorer, classifier.inverse_temperature, energy)
    _add_familiar(program, classifier.familiar)
    program.sources.append("classify.c")
    work.per_side, work.shrunk_pixels, work.shrunk_channels = 4, preprocessing.most_pixels, channels
    return program


def _add_weights(program: CProgram, scorer: Linear, inverse_temperature: float, energy: float) -> None:
    """Whole numbers, with a step for each value of the vector."""
    weights = scorer.weights.T.astype(float) * inverse_temperature
    weights -= (weights.max(axis=1) + weights.min(axis=1))[:, None] / 2  # the softmax ignores what all classes share
    reach = np.abs(weights).max(axis=1)
    error = math.sqrt(energy * np.mean((reach / 127) ** 2) / 12)
    only_bytes_fit = weights.size <= _SMALL_FLASH - 2 * len(weights) < 2 * weights.size
    dtype = np.int8 if only_bytes_fit and error < _BYTE_ERROR else np.int16
    unit = max(reach.max(), 1e-20) / np.iinfo(dtype).max / 65534
    steps = np.ceil(reach / np.iinfo(dtype).max / unit).clip(1)
    program.define(WEIGHT_UNIT=unit)
    program.table("weight_steps", steps, np.uint16)
    program.table("weights", np.rint(weights / (steps[:, None] * unit)), dtype)
    program.table("biases", scorer.bias * inverse_temperature, np.float32)


def _add_familiar(program: CProgram, familiar: FamiliarRange | None) -> None:
    """The balls are merged into fewer and larger ones if only that lets the model fit a small device."""
    if familiar is None:
        program.define(BALLS=0)
        return
    centres, radii, room = familiar.centres, familiar.radii, _SMALL_FLASH - program.table_bytes
    dtype = np.uint8 if 0 <= room < 2 * (centres.size + len(familiar.scales)) else np.uint16
    if room >= 0 and (most := max(room // len(familiar.scales) - 1, 1)) < len(radii):
        centres, radii = _merged_balls(familiar, most)
        program.notes.append('To fit 64 kB, the C code answers "unsure" less readily than Python')
    centre_unit, scale_unit = (
        np.float32(max(each.max(), 1e-20) / np.iinfo(dtype).max) for each in (centres, familiar.scales)
    )
    program.define(BALLS=len(radii), CENTRE_UNIT=centre_unit, SCALE_UNIT=scale_unit)
    program.define(LEAST_CONTRAST=np.float32(familiar.least_contrast))
    program.table("ball_centres", np.rint(centres.T.clip(0) / centre_unit), dtype)
    program.table("ball_scales", np.rint(abs(familiar.scales) / scale_unit), dtype)
    program.table("ball_radii", radii, np.float32)


def _merged_balls(familiar: FamiliarRange, count: int) -> tuple[Array, Array]:
    """The centres and radii of `count` balls that hold all of the range's. The nearest two groups are joined first."""
    groups = [[index] for index in range(len(familiar.radii))]

    def ball(group: list[int]) -> tuple[Array, float]:
        centre = familiar.centres[group].mean(axis=0)
        gaps = np.linalg.norm((familiar.centres[group] - centre) * familiar.scales, axis=1)
        return centre, float((gaps + familiar.radii[group]).max())

    while len(groups) > count:
        pair = min(combinations(groups, 2), key=lambda pair: ball(pair[0] + pair[1])[1])
        groups = [group for group in groups if group not in pair] + [pair[0] + pair[1]]
    centres, radii = zip(*map(ball, groups), strict=True)
    return np.array(centres), np.array(radii)


def _labels(method: int) -> Array:
    """Each code's bin. Labels that no code has get none."""
    labels = np.empty(2**_POINTS, np.uint32)
    write_labels(np.arange(len(labels), dtype=np.uint32).reshape(1, -1), 0, len(labels), _POINTS, method, labels, 0)
    return np.unique(labels, return_inverse=True)[1]


def _add_lbp(program: CProgram, part: Part, feature: LBP) -> _Needs | None:
    if feature.points != _POINTS or feature.method == "var":
        return None
    radii = [radius for _, radius in feature.circles]
    circles, labels = [circle(_POINTS, radius) for radius in radii], _labels(METHODS.index(feature.method))
    (rows, columns), bins, uniform = feature.layout[0], int(labels.max()) + 1, label_count(_POINTS, UNIFORM)
    span = 2 * bins + uniform**2 if feature.completed else bins
    program.define(LBP_LEVELS=feature.levels, LBP_CIRCLES=len(circles), LBP_ROWS=rows, LBP_COLUMNS=columns)
    program.define(LBP_BINS=bins, LBP_SPAN=span, LBP_UNIFORM_BINS=uniform, LBP_UNIT=UNIT, LBP_TIE_MARGIN=TIE_MARGIN)
    program.table("lbp_labels", labels)
    program.table("lbp_uniform", _labels(UNIFORM))
    program.table("lbp_places", [each.places for each in circles])
    program.table("lbp_slopes", [each.slopes for each in circles], np.float32)
    program.table("lbp_bits", [each.bits for each in circles])
    program.table("lbp_margins", [each.reach * (feature.border == "skip") for each in circles])
    program.table("lbp_gaps", [max(round(radius), 1) for radius in radii])
    program.sources += ["halve.c", "describe_lbp.c"]
    program.work.per_24_pixels = 0 if part.size else 6  # the second level is a quarter of the image
    return _Needs(4 * span + math.prod(part.size or (0,)) // 4, feature.histograms)


def _add_hog(program: CProgram, part: Part, feature: HOG) -> _Needs | None:
    usual = (feature.convention, feature.norm) == ("skimage", "L2-Hys")
    if not (usual and part.size) or feature.size or feature.gamma or part.root:
        return None
    cell, block, bins, _, clip, _, signed = feature.hard_bins
    program.define(HOG_CELL_X=cell[0], HOG_CELL_Y=cell[1], HOG_BLOCK_X=block[0], HOG_BLOCK_Y=block[1])
    program.define(HOG_BINS=bins, HOG_CLIP=np.float32(clip), HOG_SIGNED=signed)
    program.table("hog_edges", np.append(byte_thresholds(bins, signed)[::8][: bins - 1], 4), np.float32)
    program.sources += ["block_norm.c", "describe_hog.c"]
    blocks = math.prod(side // each - cells + 1 for side, each, cells in zip(part.size, cell, block, strict=True))
    return _Needs(4 * bins * (math.prod(part.size) // math.prod(cell) + math.prod(block)), blocks)


def _add_color(program: CProgram, part: Part, feature: ColorHistogram) -> _Needs | None:
    if feature.space == "lab":
        return None
    bins, (columns, rows) = math.prod(feature.channel_bins), feature.regions
    program.define(HUES=HUES, COLOR_HSV=feature.space != "rgb", COLOR_BINS=bins, COLOR_COLUMNS=columns, COLOR_ROWS=rows)
    program.table("color_tables", feature.binning.tables // feature.binning.copies)
    program.sources.append("describe_color.c")
    return _Needs(4 * bins, columns * rows)


# The name of each feature's C function, and what adds its tables. That gives None for settings that the C code lacks.
_DESCRIBERS: dict[type, tuple[str, Callable[[CProgram, Part, Any], _Needs | None]]] = {
    LBP: ("lbp", _add_lbp),
    HOG: ("hog", _add_hog),
    ColorHistogram: ("color", _add_color),
}
