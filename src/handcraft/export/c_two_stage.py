"""A two-stage detector in C."""

import math

import numpy as np

from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.suppression import CONTAINED
from handcraft.detect.two_stage import heads, namer, patches, proposer, surface
from handcraft.export.c_scan import Shape, add_scan, in_patch_order, patch_instructions
from handcraft.export.c_source import BLOCK_UNITS, CProgram, Target, as_integers
from handcraft.kernels.buffers import Array
from handcraft.models import two_stage_detector
from handcraft.models.two_stage_detector import TwoStageDetector

_CODE_BYTES = 23_500
_CANDIDATE_BYTES = 36
_CANDIDATE_PIXELS = 24 * 18  # there is room for a candidate for each so many, beyond the weak ones
_WEIGHT_INSTRUCTIONS = 1.6


def two_stage_program(detector: TwoStageDetector, target: Target) -> CProgram:
    first, colour = detector.proposer, detector.proposer.cascade.colour
    program = CProgram("detector", colour, _CODE_BYTES, detector.threshold, detector.turns, 3 if colour else 1)
    scanned = detector.scan_scales(target.size)
    shapes = [
        Shape(cascade, frame, first.frame.object, first.scales, scanned)
        for cascade, frame in zip(first.turned, first.frames, strict=True)
    ]
    namers = [each for each in (detector.namer, detector.namer and detector.namer.grey) if each]
    sizes = [stage.layout.size for stage in (detector.straightener, detector.judge)] + [
        each.layout.size for each in namers
    ]
    workspace = add_scan(program, shapes, proposer.SCALE_RATIO, sizes, target)
    program.work.fixed += workspace
    program.define(WORKSPACE_BYTES=workspace, IMAGE_SIDE=detector.image_side)
    program.define(LEAST_STRETCHED_SCALE=two_stage_detector.LEAST_STRETCHED_SCALE)
    program.add_layers(np.int8)
    program.sources += ["common/rectangles.c", "two_stage/candidates.c", "two_stage/heads.c"]
    _add_proposals(program, detector)
    _add_heads(program, detector)
    if namers:
        _add_namers(program, namers)
    program.sources += ["two_stage/two_stage.c", "common/detect.c"]

    straighten, judge = (
        patch_instructions(program, head.layout.size, target) + _WEIGHT_INSTRUCTIONS * head.perceptron.weights.size
        for head in (detector.straightener, detector.judge)
    )
    program.instructions += detector.weak_proposals(target.size) * straighten
    program.object_instructions = len(two_stage_detector.LEAST_NEAR) * straighten + judge
    return program


