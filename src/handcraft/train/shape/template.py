"""From the pixels of one example to a template, with nothing to tune."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.shape.levels import Levels, Stage
from handcraft.detect.shape.score import weigh
from handcraft.detect.shape.search import plan_search, search
from handcraft.detect.shape.template import MOST_POINTS, MOST_SEARCH_RADIUS, ShapeTemplate, checked_ranges
from handcraft.image.grey import to_grey
from handcraft.kernels.buffers import Array, round_up
from handcraft.train.shape.edges import level_edges, noise_of, spread
from handcraft.train.shape.masks import masked
from handcraft.train.shape.symmetry import with_symmetry

SMALLEST = 8  # pixels to a side
_SEARCH_RADIUS, _SEARCH_LENGTH = 10, 32  # the least, in its own pixels, on the coarsest level
_SCORE_RADIUS, _SCORE_LENGTH = 20, 100  # and on that of the score
# The least that the search must give the example itself: on the coarsest level, and on finer ones, which cost far more.
_SURVIVAL = 0.85, 0.75
_FEWEST_POINTS = 16
_COARSE_POINTS = 256
_BLANK_DISTANCES = 3.5, -4, 5, -3.5, 4, -5, 6, -7, 7, -6, -3.5  # pixels


def make_template(
    pixels: Array,
    mask: Array | None = None,
    *,
    box: Sequence[float] | None = None,
    label: str = "object",
    angles: tuple[float, float] = (-180, 180),
    scales: tuple[float, float] = (1, 1),
) -> ShapeTemplate:
    """The template of the part in grey or RGB bytes, or in their `box` (x1, y1, x2, y2), less where `mask` is 0.

    `mask` is of booleans, or an alpha channel of bytes, whose border may be the part's outline. An example that cannot
    give a pose is refused with the reason.
    """
    angles, scales = checked_ranges(angles, scales)
    x1, y1, x2, y2 = map(float, (0, 0, *pixels.shape[1::-1]) if box is None else box)
    size = x2 - x1, y2 - y1
    require(
        min(size) >= SMALLEST and max(size) >= 2 * SMALLEST,
        f"the example is too small, at {size[0]:g}×{size[1]:g} pixels; it needs {2 * SMALLEST}×{SMALLEST} or more",
    )
    depth = max(int(math.log2(math.hypot(*size) / 2 / _SEARCH_RADIUS)), 0)
    margin = 6 << depth
    left, top = math.floor(x1) - margin, math.floor(y1) - margin
    window = (
        left,
        top,
        round_up(math.ceil(x2) + margin - left, 1 << depth),
        round_up(math.ceil(y2) + margin - top, 1 << depth),
    )
    grey = to_grey(_cut(pixels, window))
    allowed = np.zeros(grey.shape, bool)
    rim = int(size != pixels.shape[1::-1])  # a tight box runs along the outline
    allowed[margin - rim : math.ceil(y2) - top + rim, margin - rim : math.ceil(x2) - left + rim] = True
    if mask is not None:
        grey, allowed = masked(grey, allowed, _cut(mask, window))
    levels, corner = Levels(grey), complex(x1 - left, y1 - top)
    found = _edges(levels, allowed, depth)
    template = _template(label, size, corner, found)
    while len(template.counts) > 1 and not _survives_halving(template, grey, corner):
        template = _shallower(template)
    template = with_symmetry(template, levels, corner)
    _check_pose_is_fixed(template)
    return replace(template, blanks=_blanks(template, levels, corner), angles=angles, scales=scales)


def _cut(pixels: Array, window: tuple[int, int, int, int]) -> Array:
    """(left, top, width, height) of the pixels, whose edge repeats."""
    left, top, width, height = window
    inside = pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    before = max(-top, 0), max(-left, 0)
    padding = [(before[0], height - before[0] - inside.shape[0]), (before[1], width - before[1] - inside.shape[1])]
    return np.pad(inside, padding + [(0, 0)] * (pixels.ndim - 2), mode="edge")


def _edges(levels: Levels, allowed: Array, depth: int) -> list[tuple[Array, int]]:
    """Each level's points and their length, for as long as there are enough."""
    found: list[tuple[Array, int]] = []
    noise = noise_of(levels[0], allowed)
    for level in range(depth + 1):
        points, length = level_edges(levels[level], allowed, noise / 2**level)
        if level == 0:
            clear = (points[:, 4] > max(1.5 * noise, 2)).sum()
            require(
                clear >= _FEWEST_POINTS // 2,
                "the example has no edges: in grey it is flat or too faint, or it is cropped inside the part's outline",
            )
            require(len(points) >= _FEWEST_POINTS, f"the example has too few edges, at {len(points)} pixels of them")
        elif len(points) < (_SEARCH_LENGTH if np.ptp(found[-1][0][:, :2], axis=0).max() < MOST_SEARCH_RADIUS else 8):
            break
        found.append((points, length))
        allowed = allowed[:-1:2] | allowed[1::2]
        allowed = allowed[:, :-1:2] | allowed[:, 1::2]
    return found


