"""Suppression by evidence: an edge of the image counts for one part only.

Overlap of boxes cannot tell a second part that lies across the first from a second pose of the same part. Edges can.
"""

import math
from typing import NamedTuple

import numpy as np

from handcraft.detect.shape.score import Verdicts
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.kernels.buffers import Array, round_up
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import absolute, bits, load

_OWN = 0.6  # the least share of its edges that a part must have to itself


class Claim(NamedTuple):
    """A pose, and the edges that it rests on."""

    template: ShapeTemplate
    pose: Array
    merit: float
    verdicts: Verdicts
    row: int  # its own, in `verdicts`
    cover: tuple[float, float]  # how far along and across its edge each point stands for it


def distinct(poses: Array, pixel: float, radius: float) -> Array:
    """The indices of the first pose in each cell of about a pixel."""
    if len(poses) < 2:
        return np.arange(len(poses))
    cells = np.rint(poses * (1 / pixel, 1 / pixel, radius / pixel, radius / pixel, 1)).astype(np.int64)
    keys = cells @ np.array([1, 1 << 17, 1 << 34, 1 << 47, 1 << 60])
    firsts: dict[int, int] = {}
    for index, key in enumerate(keys.tolist()):
        firsts.setdefault(key, index)
    return np.array(list(firsts.values()))


def settle(claims: list[Claim], threshold: float) -> list[tuple[Claim, float]]:
    """The claims that stand, in order of merit, each with the score of the edges that those before it have left."""
    kept: list[tuple[Claim, float]] = []
    held: list[Array] = []
    circles = np.empty((3, len(claims)))
    for claim in sorted(claims, key=lambda claim: -claim.merit):
        _, credits, edges, chance, worth = (values[claim.row] for values in claim.verdicts)
        left, remaining, (x, y, radii) = credits.copy(), float(credits.sum()), circles[:, : len(kept)]
        gaps, radius = np.hypot(x - claim.pose[0], y - claim.pose[1]) - radii, claim.template.radii[0] * claim.pose[3]
        needed = _OWN * remaining
        for rival in sorted((gaps < radius).nonzero()[0], key=gaps.__getitem__):
            if (remaining := _take(edges, held[rival], kept[rival][0].cover, left)) < needed:
                break
        if remaining >= needed and (score := float(worth * (remaining - chance) / (1 - chance))) >= threshold:
            circles[:, len(kept)] = claim.pose[0], claim.pose[1], radius
            kept.append((claim, min(score, 1.0)))
            held.append(np.zeros((4, round_up(len(left), 16)), np.float32))
            held[-1][:, : len(left)] = edges * (credits > 0)
    return kept


@kernel
def _take(edges: Array, held: Array, cover: tuple[float, float], seen: Array) -> float:
    """Clear `seen` where the edge is one of those `held`, and give the sum of the rest."""
    count, remaining = held.shape[1], 0.0
    for index in range(len(seen)):
        x, y, nx, ny = edges[0, index], edges[1, index], edges[2, index], edges[3, index]
        for start in range(0, count if seen[index] else 0, 16):
            dx, dy = load(held, start, 16) - x, load(held, count + start, 16) - y
            mx, my = load(held, 2 * count + start, 16), load(held, 3 * count + start, 16)
            near = (absolute(dx * my - dy * mx) < cover[0]) & (absolute(dx * mx + dy * my) < cover[1])
            if bits(near & (mx * nx + my * ny > math.sqrt(0.5))):
                seen[index] = 0
                break
        remaining += seen[index]
    return remaining
