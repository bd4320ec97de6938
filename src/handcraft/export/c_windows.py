"""A sliding-window detector in C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.detect import suppression, template
from handcraft.detect.refine import Refiner
from handcraft.export.c_scan import Shape, add_scan, in_patch_order, patch_instructions
from handcraft.export.c_source import CProgram, Target, as_integers
from handcraft.kernels.buffers import Array
from handcraft.models.opencv_detector import OpenCVDetector
from handcraft.models.window_detector import WindowDetector

_CODE_BYTES = 18_500


def window_program(detector: WindowDetector, target: Target) -> CProgram:
    templates, side = detector.templates, detector.image_side
    colour = any(each.needs_colour for each in templates)
    program = CProgram("detector", colour, _CODE_BYTES, detector.threshold, planes=3 if colour else 1)
    shapes = [
        Shape(each.scorer, each.frame, each.frame.object, each.scales, scanned)
        for each in templates
        for scanned in [template.scan_range(each.frame, each.scales, target.size, side)]
    ]
    patches = [each.refiner.frame.window for each in templates if each.refiner]
    workspace = add_scan(program, shapes, templates[0].scorer.scale_ratio, patches, target)
    program.work.fixed += workspace
    program.define(WORKSPACE_BYTES=workspace, IMAGE_SIDE=float(side or 0), LEAST_STRETCHED_SCALE=template.MIN_SCALE)
    program.define(REFINED=bool(patches), VOTE_NORM=template.VOTE_NORM)
    program.floats(OVERLAP=max(each.overlap for each in templates), LEAST_MARGIN=template.LEAST_MARGIN)
    program.floats(**{name: getattr(suppression, name) for name in ("CONTAINED", "SAME_OBJECT", "NEIGHBOURS")})
    program.table("shape_classes", [detector.labels.index(each.label) for each in templates])
    program.table("object_boxes", [each.frame.box for each in templates], np.float32)
    program.table("calibrations", [each.calibration for each in templates], np.float32)
    program.table("overlaps", [each.overlap for each in templates], np.float32)
    if patches:
        _add_refiners(program, [each.refiner for each in templates])
        program.object_instructions = max(patch_instructions(program, size, target) for size in patches)
    program.sources += ["scan/windows.c", "common/detect.c"]
    return program


def opencv_program(detector: OpenCVDetector, target: Target) -> CProgram:
    raise HandcraftError(
        "a cascade from OpenCV is scanned in OpenCV's own way, which the C code does not have; "
        "train one with --method haar or --method lbp"
    )


def _add_refiners(program: CProgram, refiners: Sequence[Refiner | None]) -> None:
    """A template without a refiner gets a window of no size."""

    def column(name: str, read: Any, missing: Any, dtype: Any = None) -> None:
        program.joined(f"refiner_{name}", (read(each) if each else missing for each in refiners), dtype)

    def weights(refiner: Refiner) -> Array:
        width, height = refiner.frame.window
        return in_patch_order(refiner.weights.reshape(4, -1, height // 4, width // 4), program).T

    column("windows", lambda each: each.frame.window, (0, 0))
    column("objects", lambda each: each.frame.object, (0, 0), np.float32)
    column("turning", lambda each: each.frame.turning, 0)
    column("biases", lambda each: each.bias, np.zeros(4), np.float32)
    column("limits", lambda each: each.limits, np.zeros(8), np.float32)
    column("weights", lambda each: as_integers(weights(each), np.int16)[0], (), np.int16)
    column("units", lambda each: as_integers(each.weights, np.int16)[1], 0, np.float32)
    program.starts("refiner_starts", (weights(each).size if each else 0 for each in refiners))
    program.sources.append("scan/refine.c")
