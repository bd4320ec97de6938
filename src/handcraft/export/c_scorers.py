"""The three kinds of window scorer in C: their tables, their memory and their cost."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.cascade.program import max_gain
from handcraft.detect.channels import compute
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.hog.template import BLOCK_VALUES, HogTemplate, hog_settings
from handcraft.export.c_scan import CHANNEL_INSTRUCTIONS, Grid, Scanner, channel_bytes
from handcraft.export.c_source import CProgram, sample_photo
from handcraft.features.hog.grid import _cell_weights
from handcraft.image.planes import to_planes
from handcraft.image.resize import halve
from handcraft.learn import trees

_BATCH_INSTRUCTIONS = 115, 165  # for the first, which four windows meet at once, and for later ones
_FEATURE_INSTRUCTIONS = {"haar": 100, "lbp": 150}
_STAGE_PASSES = 0.35  # about this share of windows gets through a cascade's stage


def cascade_scanner(scorer: Cascade) -> Scanner:
    tables = 2 if scorer.method == "haar" else 1

    def memory(program: CProgram, grid: Grid) -> int:
        return (4 * tables * (grid.columns + 1) + 8) * (grid.tallest + 1) + grid.row_pixels + 8

    def window_instructions(cascade: Cascade) -> float:
        stages = np.diff(cascade.stage_ends, prepend=0)
        return 60 * tables + _FEATURE_INSTRUCTIONS[cascade.method] * float(
            stages @ _STAGE_PASSES ** np.arange(len(stages))
        )

    return Scanner(1, 0, 32, 8 * tables, memory, _add_cascades, window_instructions)


def channel_scanner(scorer: SoftCascade) -> Scanner:
    def memory(program: CProgram, grid: Grid) -> int:
        return channel_bytes(program, grid, _held_rows(grid)) + 4 * grid.strip + 8

    def window_instructions(cascade: SoftCascade) -> float:
        first, later = _BATCH_INSTRUCTIONS
        return first + later * (_mean_batches(cascade) - 1)

    return Scanner(
        compute.CELL, compute.MARGIN, 128, CHANNEL_INSTRUCTIONS, memory, _add_soft_cascades, window_instructions
    )


def hog_scanner(scorer: HogTemplate) -> Scanner:
    def memory(program: CProgram, grid: Grid) -> int:
        return 4 * BLOCK_VALUES * grid.tallest * grid.columns + 12 * grid.pixels + grid.row_pixels

    return Scanner(scorer.cell, 1, 16, 500, memory, _add_hog, lambda template: 6.0 * template.weights.size)


def _held_rows(grid: Grid) -> int:
    return grid.tallest + max(grid.tallest // 4, 2)


@lru_cache(maxsize=32)
def _mean_batches(cascade: SoftCascade) -> float:
    """How many batches of trees a window meets in an ordinary photo."""
    planes = to_planes(sample_photo(), colour=cascade.colour)
    cells = compute.patch_channels((halve(planes) if max(cascade.window) < 128 else np.tile(planes, (2, 2)))[None])[0]
    cells, (count, height, width) = np.concatenate([cells, 0 * cells[:1]]).astype(int), cascade.shape
    places = np.ravel_multi_index(np.unravel_index(cascade.cells, (count + 1, height, width)), cells.shape)
    corners = np.ravel_multi_index(
        np.mgrid[: cells.shape[1] - height : 3, : cells.shape[2] - width : 3], cells.shape[1:]
    )
    live, met = corners.reshape(-1, 1), 0
    sums, cells = np.zeros(len(live), int), cells.ravel()
    for batch, least in enumerate(cascade.rejection_thresholds):
        tree, node = batch * trees.BATCH + np.arange(trees.BATCH), np.zeros((len(live), trees.BATCH), int)
        for _ in range(trees.NODES.bit_length()):
            difference = cells[live + places[tree, node, 0]] - cells[live + places[tree, node, 1]]
            node = 2 * node + 1 + (difference > cascade.thresholds[tree, node])
        sums, met = sums + cascade.leaves[tree, node - trees.NODES].sum(axis=1), met + len(live)
        live, sums = live[sums >= least], sums[sums >= least]
    return met / corners.size


def _add_soft_cascades(program: CProgram, scorers: Sequence[SoftCascade], grid: Grid) -> None:
    channels, pitch, places = compute.channel_count(program.colour), grid.row_pixels // 2, []
    for scorer in scorers:
        count, height, width = scorer.shape
        channel, y, x = np.unravel_index(scorer.cells.swapaxes(1, 2), (count + 1, height, width))
        places.append((y * (channels + 1) + np.where(channel == count, channels, channel)) * pitch + x)
    kind = "uint16" if max(each.max() for each in places) < 1 << 16 else "uint32"
    program.lines.append(f"typedef {kind}_t place;")
    program.joined("places", places, kind)
    program.starts("place_starts", (each.size for each in places))

    def values(scorer: SoftCascade) -> bytes:
        return b"".join(each.tobytes() for each in (scorer.thresholds, scorer.leaves, scorer.rejection_thresholds))

    distinct = {values(scorer): scorer for scorer in scorers}  # turned copies differ only in their places
    ends = np.cumsum([0, *(len(scorer.rejection_thresholds) for scorer in distinct.values())])
    program.table("batch_spans", [ends[(at := list(distinct).index(values(each))) : at + 2] for each in scorers])
    program.joined("tree_values", (np.hstack([each.thresholds, each.leaves]) for each in distinct.values()), np.int8)
    program.joined("rejection_thresholds", (each.rejection_thresholds for each in distinct.values()))
    program.define(BATCH=trees.BATCH, NODES=trees.NODES, UNIT=np.float32(trees.UNIT), HELD_ROWS=_held_rows(grid))
    program.sources += ["scan/channels.c", "scan/soft_cascade.c"]


def _add_cascades(program: CProgram, cascades: Sequence[Cascade], grid: Grid) -> None:
    haar = cascades[0].method == "haar"
    # Fixed point as in the scanner, so that the same windows pass.
    units = [max(np.abs(each.leaves).max(axis=1).sum(dtype=np.float64), 1e-30) / 2.0**29 for each in cascades]
    scaled = [(each, np.float64(unit)) for each, unit in zip(cascades, units, strict=True)]
    stumps = all(len(each.tree_ends) == len(each.leaves) for each in cascades)
    tilted = np.concatenate([each.tilted for each in cascades])
    program.define(HAAR=haar, STUMPS=stumps, TILTED=tilted.any())
    program.table("units", units, np.float32)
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
    program.sources.append("scan/cascade.c")


def _add_hog(program: CProgram, scorers: Sequence[HogTemplate], grid: Grid) -> None:
    settings = hog_settings(grid.cell)
    program.define(BINS=settings.bins, CLIP=np.float32(settings.clip))
    program.table("cell_weights", _cell_weights(settings.block[0], grid.cell, sum(settings.block) / 8), np.float32)
    program.joined("weights", (each.weights.transpose(1, 2, 0) for each in scorers), np.float32)
    program.starts("weight_starts", (each.weights.size for each in scorers))
    program.table("rejection_thresholds", [each.rejection_threshold - each.bias for each in scorers], np.float32)
    program.sources += ["common/block_norm.c", "scan/hog.c"]
