"""A detector's constants and tables for C."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.registry import dispatch
from handcraft.detect import suppression, template
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import max_gain
from handcraft.detect.channels import compute
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.hog.template import BLOCK_VALUES, HogTemplate, hog_settings
from handcraft.detect.refine import Refiner
from handcraft.export.c_source import MAX_SIDE, CProgram
from handcraft.features.hog.grid import _cell_weights
from handcraft.image.planes import NEUTRAL
from handcraft.learn import trees
from handcraft.models.opencv_detector import OpenCVDetector
from handcraft.models.window_detector import WindowDetector

_CODE_BYTES = 16_000
_HIT_BYTES = 12
_LEAST_HITS = 384  # and one more for every 24 pixels
_OCTAVES = MAX_SIDE.bit_length()
_NO_CELL = 65535


class _Grid(NamedTuple):
    """The cells that a method's windows are made of, and the strip of them that is held at once."""

    cell: int
    margin: int  # the pixels that a cell looks beyond itself
    strip: int  # window positions side by side; fewer take less memory, but repeat more work
    widest: int
    tallest: int

    @property
    def columns(self) -> int:
        return self.strip + self.widest - 1

    @property
    def pixels(self) -> int:
        return self.columns * self.cell + 2 * self.margin


class _Scanner(NamedTuple):
    cell: int
    margin: int
    strip: int
    reads_channels: bool
    add: Callable[[CProgram, Any, _Grid], int]  # adds the scorers' tables, and gives the bytes that scanning needs


def cascade_scanner(scorer: Cascade) -> _Scanner:
    return _Scanner(1, 0, 32, False, _add_cascades)


def channel_scanner(scorer: SoftCascade) -> _Scanner:
    return _Scanner(compute.CELL, compute.MARGIN, 32, True, _add_soft_cascades)


def hog_scanner(scorer: HogTemplate) -> _Scanner:
    return _Scanner(scorer.cell, 1, 16, False, _add_hog)


