"""Holding images out, and using them to set the scores and to estimate how good the detector is."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.evaluation.boxes import Curve, DetectorEvaluation, score_detections
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.models.window_detector import WindowDetector

HELD_OUT = 0.2
_USUAL_LEAD = 1.0  # of a typical object's evidence over the best threshold
_RIGHT_ENOUGH = 0.4  # the IoU at which a detection counts as true in calibration


def split_by_source(
    samples: Sequence[Sample], most: int, random: np.random.Generator
) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples. Every class keeps at least half of its objects for training."""
    sources: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        sources[sample.source].append(sample)
    groups = list(sources.values())
    counts = [
        Counter(
            label
            for sample in group
            for label, ignored in zip(sample.labels, sample.ignored, strict=True)
            if not ignored
        )
        for group in groups
    ]
    totals: Counter[str] = sum(counts, Counter())
    taken: Counter[str] = Counter()
    held: list[Sample] = []
    wanted = min(HELD_OUT * len(samples), most)
    for index in random.permutation(len(groups)):
        needed = len(held) < wanted or any(not taken[label] for label in counts[index])
        fits = all(2 * (taken[label] + count) <= totals[label] for label, count in counts[index].items())
        if needed and fits and 2 * (len(held) + len(groups[index])) <= len(samples):
            held += groups[index]
            taken += counts[index]
    chosen = set(held)
    return [sample for sample in samples if sample not in chosen], [sample for sample in samples if sample in chosen]


def calibrate(
    detector: WindowDetector, scenes: Sequence[Sample], *, pasted: bool
) -> tuple[WindowDetector, DetectorEvaluation]:
    """Move each class's score of 0.5 to where its detections are as likely true as false, and score the result."""
    found = parallel_map(lambda sample: detector.detect(sample.pixels(), threshold=0), scenes)
    curves = score_detections(found, scenes, iou=_RIGHT_ENOUGH).classes
    templates = []
    for template in detector.templates:
        if curve := curves.get(template.label):
            evidence = template.evidence(curve.scores)
            middle, slope = _fit(evidence, curve, template.calibration)
            if pasted:  # they are packed with objects, where a photo is taken to hold one
                middle += math.log(max(curve.objects / curve.images, 1)) / slope
            if curve.true.any():  # even a weak detector should report something
                middle = min(middle, float(np.median(evidence[curve.true])))
            template = replace(template, calibration=(middle, slope))
        templates.append(template)
    before, after = ({each.label: each for each in version} for version in (detector.templates, templates))
    for detections in found:
        for label in set(detections.labels):
            own = detections.labels == label
            detections.scores[own] = after[label].scores(before[label].evidence(detections.scores[own]))
    calibrated = replace(detector, templates=tuple(templates))
    return calibrated, score_detections(found, scenes, threshold=calibrated.threshold)


def _fit(evidence: Array, curve: Curve, prior: tuple[float, float]) -> tuple[float, float]:
    """Logistic regression on a grid, drawn to the prior, which decides where a few images leave a wide gap."""
    if found := int(curve.true.sum()):  # the more objects were found, the more their own evidence sets the prior
        prior = (3 * prior[0] + found * (np.median(evidence[curve.true]) - _USUAL_LEAD)) / (3 + found), prior[1]
    kept = slice(5 * curve.objects + 200)
    middles = prior[0] + np.linspace(-8, 8, 161) / prior[1]
    slopes = prior[1] * 2.0 ** np.linspace(-1, 1, 9)
    signed = (evidence[kept] - middles[:, None]) * np.where(curve.true[kept], -1, 1)
    losses = np.array([np.logaddexp(0, slope * signed).clip(max=6).sum(axis=1) for slope in slopes])
    losses += ((middles - prior[0]) * prior[1]) ** 2 / 8 + np.log2(slopes / prior[1])[:, None] ** 2 * 2
    slope, middle = np.unravel_index(losses.argmin(), losses.shape)
    return float(middles[middle]), float(slopes[slope])
