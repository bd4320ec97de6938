"""Smaller and faster forms of a detector, the mildest first, each with what was given up.

They are models like any other, so the C agrees with them and `evaluate` tells what they have lost.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.template import Template, scan_range
from handcraft.detect.two_stage.heads import Head
from handcraft.detect.two_stage.namer import Namer
from handcraft.export.c_source import sample_photo
from handcraft.kernels.buffers import Array
from handcraft.learn.perceptron import Perceptron
from handcraft.learn.trees import BATCH
from handcraft.models.two_stage_detector import TwoStageDetector
from handcraft.models.window_detector import WindowDetector

Size = tuple[int, int]
_SHARES = 0.9, 0.8, 0.7, 0.6, 0.5, 0.42, 0.35, 0.3, 0.25  # of the trees or hidden units
_GROWTHS = 2 ** (np.arange(1, 19) / 6)  # of the least size that is sought
_SAMPLES = 1500


def fewer_trees(detector: WindowDetector, size: Size) -> Iterator[tuple[WindowDetector, str]]:
    if detector.method == "channels":
        for share in _SHARES:
            templates = tuple(_first_trees(each, share) for each in detector.templates)
            yield replace(detector, templates=templates), f"it keeps the first {share:.0%} of its trees"


def fewer_levels(detector: WindowDetector, size: Size) -> Iterator[tuple[WindowDetector, str]]:
    ranges = [scan_range(each.frame, each.scales, size, detector.image_side) for each in detector.templates]
    for growth in _GROWTHS:
        templates = tuple(
            replace(each, scales=(min(low * growth, high), high))
            for each, (low, high) in zip(detector.templates, ranges, strict=True)
        )
        shorter = replace(detector, templates=templates, image_side=max(_side(size), 1))
        yield shorter, f"it seeks objects from {shorter.scanned_sizes(size)[0]:.0f} pixels up"


def fewer_units(detector: TwoStageDetector, size: Size) -> Iterator[tuple[TwoStageDetector, str]]:
    pyramid, random = detector.pyramid(sample_photo()), np.random.default_rng(0)
    sides = np.exp(random.uniform(0, 1.5, (_SAMPLES, 1)) + random.normal(0, 0.15, (_SAMPLES, 2)))
    places = random.uniform(0, 1, (_SAMPLES, 2)) * pyramid.size
    rectangles = np.column_stack([places, sides * detector.proposer.frame.object, random.uniform(0, 360, _SAMPLES)])
    heads = [(head, head.layout(pyramid, rectangles)) for head in (detector.straightener, detector.judge)]
    for share in _SHARES:
        straightener, judge = (Head(head.layout, _pruned(head.perceptron, rows, share)) for head, rows in heads)
        yield replace(detector, straightener=straightener, judge=judge), f"it keeps {share:.0%} of its hidden units"


def fewer_proposals(detector: TwoStageDetector, size: Size) -> Iterator[tuple[TwoStageDetector, str]]:
    """The weak proposals go as fast as the levels' pixels."""
    (low, high), weak = detector.scan_scales(size), detector.weak_proposals(size)
    side = max(_side(size), 1)
    namer = _resized(detector.namer, detector.growth(size))
    for growth in _GROWTHS:
        proposer = replace(detector.proposer, scales=(min(low * growth, high), high))
        proposals = max(round(weak / growth**2), 1)
        shorter = replace(detector, proposer=proposer, proposals=proposals, image_side=side, namer=namer)
        least = shorter.scanned_sizes(size)[0]
        yield shorter, f"it seeks objects from {least:.0f} pixels up, and looks at {proposals} weak proposals"


def _resized(namer: Namer | None, growth: float) -> Namer | None:
    """As if the training photos had been that many times as large."""
    return namer and replace(namer, sizes=namer.sizes + np.log([growth, 1]), grey=_resized(namer.grey, growth))


def _side(size: Size) -> float:
    return float(np.sqrt(np.prod(size)))


def _first_trees(template: Template, share: float) -> Template:
    """Objects clear an early threshold by about as much as the last, so the calibration still holds."""
    whole = template.scorer
    assert isinstance(whole, SoftCascade)
    batches = max(round(share * len(whole.rejection_thresholds)), 1)
    arrays = {name: getattr(whole, name)[: batches * BATCH] for name in ("cells", "thresholds", "leaves")}
    scorer = replace(whole, rejection_thresholds=whole.rejection_thresholds[:batches], **arrays)
    return replace(template, scorer=scorer)


def _pruned(perceptron: Perceptron, rows: Array, share: float) -> Perceptron:
    """Drop, one by one, the unit that the others stand in for best on these rows, and let them do so."""
    hidden = np.maximum(rows @ perceptron.weights.T.astype(float) * perceptron.scales + perceptron.bias, 0)
    mean, spread = hidden.mean(axis=0), np.cov(hidden.T).reshape(len(perceptron.bias), -1)
    inverse = np.linalg.inv(spread + (0.05 * spread.diagonal().mean() + 1e-9) * np.eye(len(mean)))
    weights, kept = perceptron.output_weights.astype(float), np.ones(len(mean), bool)
    while kept.sum() > max(share * len(kept), 1):
        losses = np.where(kept, np.square(weights).sum(axis=1) / inverse.diagonal().clip(1e-30), np.inf)
        stand_ins = inverse[:, (unit := losses.argmin())] / inverse[unit, unit]
        weights, inverse = weights - np.outer(stand_ins, weights[unit]), inverse - np.outer(stand_ins, inverse[unit])
        kept[unit] = False
    bias = perceptron.output_bias + mean @ (perceptron.output_weights - weights)
    return Perceptron(perceptron.weights[kept], perceptron.scales[kept], perceptron.bias[kept], weights[kept], bias)
