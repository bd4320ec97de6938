"""What both scanning detectors share in C: the levels, the strips that they are scanned in, and patches."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.registry import dispatch
from handcraft.detect import template
from handcraft.detect.channels import compute
from handcraft.detect.frame import WindowLayout
from handcraft.detect.scorer import WindowScorer
from handcraft.export.c_source import MAX_SIDE, PYRAMID_BYTES, CProgram, Target
from handcraft.kernels.buffers import Array

_HIT_BYTES = 12
_LEAST_HITS = 384  # and one more for every 24 pixels
# Instructions for a pixel, and more for each of its planes
_RESIZING, _WARPING, _CONVERTING = (12, 13), (28, 26), (6, 5)
CHANNEL_INSTRUCTIONS = 78  # for a pixel


class Grid(NamedTuple):
    """The cells that a method's windows are made of, and the strip of them that is held at once."""

    cell: int
    margin: int  # the pixels that a cell looks beyond itself
    strip: int  # window positions side by side; fewer take less memory, but repeat more work
    widest: int
    tallest: int
    patch_width: int  # of the widest patch, whose rows go through the same buffers

    @property
    def columns(self) -> int:
        return self.strip + self.widest - 1

    @property
    def pixels(self) -> int:
        return self.columns * self.cell + 2 * self.margin

    @property
    def row_pixels(self) -> int:
        return -(-max(self.pixels, self.patch_width + 2 * compute.MARGIN) // 8) * 8


class Scanner(NamedTuple):
    """One method's part in a scan."""

    cell: int
    margin: int
    strip: int  # the widest that pays
    pixel_instructions: float
    memory: Callable[[CProgram, Grid], int]
    add: Callable[[CProgram, Any, Grid], None]  # the scorers' tables and sources
    window_instructions: Callable[[Any], float]  # of a scorer


class Shape(NamedTuple):
    """A scorer, and where it is scanned."""

    scorer: WindowScorer
    frame: WindowLayout
    object: tuple[float, float]  # what `min_size` and `max_size` measure
    scales: tuple[float, float]  # as trained
    scanned: tuple[float, float]  # in the target's frames


def add_scan(
    program: CProgram, shapes: Sequence[Shape], ratio: float, patches: Sequence[tuple[int, int]], target: Target
) -> int:
    """Add all up to the sorted hits, and the means to describe patches of those sizes. Gives the workspace's bytes."""
    scorers, frames = [shape.scorer for shape in shapes], tuple(shape.frame for shape in shapes)
    if min(min(frame.object) for frame in frames) < 2:
        raise HandcraftError("its objects are under 2 pixels of their window, which is too thin for C")
    scanner: Scanner = dispatch("c_scanner", scorers[0])
    windows = np.array([scorer.window for scorer in scorers]) // scanner.cell
    patch_width = max((width for width, _ in patches), default=0)
    strip = min(scanner.strip, target.strip)
    widest, tallest = windows.max(axis=0).tolist()
    grid = Grid(scanner.cell, scanner.margin, strip, widest, tallest, patch_width)
    program.define(CELL=grid.cell, MARGIN=grid.margin, STRIP=grid.strip, NARROWEST=windows[:, 0].min())
    program.define(TALLEST=grid.tallest, STRIP_CELLS=grid.columns, STRIP_PIXELS=grid.pixels, ROW_PIXELS=grid.row_pixels)
    program.define(HIT_BYTES=_HIT_BYTES, CHANNEL_MARGIN=compute.MARGIN, CHANNELS=compute.channel_count(program.colour))
    program.define(GREY_CHANNELS=compute.GREY_CHANNELS, CONTRAST_FLOOR=compute._CONTRAST_FLOOR)
    program.table("windows", windows)
    program.add_pyramid()
    program.sources += ["common/results.c", "scan/strip.c", "scan/hits.c"]
    scanner.add(program, scorers, grid)
    levels = _add_levels(program, shapes, ratio)
    program.instructions += _scan_instructions(program, shapes, scanner, grid, ratio, target)
    program.work.fixed += _LEAST_HITS * _HIT_BYTES
    program.work.per_24_pixels += _HIT_BYTES
    strip_bytes = 4 * grid.pixels + 4 * program.planes * (2 * grid.pixels + 9) + 80
    steps = scanner.memory(program, grid) + strip_bytes, _add_patches(program, patches, grid) if patches else 0
    return max(steps) + PYRAMID_BYTES + 8 * (levels + len(shapes)) + 96


def channel_bytes(program: CProgram, grid: Grid, rows: int) -> int:
    """Of `channel_rows` and that many rows of cells."""
    return grid.row_pixels // 2 * (16 * program.planes + 7 * 16 + rows * (compute.channel_count(program.colour) + 1))


def in_patch_order(weights: Array, program: CProgram) -> Array:
    """(n, channels, rows, columns) as rows in `describe_patch`'s order. Grey ones get 0 for the colour channels."""
    missing = compute.channel_count(program.colour) - weights.shape[1]
    return np.pad(weights, [(0, 0), (0, missing), (0, 0), (0, 0)]).swapaxes(1, 2).reshape(len(weights), -1)


def patch_instructions(program: CProgram, size: tuple[int, int], target: Target) -> float:
    pixels = math.prod(side + 2 * compute.MARGIN for side in size)
    return pixels * (_per_pixel(_WARPING, program) + CHANNEL_INSTRUCTIONS + 1.5 * _converting(program, target))


def _per_pixel(costs: tuple[int, int], program: CProgram) -> int:
    return costs[0] + costs[1] * program.planes


def _converting(program: CProgram, target: Target) -> int:
    return _per_pixel(_CONVERTING, program) if program.colour or target.pixel_bytes > 1 else 0


def _add_levels(program: CProgram, shapes: Sequence[Shape], ratio: float) -> int:
    """The result is the most levels that any image can have."""
    frames = tuple(shape.frame for shape in shapes)
    level = template.plan_scan((MAX_SIDE, MAX_SIDE), frames, ((1.0, 1.0),) * len(frames), ratio).levels[0]
    largest = MAX_SIDE / (min(max(frame.object) for frame in frames) * (1 - template.OVERHANG))
    levels = math.ceil(math.log(largest / template.MIN_SCALE, ratio)) + 1
    program.define(SHAPES=len(shapes), SCALE_RATIO=ratio, PAD_X=-level.region[0], PAD_Y=-level.region[1])
    program.define(LEVELS=levels, MIN_SCALE=template.MIN_SCALE, OVERHANG=template.OVERHANG)
    program.table("objects", [shape.object for shape in shapes], np.float64)
    program.table("fitted_objects", [frame.object for frame in frames], np.float64)
    program.table("scale_ranges", [shape.scales for shape in shapes], np.float64)
    program.sources.append("scan/levels.c")
    return levels


def _add_patches(program: CProgram, sizes: Sequence[tuple[int, int]], grid: Grid) -> int:
    """The result is the bytes of a `patch`."""
    pixels = max(math.prod(side + 2 * compute.MARGIN for side in size) for size in sizes)
    values = max(map(math.prod, sizes)) // 16 * compute.channel_count(program.colour) + 128  # with those of no channel
    program.define(PATCH_PIXELS=pixels, PATCH_VALUES=values)
    steps = channel_bytes(program, grid, 2), program.add_warp()
    program.sources += ["scan/channels.c", "scan/patch.c"]
    return max(steps) + pixels * program.planes + values


def _scan_instructions(
    program: CProgram, shapes: Sequence[Shape], scanner: Scanner, grid: Grid, ratio: float, target: Target
) -> float:
    frames, ranges = tuple(shape.frame for shape in shapes), tuple(shape.scanned for shape in shapes)
    levels, spans = template.plan_scan(target.size, frames, ranges, ratio)
    total = math.prod(target.size) * (5.0 * program.planes + _converting(program, target))
    for level in levels:
        width, height = level.region[2:]
        repeated = (width // grid.cell - grid.widest) // grid.strip * (grid.pixels - grid.strip * grid.cell)
        pixels = (width + max(repeated, 0) + 2 * grid.margin) * (height + 2 * grid.margin)
        total += pixels * (_per_pixel(_RESIZING, program) + scanner.pixel_instructions)
        total += math.prod(target.size) * _converting(program, target) * (level.octave == 0)
    for shape, span in zip(shapes, spans, strict=True):
        spare = np.array([levels[index].region[2:] for index in span]).reshape(-1, 2) - shape.scorer.window
        total += (spare // grid.cell + 1).clip(0).prod(axis=1).sum() * scanner.window_instructions(shape.scorer)
    return float(total)
