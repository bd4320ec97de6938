"""An anomaly detector in C."""

import math

import numpy as np

from handcraft.anomaly import alignment, bank, cells, columns, framing, judge, margins, products, result, ridges
from handcraft.export import c_shape
from handcraft.export.c_source import BLOCK_UNITS, PYRAMID_BYTES, CProgram, Target, as_floats, as_integers, interleaved
from handcraft.kernels.buffers import Array
from handcraft.models.anomaly_detector import AnomalyDetector

_CODE_BYTES = 21_500
_ALIGNER_CODE_BYTES = 2_000
_PAD = 20
_RIDGE_INSTRUCTIONS, _CELL_INSTRUCTIONS = 640, (300, 50)  # for a pixel, the latter with more for each plane
_WEIGHT_INSTRUCTIONS, _CANDIDATE_INSTRUCTIONS, _PATCH_INSTRUCTIONS = 1.4, 40, 5000
_RESIZING, _LOOKING = 150, 100  # instructions for a pixel's plane


def anomaly_program(detector: AnomalyDetector, target: Target) -> CProgram:
    frame = detector.framing
    program = CProgram("anomaly", frame.colour, _CODE_BYTES, detector.threshold, planes=3 if frame.colour else 1)
    program.sources += ["common/results.c", "common/smooth_resize.c"]
    aligning = _add_alignment(program, frame, frame.alignment) if frame.alignment else 0
    program.add_layers(np.int16)
    program.sources += [f"anomaly/{name}.c" for name in ("ridges", "cells", "bank", "judge", "inspect")]
    _add_framing(program, frame)
    _add_cells(program)
    _add_banks(program, detector.banks)
    _add_judge(program, detector.judge)
    program.floats(SOFTNESS=result._SOFTNESS, FRINGE=result._FRINGE, LEAST_LEVEL=result.to_level(detector.threshold))
    program.define(MOST_BOXES=result._MOST_BOXES)
    _add_work(program, frame, aligning, target)
    program.instructions += _instructions(program, detector, target)
    program.advice = "train it with --compact, or on smaller frames"
    return program


def _add_framing(program: CProgram, frame: framing.Framing) -> None:
    (width, height), window = frame.size, frame.window or (0, 0)
    program.define(VIEW_WIDTH=width, VIEW_HEIGHT=height, WINDOW_WIDTH=window[0], WINDOW_HEIGHT=window[1])
    program.define(STRETCHES=frame.stretches, VIEW_SCALE=frame.scale, MOST_VIEW_PIXELS=framing.MOST_PIXELS)
    program.define(LEAST_LIGHT=frame.lights[0], MOST_LIGHT=frame.lights[1], PLACE=columns.PLACE)
    program.define(MAY_SHIFT_OUT=bool(frame.alignment and not frame.alignment.stands_out))
    program.define(HAS_MARGINS=frame.margins, SELVEDGE=margins.SELVEDGE, LEAST_CLOTH=margins.LEAST_CLOTH)
    program.floats(LEAST_SEEN=framing._LEAST_SEEN)
    program.table("region", frame.region or (0, 0, 0, 0), np.int32)


def _cell_values(program: CProgram) -> int:
    return cells.BRIGHTNESS + program.planes


def _add_cells(program: CProgram) -> None:
    steps = ridges._STEPS  # (directions, passes, pairs, y and x)
    later = np.pad(abs(steps).max(axis=2), [(0, 0), (0, 1), (0, 0)])[:, ::-1].cumsum(axis=1)[:, ::-1]
    program.table("ridge_steps", steps, np.int8)
    program.table("ridge_reaches", later, np.int8)
    program.starts("ridge_rings", [*(2 * radius + 1 for radius in ridges._RADII), 1])
    program.define(RIDGE_PASSES=len(ridges._RADII), CELL_VALUES=_cell_values(program), CELL_RIDGES=cells.RIDGES)
    program.define(CELL_DARKEST=cells._DARKEST, CELL_BRIGHTNESS=cells.BRIGHTNESS)


def _add_layer(program: CProgram, name: str, weights: Array, biases: Array) -> tuple[str, str]:
    program.blocks(f"{name}_weights", weights, np.int16)
    program.table(f"{name}_biases", np.pad(biases, (0, -len(biases) % BLOCK_UNITS)), np.int32)
    return f"{name}_weights", f"{name}_biases"


