"""A classifier in C."""

import math
from itertools import combinations

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.export.c_features import DESCRIBERS, Needs
from handcraft.export.c_source import CProgram, Target
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import Linear
from handcraft.models.classifier import Classifier
from handcraft.models.familiar import FamiliarRange
from handcraft.models.preprocessing import Part

_CODE_BYTES = 12_700
_SMALL_FLASH = 56_000  # what a device with 64 kB has left for tables
_BYTE_ERROR = 0.06  # in log odds: the most that 8-bit weights may be expected to move a score
_ALIGNMENTS = 64
_RESIZING = 40, 110  # instructions for each channel of a pixel of the source, and of the result


def classifier_program(classifier: Classifier, target: Target) -> CProgram:
    parts, preprocessing, scorer = classifier.parts, classifier.preprocessing, classifier.scorer
    program = CProgram("classifier", not preprocessing.grey, _CODE_BYTES)
    program.sources += ["common/smooth_resize.c", "classify/linear.c"]
    needs = _add_features(program, parts)
    if needs is None or not isinstance(scorer, Linear):
        raise HandcraftError(
            f"a classifier by {classifier.method} cannot be exported to C; train one with --method portable "
            "and a linear classifier, which is the default"
        )
    channels, work = 3 if program.colour else 1, program.work
    work.per_side, work.shrunk_pixels, work.shrunk_channels = 4, preprocessing.most_pixels, channels
    seen = math.prod(preprocessing.region[2:] if preprocessing.region else target.size)
    pixels = min(seen, preprocessing.most_pixels)
    program.instructions = channels * np.dot(_RESIZING, (seen, pixels)) * (pixels < seen)
    for part, need in zip(parts, needs, strict=True):
        own = math.prod(part.size or (0,))
        if part.size:
            fixed = need.work + need.per_column * part.size[0] + own // 4 * need.halves + channels * own
            program.instructions += channels * np.dot(_RESIZING, (pixels, own))
        else:
            fixed, work.per_side = need.work, max(work.per_side, need.per_column)
            work.per_24_pixels = max(work.per_24_pixels, 6 * need.halves)
        work.fixed = max(work.fixed, fixed + _ALIGNMENTS)
        program.instructions += (own or pixels) * need.instructions
    program.define(MOST_PIXELS=preprocessing.most_pixels)
    program.table("region", preprocessing.region or (0, 0, 0, 0), np.int32)
    program.table("class_thresholds", classifier.class_thresholds.clip(1e-37), np.float32)
    room = None if target.flash is None else max(target.flash - program.code_bytes, 1)
    _add_weights(program, scorer, classifier.inverse_temperature, sum(need.histograms for need in needs), room)
    _add_familiar(program, classifier.familiar, room)
    program.instructions += scorer.weights.size * 16
    program.sources.append("classify/classify.c")
    return program


def _add_features(program: CProgram, parts: tuple[Part, ...]) -> list[Needs] | None:
    """None if C lacks one. They go by the exact class, since a user's subclass computes something else."""
    needs: dict[Part, Needs] = {}
    for kind, add in DESCRIBERS.items():
        if own := [part for part in parts if type(part.feature) is kind and part.pixels == Part(part.feature).pixels]:
            needs |= dict(zip(own, add(program, own), strict=False))
    if not all(part in needs for part in parts):
        return None
    program.define(PARTS=tuple((*needs[part].describer, *(part.size or (0, 0)), part.root) for part in parts))
    return [needs[part] for part in parts]


def _add_weights(
    program: CProgram, scorer: Linear, inverse_temperature: float, energy: float, room: int | None
) -> None:
    """Whole numbers, with a step for each value of the vector. `room` is the flash for tables, if a budget is given."""
    weights = scorer.weights.T.astype(float) * inverse_temperature
    weights -= (weights.max(axis=1) + weights.min(axis=1))[:, None] / 2  # the softmax ignores what all classes share
    reach = np.abs(weights).max(axis=1)
    error = math.sqrt(energy * np.mean((reach / 127) ** 2) / 12)
    if room is None:
        as_bytes = weights.size <= _SMALL_FLASH - 2 * len(weights) < 2 * weights.size and error < _BYTE_ERROR
    elif as_bytes := 2 * weights.size + 4 * len(weights) > room - program.table_bytes:
        program.notes.append(f"To fit the flash, its weights are bytes, which moves the log odds by about {error:.2f}")
    dtype = np.int8 if as_bytes else np.int16
    unit = max(reach.max(), 1e-20) / np.iinfo(dtype).max / 65534
    steps = np.ceil(reach / np.iinfo(dtype).max / unit).clip(1)
    program.floats(WEIGHT_UNIT=unit)
    program.table("weight_steps", steps, np.uint16)
    program.table("weights", np.rint(weights / (steps[:, None] * unit)), dtype)
    program.table("biases", scorer.bias * inverse_temperature, np.float32)


def _add_familiar(program: CProgram, familiar: FamiliarRange | None, flash: int | None) -> None:
    """The balls are merged into fewer and larger ones if only that lets the model fit a small device."""
    if familiar is None:
        program.define(BALLS=0)
        return
    centres, radii, room = familiar.centres, familiar.radii, (flash or _SMALL_FLASH) - program.table_bytes
    squeezed = room >= 0 or flash is not None
    dtype = np.uint8 if squeezed and room < 2 * (centres.size + len(familiar.scales)) else np.uint16
    if squeezed and (most := max(room // len(familiar.scales) - 1, 1)) < len(radii):
        centres, radii = _merged_balls(familiar, most)
        program.notes.append(
            f'To fit {"the flash" if flash else "64 kB"}, the C code answers "unsure" less readily than Python'
        )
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
