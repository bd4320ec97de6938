"""One window's score, place by place, against what a featureless window would score.

A HOG template has a term for each cell. A tree does not: its vote turns on several places at once, and one of them
may decide it or not matter at all. So the trees vote again with each of many overlapping patches hidden, and what the
window gains over a featureless one is shared between tiles so as to fit those votes best, by least squares.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.hog.template import HogTemplate, hog_settings
from handcraft.detect.layouts import template_blocks
from handcraft.explanation.trees import cascade_votes, soft_cascade_votes
from handcraft.features.hog.feature import block_cells
from handcraft.features.hog.grid import dalal_triggs_plan
from handcraft.kernels.buffers import Array, frozen
from handcraft.learn.trees import BATCH, UNIT

Cut = Callable[[int], Array]  # from a margin, to the window's planes with that margin

_TILES = 12  # along a side of the window
_PATCHES = 1 / 4, 1 / 3  # of a side
_RIDGE = 3.0  # keeps neighbouring tiles from cancelling each other


class Votes(NamedTuple):
    heat: Array
    base: float
    total: float
    rejection: str  # why the window is no hit, or nothing


def split_hog(template: HogTemplate, cut: Cut) -> Votes:
    pixels = frozen(cut(template.cell)[0])
    plan = dalal_triggs_plan(pixels.shape, hog_settings(template.cell))
    terms = plan.planes(pixels)[:, 1:-1, 1 : plan.columns - 1] * template.weights.astype(float)
    total = float(terms.sum() + template.bias)
    rejection = f"the raw score is below {template.rejection_threshold:.2f}" * (total < template.rejection_threshold)
    return Votes(block_cells(template_blocks(terms)).sum(axis=2), template.bias, total, rejection)


def split_soft_cascade(scorer: SoftCascade, cut: Cut) -> Votes:
    heat, base, sums = _share_out(lambda windows: soft_cascade_votes(scorer, windows), cut(MARGIN), MARGIN)
    failed = np.flatnonzero(sums[BATCH - 1 :: BATCH] < scorer.rejection_thresholds * UNIT)
    rejection = f"it is rejected after {BATCH * (failed[0] + 1)} of {len(sums)} trees" if len(failed) else ""
    return Votes(heat, base, float(sums[-1]), rejection)


def split_cascade(cascade: Cascade, cut: Cut) -> Votes:
    """Where each stage starts from 0, the total is the sum of the stages' margins over their rejection thresholds."""
    planes = cut(0)[:1]
    heat, base, sums = _share_out(lambda windows: cascade_votes(cascade, windows), planes, 0)
    sums, marks = sums[cascade.stage_ends - 1], 0.0 if cascade.cumulative else float(cascade.rejection_thresholds.sum())
    failed = np.flatnonzero((sums if cascade.cumulative else np.diff(sums, prepend=0)) < cascade.rejection_thresholds)
    rejection = f"it is rejected at stage {failed[0] + 1} of {len(sums)}" if len(failed) else ""
    if cascade.method == "haar" and planes[0, 1:-1, 1:-1].std() <= cascade.min_deviation:
        rejection = "it has too little contrast to be judged"
    return Votes(heat, base - marks, float(sums[-1]) - marks, rejection)


def _share_out(vote: Callable[[Array], Array], planes: Array, margin: int) -> tuple[Array, float, Array]:
    """The tiles' shares, a featureless window's score, and the running sum of the trees on the real one."""
    window = planes[:, margin : planes.shape[1] - margin, margin : planes.shape[2] - margin]
    patches = _patches(*(min(_TILES, side) for side in window.shape[1:]))
    down, across = (
        (2 * np.arange(side) + 1) * tiles // (2 * side)
        for side, tiles in zip(window.shape[1:], patches.shape[1:], strict=True)
    )
    hidden = np.pad(patches[:, down][:, :, across], [(0, 2), (margin, margin), (margin, margin)])
    hidden[-1] = True
    votes = vote(np.where(hidden[:, None], np.rint(window.mean(axis=(1, 2), keepdims=True)).astype(np.uint8), planes))
    *without, whole, featureless = votes.sum(axis=0, dtype=float)
    covers = patches.reshape(len(patches), -1).astype(float)
    heat = np.linalg.solve(covers.T @ covers + _RIDGE * np.eye(covers.shape[1]), covers.T @ (whole - np.array(without)))
    heat += (whole - featureless) / heat.size - heat.mean()  # what only several patches together can take away
    return heat.reshape(patches.shape[1:]), float(featureless), votes[:, -2].cumsum(dtype=float)


def _patches(rows: int, columns: int) -> Array:
    """(patches, rows, columns): the tiles of each patch, at every place where it fits."""
    found = []
    for share in _PATCHES:
        height, width = max(round(rows * share), 1), max(round(columns * share), 1)
        for y, x in np.ndindex(rows - height + 1, columns - width + 1):
            found.append(np.zeros((rows, columns), bool))
            found[-1][y : y + height, x : x + width] = True
    return np.array(found)