def _padded(points: Array) -> Array:
    return np.pad(points, [(0, 0), (0, -bank.AXES % 4)])


def _add_banks(program: CProgram, banks: tuple[bank.PatchBank, ...]) -> None:
    rows = []
    for octave, good in enumerate(banks):
        name, projection = f"bank_{octave}", good.projection
        weights = projection.weights.reshape(bank.AXES, -1, cells.CHANNELS)[..., : _cell_values(program)]
        layer = _add_layer(program, name, weights.reshape(bank.AXES, -1), projection.bias)
        points = np.hstack([_padded(good.patches), good.positions])
        order = points[:, (key := int(points.var(axis=0).argmax()))].argsort(kind="stable")
        tables = {
            "patches": interleaved(_padded(good.patches[order])),
            "places": np.column_stack([good.positions, points[:, key]])[order],
            "radii": good.radii[order],
            "means": interleaved(_padded(good.means.reshape(-1, bank.AXES))),
            "spreads": good.spreads,
        }
        for table, values in tables.items():
            if values.size:
                program.table(f"{name}_{table}", values, values.dtype)
        names = (f"{name}_{table}" if values.size else "NULL" for table, values in tables.items())
        rows.append((layer, *names, len(points), key, projection.stride, good.radius))
    program.initialiser("BANKS", rows)
    program.define(BANK_COUNT=len(banks), LAYER_SHIFT=products.SHIFT)
    program.define(
        **{name: getattr(bank, name) for name in ("AXES", "EVIDENCE", "DISTANCE", "RELATIVE", "DEVIATION", "USUAL")}
    )


def _add_judge(program: CProgram, deciding: judge.Judge) -> None:
    rows = []
    for index, each in enumerate(deciding.perceptrons):
        layers = zip(
            (each.first, each.second, each.last), np.split(each.biases, [judge.HIDDEN, 2 * judge.HIDDEN]), strict=True
        )
        rows.append(tuple(_add_layer(program, f"layer_{index}_{depth}", *layer) for depth, layer in enumerate(layers)))
    program.initialiser("PERCEPTRONS", rows)
    attention = deciding.attention
    program.define(COLUMN=columns.COLUMN, HIDDEN=judge.HIDDEN, ODDS_UNIT=judge.UNIT, ATTENDS=attention is not None)
    program.floats(DAMPING_ABOVE=deciding.damping)
    program.table("attention", np.dstack([attention.least, attention.most]) if attention else (255, 255), np.uint8)
    program.table("part_colour", attention.colour if attention else np.zeros(4), np.int32)
    program.table("quiet_signs", judge.QUIET, np.float32)
    program.table("mixes", deciding.mixes, np.float32)


def _add_alignment(program: CProgram, frame: framing.Framing, aligning: alignment.Alignment) -> int:
    """Gives the bytes that it works in, beside the pyramid."""
    program.add_pyramid(paid=False)
    program.sources.append("common/rectangles.c")
    program.code_bytes += _ALIGNER_CODE_BYTES
    memory, (*looks, offset), rows = 0, aligning._looks, []
    if aligning.template:
        memory = c_shape.add_matching(program, [aligning.template], [0], frame.size)
        program.code_bytes += c_shape.MATCHING_CODE_BYTES
        program.instructions, program.object_instructions = program.instructions + program.object_instructions, 0
    for index, look in enumerate(looks):
        probes, units = zip(*(as_integers(probe, np.int16) for probe in look._probes), strict=True)
        program.table(f"look_probes_{index}", np.transpose(probes), np.int16)
        rows.append((look.level, *look._size, np.float32(look._radius), as_floats(units), f"look_probes_{index}"))
    program.initialiser("LOOKS", rows)
    tried = math.ceil(360 / alignment._ANGLE_STEP) if aligning.turns else 1
    own = PYRAMID_BYTES + program.add_warp() + aligning.look.size * program.planes + 16
    program.define(LOOK_PIXELS=aligning.look.size, ALIGNER_BYTES=own, TRIED_ANGLES=tried, FOLLOWED=alignment._FOLLOWED)
    program.define(
        HAS_TEMPLATE=bool(aligning.template), SURE_MATCH=alignment.SURE_MATCH, STANDS_OUT=aligning.stands_out
    )
    program.define(HOME_POSE=(as_floats(aligning.home[:2]), aligning.home[2], 0), ANGLE_STEP=alignment._ANGLE_STEP)
    program.table("look_offset", offset, np.float32)
    program.sources.append("anomaly/align.c")
    if not aligning.template:
        program.instructions += aligning.look.size * ((tried + 24) / 4 + 8) * _LOOKING
    return memory + own


