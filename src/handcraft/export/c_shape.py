"""Shape matching in C.

It follows Python step by step, but for the search of the coarsest level, which reads one byte of each pixel instead of
sixteen maps. That finds the same strong peaks, and the fits then come to the same poses.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from handcraft.detect.shape import fit, follow, match, probe, rivals, score, search
from handcraft.detect.shape.template import SCALE_LIMITS, ShapeTemplate
from handcraft.export.c_source import PYRAMID_BYTES, CProgram, Target, as_floats
from handcraft.models.shape_detector import ShapeDetector

_CODE_BYTES, MATCHING_CODE_BYTES = 7_000, 14_300
_DIRECTIONS, _STRENGTHS, _OCTANT_STEPS = 32, 8, 64
_TILE_SIDE = 44  # at most 64: a word has a bit for each row
_MOST_LEADS = 256  # in a tile
_CLAIM_BYTES, _LEAST_CLAIMS = 72, 32  # and a claim more for every 576 pixels
_PLACE_INSTRUCTIONS, _PROBE_INSTRUCTIONS = 70, 2000  # the latter with the false leads that a part brings
_SHARED = {  # Python's constants, which C has without the underscore
    probe: "FAINTEST",
    fit: "DAMPING FIXED NARROWEST WIDEST SPREADS HOME MOST_GROWTH",
    score: "INVERTED LEAST_GAIN CLUTTER MOST_CHANCE AGREEING LEAST_CLUTTER LUCKY_LENGTH FREE_LUCK MOST_LUCK "
    "STRICT_PIXEL MIXED_LUCK ONE_WAY SCATTER SCATTER_COST SCATTERED STRETCH",
    search: "STEP LEAST_RADIUS",
    follow: "GIVE_UP MARGIN MARK_MARGIN LEAST_SLACK SURE LOST PROMISING MOST_STRETCH",
    match: "SEARCH FOLLOW FOLLOW_STRONG MOST_ASKED FAINT LEAST_FAINT",
    rivals: "OWN",
}


def shape_program(detector: ShapeDetector, target: Target) -> CProgram:
    program = CProgram("detector", False, _CODE_BYTES + MATCHING_CODE_BYTES, detector.threshold, turns=True)
    program.add_pyramid()
    classes = [detector.labels.index(template.label) for template in detector.templates]
    program.work.fixed += PYRAMID_BYTES + add_matching(program, detector.templates, classes, target.size)
    program.sources += ["shape/find.c", "common/detect.c"]
    return program


def add_matching(
    program: CProgram, templates: Sequence[ShapeTemplate], classes: Sequence[int], size: tuple[int, int]
) -> int:
    """Add `match`, and give the bytes that it needs, beside those for each pixel."""
    for module, names in _SHARED.items():
        program.floats(**{name: getattr(module, f"_{name}") for name in names.split()})
    program.floats(LOWEST_SCORE=match.LOWEST_SCORE)
    program.define(SOLVES=fit._SOLVES, FEW=follow._FEW, SOME=follow._SOME, MARK_POINTS=follow._MARK_POINTS)
    program.define(SCORE_POINTS=score.SCORE_POINTS, GAIN_QUANTILE=score._GAIN_QUANTILE, RESTARTS=len(follow._RESTARTS))
    program.define(LEAST_SCALE=SCALE_LIMITS[0], MOST_SCALE=SCALE_LIMITS[1], CLAIM_BYTES=_CLAIM_BYTES)
    for name in ("top", "down", "settle", "between", "finest", "unsure", "stretching"):
        program.table(f"{name}_reaches", [*getattr(follow, f"_{name.upper()}"), 0], np.float32)
    for name, values in {
        "tolerances": (score.LOOSE, score.STRICT),
        "faint_span": score._FAINT,
        "explained": score._EXPLAINED,
        "balance_directions": score._DIRECTIONS.T,
        "doubtful": follow._DOUBTFUL,
        "restarts": follow._RESTARTS[:, :3],
    }.items():
        program.table(name, values, np.float32)
    judging = 36 * _add_templates(program, templates, classes) + 40 * score.SCORE_POINTS
    memory = max(_add_search(program, templates), judging) + 28 * _MOST_LEADS + 64
    program.define(MATCHER_BYTES=memory)
    program.sources += ["common/results.c", "common/rectangles.c"]
    program.sources += [f"shape/{name}.c" for name in ("probe", "fit", "score", "search", "follow", "match")]
    program.work.per_24_pixels += _CLAIM_BYTES // 24
    program.instructions += sum(_search_instructions(template, size) for template in templates)
    program.object_instructions = _PROBE_INSTRUCTIONS * max(map(_probes, templates))
    return memory + _LEAST_CLAIMS * _CLAIM_BYTES


def _add_templates(program: CProgram, templates: Sequence[ShapeTemplate], classes: Sequence[int]) -> int:
    """Gives the most points that are measured at once."""
    points: list[tuple[Any, ...]] = []
    sets: list[tuple[Any, ...]] = []
    rows: list[tuple[Any, ...]] = []
    for template, label in zip(templates, classes, strict=True):
        head = len(sets) + 2, len(template.counts), template.score_level, template.symmetry, template.round, label
        to_centre = np.divide(template.size, 2) - template.origin
        places = as_floats(template.size), as_floats(to_centre), np.float32(template.length)
        rows.append(
            (
                *head,
                *places,
                as_floats(np.radians(template.angles)),
                np.float32(template.rest),
                as_floats(template.scales),
            )
        )
        for some in (template.marks[: follow._MARK_POINTS], template.blanks, *template.levels):
            shares, reaches = np.zeros(len(some)), (0.0, 0.0, 0.0)
            if len(some):
                shares[: score.SCORE_POINTS] = score.shares_of(some[: score.SCORE_POINTS])
                reaches = np.hypot(*some[:, :2].T).max(), max(abs(some[:, :2]).max(), 1), some[:, 4].mean()
            sets.append((len(points), len(some), *as_floats(reaches)))
            points += map(as_floats, np.column_stack([some, shares]))
    turns = follow._MARK_POINTS + max(template.symmetry for template in templates)  # their shares lie after the marks'
    most = max(*(count for _, count, *_ in sets), turns)
    program.define(SHAPES=len(templates), MOST_POINTS=most)
    for name, values in {"SHAPE_POINTS": points, "POINT_SETS": sets, "SHAPE_TEMPLATES": rows}.items():
        program.initialiser(name, values)
    return int(most)


def _add_search(program: CProgram, templates: Sequence[ShapeTemplate]) -> int:
    """Gives the bytes of a `searcher`."""
    reach = math.ceil(max(template.radii[-1] for template in templates) * 1.42)  # a scale is half an octave off at most
    cosines = np.cos(np.arange(2 * _DIRECTIONS) * 2 * np.pi / _DIRECTIONS)[:, None]
    weights, bias = np.linspace(0, search._FULL, _STRENGTHS), search._FULL
    same, opposite = (
        np.floor((each.clip(0) ** 4 - search._MEAN) * weights + 0.5) + bias for each in (cosines, -cosines)
    )
    program.table("responses", same + opposite * 65536, np.uint32)
    tangents = (np.arange(_OCTANT_STEPS + 1) + 0.5) / _OCTANT_STEPS
    program.table("octant_directions", np.rint(np.arctan(tangents) * _DIRECTIONS / (2 * np.pi)))
    program.define(DIRECTIONS=_DIRECTIONS, STRENGTHS=_STRENGTHS, OCTANT_STEPS=_OCTANT_STEPS, RESPONSE_BIAS=bias)
    program.define(FULL=search._FULL, EITHER=search._EITHER, SEARCH_POINTS=search.SEARCH_POINTS)
    program.define(MOST_REACH=reach, MOST_LEADS=_MOST_LEADS, TILE_SIDE=_TILE_SIDE)
    return (_TILE_SIDE + 2 * reach) ** 2 + 6 * _TILE_SIDE**2 + 17 * search.SEARCH_POINTS + 32


def _search_instructions(template: ShapeTemplate, size: tuple[int, int]) -> float:
    top, span = len(template.counts) - 1, min(math.radians(template.angles[1] - template.angles[0]), template.period)
    total = 0.0
    for scale in search.scale_steps(*template.scales, template.radii[-1]):
        octave = match.octave_of(template, scale)
        plan = search.plan_search(template.levels[-1], scale / 2**octave, 0, span, wraps=False)
        total += math.prod((side >> top + octave) + 2 for side in size) * (len(plan.angles) + 4) * _PLACE_INSTRUCTIONS
    return total


def _probes(template: ShapeTemplate) -> float:
    """For one part."""
    scored = min(template.counts[template.score_level], score.SCORE_POINTS) + len(template.blanks)
    return float(2 * template.counts[0] + 5 * scored + 3 * follow._FEW * len(template.counts))