def detector_program(detector: WindowDetector) -> CProgram:
    if isinstance(detector, OpenCVDetector):
        raise HandcraftError(
            "a cascade from OpenCV is scanned in OpenCV's own way, which the C code does not have; "
            "train one with --method haar or --method lbp"
        )
    templates = detector.templates
    scorers: list[Any] = [each.scorer for each in templates]
    program = CProgram(any(each.needs_colour for each in templates), _CODE_BYTES)
    planes, channels = 3 if program.colour else 1, compute.channel_count(program.colour)
    cell, margin, strip, reads_channels, add_scanner = dispatch("c_scanner", scorers[0])
    windows = np.array([scorer.window for scorer in scorers]) // cell
    grid = _Grid(cell, margin, strip, *windows.max(axis=0).tolist())
    program.define(PLANES=planes, NEUTRAL=NEUTRAL, CELL=cell, MARGIN=margin, STRIP=strip, NARROWEST=windows[:, 0].min())
    program.define(WIDEST=grid.widest, TALLEST=grid.tallest, STRIP_CELLS=grid.columns, STRIP_PIXELS=grid.pixels)
    program.table("windows", windows)
    program.sources += ["halve.c", "pyramid.c"]

    refiners = [each.refiner for each in templates]
    columns = max([grid.columns * reads_channels] + [each.frame.window[0] // 2 for each in refiners if each])
    channel_bytes = 8 * planes * 2 * (columns + compute.MARGIN) + 5 * 8 * 2 * (columns + 4) if columns else 0
    if columns:
        program.define(CHANNEL_COLUMNS=columns, CHANNEL_MARGIN=compute.MARGIN, CHANNELS=channels)
        program.define(GREY_CHANNELS=compute.GREY_CHANNELS, CONTRAST_FLOOR=compute._CONTRAST_FLOOR)
        program.sources.append("channels.c")
    scanner_bytes = add_scanner(program, scorers, grid) + channel_bytes * reads_channels
    program.define(REFINED=any(refiners))
    if any(refiners):
        _add_refiners(program, refiners)
    levels = _add_plan(program, detector)

    # `workspace` in detect.c with 64-bit pointers. The compiler checks that this is enough.
    fixed = max(scanner_bytes, channel_bytes + 2 * columns * channels)
    fixed += 32 * _OCTAVES * planes + 4 * grid.pixels + 16 * levels + 8 * len(templates) + 128
    program.define(WORKSPACE_BYTES=fixed, HIT_BYTES=_HIT_BYTES, OCTAVES=_OCTAVES, LEVELS=levels)
    program.work.fixed = fixed + _LEAST_HITS * _HIT_BYTES
    program.work.per_24_pixels = 8 * planes + _HIT_BYTES  # all the octaves make a third of the image
    return program


def _add_plan(program: CProgram, detector: WindowDetector) -> int:
    """What scanning and voting need. The result is the most levels that any image can have."""
    templates, ratio = detector.templates, detector.templates[0].scorer.scale_ratio
    frames = tuple(each.frame for each in templates)
    level = template.plan_scan((MAX_SIDE, MAX_SIDE), frames, ((1.0, 1.0),) * len(frames), ratio).levels[0]
    program.define(SHAPES=len(templates), SCALE_RATIO=ratio, PAD_X=-level.region[0], PAD_Y=-level.region[1])
    program.define(IMAGE_SIDE=float(detector.image_side or 0), OVERLAP=max(each.overlap for each in templates))
    shared = ("MIN_SCALE", "OVERHANG", "LEAST_MARGIN", "VOTE_NORM")
    program.define(**{name: getattr(template, name) for name in shared})
    program.define(**{name: getattr(suppression, name) for name in ("CONTAINED", "SAME_OBJECT", "NEIGHBOURS")})
    program.table("shape_labels", [detector.labels.index(each.label) for each in templates])
    program.table("objects", [frame.object for frame in frames], np.float64)
    program.table("object_boxes", [frame.box for frame in frames], np.float64)
    program.table("scale_ranges", [each.scales for each in templates], np.float64)
    program.table("calibrations", [each.calibration for each in templates], np.float64)
    program.table("overlaps", [each.overlap for each in templates], np.float32)
    program.sources += ["hits.c", "detect.c"]
    largest = MAX_SIDE / (min(max(frame.object) for frame in frames) * (1 - template.OVERHANG))
    return math.ceil(math.log(largest / template.MIN_SCALE, ratio)) + 1


def _add_cascades(program: CProgram, cascades: Sequence[Cascade], grid: _Grid) -> int:
    haar = cascades[0].method == "haar"
    # Fixed point as in the scanner, so that the same windows pass.
    units = [max(np.abs(each.leaves).max(axis=1).sum(dtype=np.float64), 1e-30) / 2.0**29 for each in cascades]
    scaled = [(each, np.float64(unit)) for each, unit in zip(cascades, units, strict=True)]
    stumps = all(len(each.tree_ends) == len(each.leaves) for each in cascades)
    tilted = np.concatenate([each.tilted for each in cascades])
    program.define(HAAR=haar, STUMPS=stumps, TILTED=tilted.any())
    program.table("units", units, np.float64)
    program.table("cumulative", [each.cumulative for each in cascades])
    program.joined("leaves", (2 * np.rint(each.leaves / (2 * unit)) for each, unit in scaled))
    program.joined(
        "rejection_thresholds",
        (np.ceil((each.rejection_thresholds / unit).clip(-(2**30), 2**30)) for each, unit in scaled),
    )
    program.joined("rectangles", (each.rectangles[:, : 3 if haar else 1] for each in cascades))
    program.starts("stage_starts", (len(each.stage_ends) for each in cascades))
    program.starts("tree_starts", np.concatenate([np.diff(each.stage_ends, prepend=0) for each in cascades]))
    if not stumps:
        program.joined("children", (each.children for each in cascades))
        program.starts("node_starts", np.concatenate([np.diff(each.tree_ends, prepend=0) for each in cascades]))
    if haar:
        weights = np.concatenate([each.weights for each in cascades])
        program.table("weights", weights, np.int8 if np.array_equal(weights.clip(-127, 127).round(), weights) else "f4")
        program.table("tilted", tilted if tilted.any() else [0])
        program.joined("thresholds", (each.thresholds for each in cascades), np.float32)
        program.table("max_gains", [max_gain(each.window, each.min_deviation) for each in cascades], np.float32)
    else:
        program.joined("subsets", (each.subsets for each in cascades), np.uint8)
    program.sources.append("scan_cascade.c")
    return 4 * (1 + haar) * (grid.tallest + 1) * (grid.columns + 1) + grid.columns


def _add_soft_cascades(program: CProgram, scorers: Sequence[SoftCascade], grid: _Grid) -> int:
    places, channels = [], compute.channel_count(program.colour)
    for scorer in scorers:
        count, height, width = scorer.shape
        channel, y, x = np.unravel_index(scorer.cells, (count + 1, height, width))
        places.append(np.where(channel == count, -1, (y * grid.widest + x) * channels + channel))
    nowhere = max(_NO_CELL, grid.widest * grid.tallest * channels)
    program.define(BATCH=trees.BATCH, NODES=trees.NODES, UNIT=trees.UNIT, NO_CELL=nowhere)
    program.joined(
        "places", (np.where(each < 0, nowhere, each) for each in places), "u2" if nowhere == _NO_CELL else "i4"
    )
    for name in ("thresholds", "leaves", "rejection_thresholds"):
        program.joined(name, (getattr(scorer, name) for scorer in scorers))
    program.starts("batch_starts", (len(scorer.rejection_thresholds) for scorer in scorers))
    program.sources.append("scan_channels.c")
    return grid.tallest * grid.columns * channels


def _add_hog(program: CProgram, scorers: Sequence[HogTemplate], grid: _Grid) -> int:
    settings = hog_settings(grid.cell)
    program.define(BINS=settings.bins, CLIP=np.float32(settings.clip))
    program.table("cell_weights", _cell_weights(settings.block[0], grid.cell, sum(settings.block) / 8), np.float32)
    program.joined("weights", (each.weights.transpose(1, 2, 0) for each in scorers), np.float32)
    program.starts("weight_starts", (each.weights.size for each in scorers))
    program.table("rejection_thresholds", [each.rejection_threshold - each.bias for each in scorers], np.float32)
    program.sources += ["block_norm.c", "scan_hog.c"]
    return 4 * BLOCK_VALUES * grid.tallest * grid.columns + 13 * grid.pixels


def _add_refiners(program: CProgram, refiners: Sequence[Refiner | None]) -> None:
    """A template without a refiner gets a window of no size."""

    def column(name: str, read: Any, missing: Any, dtype: Any = None) -> None:
        program.joined(f"refiner_{name}", (read(each) if each else missing for each in refiners), dtype)

    def in_scan_order(refiner: Refiner) -> Any:
        width, height = refiner.frame.window
        return refiner.weights.reshape(4, -1, height // 4, width // 4).transpose(2, 3, 1, 0)

    column("windows", lambda each: each.frame.window, (0, 0))
    column("objects", lambda each: each.frame.object, (0, 0), np.float64)
    column("turning", lambda each: each.frame.turning, 0)
    column("channels", lambda each: compute.channel_count(each.colour), 0)
    column("biases", lambda each: each.bias, np.zeros(4), np.float32)
    column("limits", lambda each: each.limits, np.zeros(8), np.float32)
    column("weights", in_scan_order, (), np.float32)
    program.starts("refiner_starts", (each.weights.size if each else 0 for each in refiners))
    program.sources.append("refine.c")