def _template(label: str, size: tuple[float, float], corner: complex, found: list[tuple[Array, int]]) -> ShapeTemplate:
    middle = found[0][0][:, :2].mean(axis=0, dtype=np.float64)
    levels = []
    for level, (points, _) in enumerate(found):
        levels.append(spread(points, _COARSE_POINTS if level else MOST_POINTS))
        levels[-1][:, :2] -= middle / 2**level
    radii = [np.hypot(points[:, 0], points[:, 1]).max() for points in levels]
    require(
        radii[-1] < MOST_SEARCH_RADIUS - 8, "the example's edges are too fine or too few for its size; crop it closer"
    )
    depth = max(sum(radius >= _SEARCH_RADIUS for radius in radii), 1)
    score_level = min(
        max(
            sum(
                radius >= _SCORE_RADIUS and length >= _SCORE_LENGTH
                for radius, (_, length) in zip(radii, found, strict=True)
            )
            - 1,
            0,
        ),
        depth - 1,
    )
    origin = float(middle[0] - corner.real), float(middle[1] - corner.imag)
    counts, length = np.array([len(points) for points in levels[:depth]]), float(found[score_level][1] << score_level)
    return ShapeTemplate(
        label,
        size,
        origin,
        np.concatenate(levels[:depth]),
        counts,
        score_level,
        length,
        np.zeros((0, 5)),
        np.zeros((0, 5)),
    )


def _survives_halving(template: ShapeTemplate, grey: Array, corner: complex) -> bool:
    """Whether the search finds the example well when it falls worst between pixels and angles."""
    top = len(template.counts) - 1
    if template.radii[top - 1] >= MOST_SEARCH_RADIUS / 2:
        return True
    half, step = 1 << top - 1, 1.5 / template.radii[top]
    plan = plan_search(template.levels[top], 1, -step, 1.99 * step, wraps=False)
    scores = [
        search(Levels(grey[y:, x:])[top], plan, 0.5, 0.3)[:, 5].max(initial=0)
        for x, y in ((half, half), (0, half), (half, 0))
    ]
    return bool(np.mean(scores) >= _SURVIVAL[template.radii[top] >= 2 * _SEARCH_RADIUS])


def _shallower(template: ShapeTemplate) -> ShapeTemplate:
    counts = template.counts[:-1]
    level = min(template.score_level, len(counts) - 1)
    return replace(template, points=template.points[: counts.sum()], counts=counts, score_level=level)


def _blanks(template: ShapeTemplate, levels: Levels, corner: complex) -> Array:
    """The points, moved along their normals to places where the example shows no such edge."""
    level, origin = template.score_level, corner + complex(*template.origin)
    blanks = np.resize(template.levels[level], (_COARSE_POINTS, 5))
    blanks[:, :2] += blanks[:, 2:4] * np.resize(_BLANK_DISTANCES, len(blanks))[:, None]
    pose = np.array([[origin.real, origin.imag, 0, 1, 0]])
    seen = weigh(Stage(levels[level], blanks, (2.0**level, 2.0**level)), pose, gain=1).seen[0]
    return np.asarray(blanks[seen < 0.1][:96])


def _crosswise(points: Array) -> int:
    """How many of the points' edges run across the rest."""
    normals = points[:, 2:4].astype(np.float64)
    return int((abs(normals @ np.linalg.eigh(normals.T @ normals)[1][:, 0]) > 0.5).sum())


def _check_pose_is_fixed(template: ShapeTemplate) -> None:
    """Refuse edges that can slide along themselves."""
    points = template.levels[template.score_level]
    x, y, nx, ny, _ = points.T.astype(np.float64)
    require(
        _crosswise(points) >= 3 or _crosswise(template.levels[0]) >= 8,  # a thin part's ends show only at full size
        "the example's edges all run one way, like a straight line, so its position along them is ambiguous; "
        "include a corner or an end",
    )
    moves = np.column_stack([nx, ny, (nx * y - ny * x) / template.radii[template.score_level]])
    slide = moves @ np.linalg.eigh(moves.T @ moves)[1][:, 0]
    require(
        template.symmetry > 1 or (abs(slide) > 0.12).sum() >= 2,
        "the example's edges are arcs about one centre, so its pose along them is ambiguous; include more of the part",
    )
