"""One window's score, term by term. The scanners keep only sums, so the terms are worked out again here.

A tree's vote counts against the mean of its leaves, which goes to the base: a small leaf is strong evidence if the
others are far below it. The rest is shared between the features on its path, and each share between its pixels.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.channels.compute import MARGIN, patch_channels
from handcraft.detect.channels.model import Forest
from handcraft.detect.linear import HogTemplate, hog_settings
from handcraft.explanation.layouts import block_cells, lbp_cells, rectangle_mask
from handcraft.features.hog_grid import dalal_triggs_plan
from handcraft.kernels.buffers import Array, frozen
from handcraft.learn.trees import BATCH, NODES, UNIT

Cut = Callable[[int], Array]  # from a margin, to the window's planes with that margin
_LBP_BITS = np.array([128, 64, 32, 1, 0, 16, 2, 4, 8])


class Votes(NamedTuple):
    heat: Array
    base: float
    total: float
    rejection: str  # why the window is no hit, or nothing


def window_votes(scorer: Any, cut: Cut) -> Votes:
    voters: dict[type, Callable[[Any, Cut], Votes]] = {HogTemplate: _hog, Forest: _forest, Cascade: _cascade}
    return voters[type(scorer)](scorer, cut)


def _hog(template: HogTemplate, cut: Cut) -> Votes:
    pixels = frozen(cut(template.cell)[0])
    plan = dalal_triggs_plan(pixels.shape, hog_settings(template.cell))
    terms = plan.planes(pixels)[:, 1:-1, 1 : plan.columns - 1] * template.weights.astype(float)
    total = float(terms.sum() + template.bias)
    rejection = f"the raw score is below {template.pass_mark:.2f}" * (total < template.pass_mark)
    return Votes(block_cells(terms).sum(axis=2), template.bias, total, rejection)


def _forest(forest: Forest, cut: Cut) -> Votes:
    channels = patch_channels(cut(MARGIN)[None])[0, : forest.shape[0]]
    values, trees = np.append(channels.ravel().astype(int), 0), np.arange(len(forest.leaves))
    nodes, path = np.zeros_like(trees), []
    while nodes[0] < NODES:
        path.append(pairs := forest.cells[trees, nodes])
        nodes = 2 * nodes + 1 + (values[pairs[:, 0]] - values[pairs[:, 1]] > forest.thresholds[trees, nodes])
    votes, cells = forest.leaves[trees, nodes - NODES] * UNIT, np.stack(path, axis=1)
    # Each node earns the change that its answer makes to the mean of the leaves still in reach.
    in_reach = [
        forest.leaves.reshape(len(trees), -1, 1 << left).mean(axis=2)[trees, (nodes - NODES) >> left]
        for left in (3, 2, 1, 0)
    ]
    real = cells < channels.size
    shares = real * (np.diff(in_reach, axis=0).T * UNIT / np.maximum(real.sum(axis=2), 1))[..., None]
    heat = np.bincount(cells.ravel(), shares.ravel(), len(values))[:-1].reshape(forest.shape).sum(axis=0)
    failed = np.flatnonzero(votes.cumsum()[BATCH - 1 :: BATCH] < forest.pass_marks * UNIT)
    rejection = f"it is rejected after {BATCH * (failed[0] + 1)} of {len(trees)} trees" if len(failed) else ""
    return Votes(
        heat,
        float(in_reach[0].sum() * UNIT + (np.diff(in_reach, axis=0).T * UNIT)[~real.any(axis=2)].sum()),
        float(votes.sum()),
        rejection,
    )


def _cascade(cascade: Cascade, cut: Cut) -> Votes:
    """Where each stage starts from 0, the total is the sum of the stages' margins over their pass marks."""
    grey = cut(0)[0].astype(float)
    inner, heat, votes = grey[1:-1, 1:-1], np.zeros(grey.shape), []
    contrast = max(inner.size * float(inner.std()), 1e-9)
    base = 0.0 if cascade.cumulative else -float(cascade.pass_marks.sum())
    total = base
    for root, end in pairwise([0, *cascade.tree_ends.tolist()]):
        node, masks = root, []
        while True:
            left, mask = _test(cascade, node, grey, contrast)
            masks.append(mask)
            if not (child := int(cascade.children[node, 1 - left])):
                break
            node = root + child
        votes.append(vote := float(cascade.leaves[node, 1 - left]))
        usual = float(cascade.leaves[root:end][cascade.children[root:end] == 0].mean())
        total, base, vote = total + vote, base + usual, vote - usual
        for mask in masks:
            heat += mask * (vote / len(masks) / max(mask.sum(), 1))
            base += 0 if mask.any() else vote / len(masks)
    sums = np.cumsum(votes)[cascade.stage_ends - 1]
    failed = np.flatnonzero((sums if cascade.cumulative else np.diff(sums, prepend=0)) < cascade.pass_marks)
    rejection = f"it is rejected at stage {failed[0] + 1} of {len(sums)}" if len(failed) else ""
    flat = cascade.method == "haar" and inner.std() <= cascade.min_deviation
    return Votes(heat, base, total, "it has too little contrast to be judged" if flat else rejection)


def _test(cascade: Cascade, node: int, grey: Array, contrast: float) -> tuple[bool, Array]:
    """Whether the window goes left at this node, and each pixel's part in deciding it."""
    if cascade.method == "lbp":
        x, y, width, height = cascade.rectangles[node, 0].tolist()
        sums = np.array([grey[cell].sum() for cell in lbp_cells(x, y, width, height)])
        code = int(_LBP_BITS[sums >= sums[4]].sum())
        mask = rectangle_mask(grey.shape, [x, y, 3 * width, 3 * height], tilted=False).astype(float)
        mask[y + height : y + 2 * height, x + width : x + 2 * width] = 8  # the centre is in all eight comparisons
        return bool(cascade.subsets[node, code >> 3] >> (code & 7) & 1), mask
    value, mask = 0.0, np.zeros(grey.shape, bool)
    for rectangle, weight in zip(cascade.rectangles[node].tolist(), cascade.weights[node].tolist(), strict=True):
        if weight:
            part = rectangle_mask(grey.shape, rectangle, tilted=cascade.tilted[node])
            value += weight * grey[part].sum()
            mask |= part
    return bool(value / contrast < cascade.thresholds[node]), mask