def _add_proposals(program: CProgram, detector: TwoStageDetector) -> None:
    first, growths = detector.proposer, two_stage_detector.GROWTH_LIMITS
    program.define(PROPOSALS=detector.proposals, HITS_PER_PROPOSAL=proposer._HITS_PER_PROPOSAL)
    program.define(LEAST_GROWTH=growths[0], LARGEST_GROWTH=growths[1])
    program.floats(STRONG=first.strong, PROPOSER_FLOOR=first.cascade.floor, PROPOSAL_OVERLAP=proposer.PROPOSAL_OVERLAP)
    from_scenes = first.scales[1] < two_stage_detector.OPEN_SCALE
    program.floats(SPECK_WEIGHT=2 / detector.calibration[1] * from_scenes)
    program.floats(SPECK_AREA=math.prod(first.frame.object) * first.scales[0] ** 2)
    program.table("proposer_object", first.frame.object, np.float32)
    radians = np.radians(first.angles)
    program.table("proposer_turns", np.column_stack([first.angles, np.cos(radians), np.sin(radians)]), np.float32)
    least = 32 + math.ceil(detector.proposals * growths[0] ** 2)
    shares = math.ceil(detector.proposals / detector.image_side**2 * _CANDIDATE_PIXELS + 1)
    program.define(LEAST_CANDIDATES=least, CANDIDATE_PIXELS=max(_CANDIDATE_PIXELS // shares, 1))
    program.define(CANDIDATE_BYTES=_CANDIDATE_BYTES)
    program.work.fixed += least * _CANDIDATE_BYTES
    program.work.per_24_pixels += math.ceil(24 * _CANDIDATE_BYTES / max(_CANDIDATE_PIXELS // shares, 1))


def _add_heads(program: CProgram, detector: TwoStageDetector) -> None:
    for name, head in {"straightener": detector.straightener, "judge": detector.judge}.items():
        perceptron = head.perceptron
        units = np.column_stack([perceptron.scales, perceptron.bias, perceptron.output_weights])
        units = np.pad(units, [(0, -len(units) % BLOCK_UNITS), (0, 0)])
        program.blocks(f"{name}_weights", _in_patch_order(perceptron.weights, head.layout, program), np.int8)
        program.table(f"{name}_units", units, np.float32)
        program.table(f"{name}_biases", perceptron.output_bias, np.float32)
        tables = (f"{name}_{table}" for table in ("weights", "units", "biases"))
        program.define(**{name.upper(): (_layout(head.layout), len(units), perceptron.outputs, *tables)})
    program.define(ASPECT_VALUES=patches.ASPECT_VALUES, FRONT=heads.FRONT.start)
    program.define(NEAR=heads.NEAR, STRAIGHTENER_OUTPUTS=heads.STRAIGHTENER_OUTPUTS)
    program.define(CORRECTIONS=len(two_stage_detector.LEAST_NEAR), STRAIGHTENS_ANGLES=len(detector.proposer.angles) > 1)
    program.floats(LARGEST_CORRECTION=heads.LARGEST_CORRECTION, SAME_PLACE=heads.SAME_PLACE)
    program.floats(OVERLAP=detector.overlap, CONTAINED=CONTAINED)
    for name, values in {
        "aspect_steps": patches._ASPECT_STEPS,
        "correction_units": heads.CORRECTION_UNITS,
        "least_near": two_stage_detector.LEAST_NEAR,
        "evidence_weights": two_stage_detector.EVIDENCE_WEIGHTS,
        "calibration": detector.calibration,
        "class_roundness": detector.roundness,
    }.items():
        program.table(name, values, np.float32)


def _add_namers(program: CProgram, namers: list[namer.Namer]) -> None:
    rows = []
    for index, stage in enumerate(namers):
        names = [f"namer_{index}_{table}" for table in ("weights", "biases", "sizes")]
        weights = _in_patch_order(stage.weights - stage.weights.mean(axis=0), stage.layout, program)
        weights, unit = as_integers(weights, np.int16)  # the softmax ignores what all classes share
        program.table(names[0], weights, np.int16)
        program.table(names[1], stage.bias, np.float32)
        program.table(names[2], stage.sizes, np.float32)
        inset = tuple(MARGIN + round(namer._RIM * side) for side in stage.layout.size)
        rows.append((_layout(stage.layout), inset, np.float32(unit), *names))
    program.initialiser("NAMERS", rows)
    program.define(PATTERNS=surface._PATTERNS, SURFACE_LEVELS=surface._LEVELS, TINTS=surface._TINTS)
    program.define(SURFACE_VALUES=surface.SURFACE_VALUES, RINGS=len(surface._RADII))
    program.floats(RESIZED=namer._RESIZED, ODD_SIZES=namer._ODD_SIZES)
    program.table("ring_radii", surface._RADII)
    program.table("tint_bins", surface._TINT_BINS)
    program.sources.append("two_stage/namer.c")


def _layout(layout: patches.PatchLayout) -> tuple[object, ...]:
    return *layout.size, np.float32(layout.context)


def _in_patch_order(weights: Array, layout: patches.PatchLayout, program: CProgram) -> Array:
    """For rows of weights."""
    count = math.prod(layout.shape)
    return np.hstack([in_patch_order(weights[:, :count].reshape(-1, *layout.shape), program), weights[:, count:]])