def _judging_bytes(program: CProgram, width: int, height: int) -> int:
    """Of the work on a view, in the order in which inspect.c takes them."""
    held, most, places, coarse = 0, 0, width * height // columns.PLACE**2, 0
    for octave in range(columns.OCTAVES + 1):
        across, down = max(width >> octave, 1), max(height >> octave, 1)
        row, rows = (-(-side // cells.STEP) + 1 for side in (across, down))
        held += row * rows * _cell_values(program) + across * down * program.planes * (octave > 0) + 16
        lines = (cells.STEP * (row - 1) + 2 * _PAD) * (14 + 4 * sum(2 * radius + 1 for radius in (*ridges._RADII, 0)))
        most = max(most, held + max(4 * row * rows + 32 * row + across * program.planes + lines, 8 * down + 4) + 48)
        coarse += (row - 1) * (rows - 1) * bank.EVIDENCE * (2 <= octave < columns.OCTAVES)
    return max(most, held + 16 * places + 10 * bank.EVIDENCE * width // columns.PLACE + coarse + 48)


def _work_bytes(program: CProgram, frame: framing.Framing, aligning: int, size: tuple[int, int]) -> int:
    source = frame.region[2:] if frame.region else size
    resized = frame._size_for(*source)
    copy = (program.planes * math.prod(resized) + 8) * (resized != source)
    judging = _judging_bytes(program, *(frame.window or resized))
    if not frame.window:
        return copy + max(judging, 4 * source[1]) + 32
    finding = copy + max(aligning + program.planes * math.prod(resized) // 3, 4 * source[1])  # over before the judging
    return program.planes * math.prod(frame.window) + max(finding, judging) + 32


def _add_work(program: CProgram, frame: framing.Framing, aligning: int, target: Target) -> None:
    """Exact for the training images' size and the target's. For others, a bound that grows as the view does."""
    work = program.work
    if frame.region:
        work.fixed = _work_bytes(program, frame, aligning, frame.source)
        return
    work.exact = {size: _work_bytes(program, frame, aligning, size) for size in (frame.source, target.size)}
    work.fixed, work.per_side = _work_bytes(program, frame, aligning, (1, 1)), 4
    if not frame.stretches:
        per_pixel, per_side = 4 / 3 * program.planes + 3.1 * (not frame.window), 190 * (not frame.window)
        work.per_24_pixels += math.ceil(24 * per_pixel * frame.scale**2)
        work.per_side += math.ceil((2 * columns.PLACE * per_pixel + per_side) * frame.scale)  # sides are rounded up


def _instructions(program: CProgram, detector: AnomalyDetector, target: Target) -> float:
    frame = detector.framing
    source = frame.region[2:] if frame.region else target.size
    resized = frame._size_for(*source)
    (width, height), total = frame.window or resized, 0.0
    if resized != tuple(source):
        total += program.planes * (math.prod(source) / 5 + math.prod(resized)) * _RESIZING
    for octave in range(columns.OCTAVES + 1):
        across, down = width >> octave, height >> octave
        total += (across + 17) * (down + 17) * _RIDGE_INSTRUCTIONS
        total += (across + 8) * (down + 8) * (_CELL_INSTRUCTIONS[0] + _CELL_INSTRUCTIONS[1] * program.planes)
    for octave, good in enumerate(detector.banks):
        weights = 6 * _cell_values(program) * bank.LENGTH
        each = _PATCH_INSTRUCTIONS + weights * _WEIGHT_INSTRUCTIONS + len(good.patches) * _CANDIDATE_INSTRUCTIONS
        total += width * height / (cells.STEP << octave) ** 2 * each
    weights = len(detector.judge.perceptrons) * judge.HIDDEN * (columns.COLUMN + judge.HIDDEN + BLOCK_UNITS)
    return total + width * height / columns.PLACE**2 * weights * _WEIGHT_INSTRUCTIONS
