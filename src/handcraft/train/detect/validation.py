"""Using held-out images to set the scores and to estimate how good the detector is."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.template import evidence_of, scores_of
from handcraft.evaluation.boxes import Curve, DetectorEvaluation, score_detections
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.models.window_detector import WindowDetector

_USUAL_LEAD = 1.0  # of a typical object's evidence over the best threshold
RIGHT_ENOUGH = 0.4  # the IoU at which a detection counts as true in calibration


def calibrate(
    detector: WindowDetector, scenes: Sequence[Sample], *, pasted: bool
) -> tuple[WindowDetector, DetectorEvaluation]:
    """Move each class's score of 0.5 to where its detections are as likely true as false, and score the result."""
    found = parallel_map(lambda sample: detector.detect(sample.pixels(), threshold=0), scenes)
    curves = score_detections(found, scenes, iou=RIGHT_ENOUGH).classes
    templates = []
    for template in detector.templates:
        if curve := curves.get(template.label):
            evidence = evidence_of(curve.scores, template.calibration)
            middle, slope = fit_calibration(evidence, curve, template.calibration, pasted=pasted)
            template = replace(template, calibration=(middle, slope))
        templates.append(template)
    before, after = ({each.label: each.calibration for each in version} for version in (detector.templates, templates))
    for detections in found:
        for label in set(detections.labels):
            own = detections.labels == label
            detections.scores[own] = scores_of(evidence_of(detections.scores[own], before[label]), after[label])
    calibrated = replace(detector, templates=tuple(templates))
    return calibrated, score_detections(found, scenes, threshold=calibrated.threshold)


def fit_calibration(
    evidence: Array, curve: Curve, prior: tuple[float, float], *, pasted: bool = False
) -> tuple[float, float]:
    """Logistic regression on a grid, drawn to the prior, which decides where a few images leave a wide gap."""
    if found := int(curve.true.sum()):  # the more objects were found, the more their own evidence sets the prior
        prior = (3 * prior[0] + found * (np.median(evidence[curve.true]) - _USUAL_LEAD)) / (3 + found), prior[1]
    kept = slice(5 * curve.objects + 200)
    middles = prior[0] + np.linspace(-8, 8, 161) / prior[1]
    slopes = prior[1] * 2.0 ** np.linspace(-1, 1, 9)
    signed = (evidence[kept] - middles[:, None]) * np.where(curve.true[kept], -1, 1)
    losses = np.array([np.logaddexp(0, slope * signed).clip(max=6).sum(axis=1) for slope in slopes])
    losses += ((middles - prior[0]) * prior[1]) ** 2 / 8 + np.log2(slopes / prior[1])[:, None] ** 2 * 2
    best = np.unravel_index(losses.argmin(), losses.shape)
    middle, slope = float(middles[best[1]]), float(slopes[best[0]])
    if pasted:  # such scenes are packed with objects, where a photo is taken to hold one
        middle += math.log(max(curve.objects / curve.images, 1)) / slope
    if found:  # even a weak detector should report something
        middle = min(middle, float(np.median(evidence[curve.true])))
    return middle, slope
