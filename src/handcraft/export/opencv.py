"""Detectors in OpenCV's XML: cascades for `CascadeClassifier`, and HOG templates for `HOGDescriptor`."""

from dataclasses import replace
from typing import Any

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.hog.template import HogTemplate, hog_settings
from handcraft.detect.template import Template, evidence_of
from handcraft.export.c_source import MARK
from handcraft.opencv.cascade_writer import cascade_xml
from handcraft.opencv.hog_file import WEIGHTS, hog_xml, xml_document

# Shares of the margin over the last pass mark that a lone window needs to be a detection.
_EASING, _TIGHTENING = 0.25, 0.06
_MOST_EASED = 4.5  # a larger margin eases no further


def counting_cascade(template: Template, threshold: float) -> Cascade:
    """The cascade for OpenCV, which visits a quarter of the windows and then only counts the hits on each object.

    The middle stages are eased, so that objects keep enough hits. The last is tightened: a broad patch of barely
    accepted windows has little evidence here, but would outvote an object there.
    """
    cascade: Any = template.scorer
    if not cascade.cumulative:  # it came from OpenCV
        return cascade
    margin = np.exp(float(evidence_of(np.clip(threshold, 0.1, 0.9), template.calibration)))
    changes = -np.linspace(0, _EASING * min(margin, _MOST_EASED), len(cascade.rejection_thresholds))
    changes[-1] = _TIGHTENING * margin
    return replace(cascade, rejection_thresholds=cascade.rejection_thresholds + changes)


def opencv_xml(template: Template, threshold: float) -> str:
    scorer: Any = template.scorer
    body = cascade_xml(counting_cascade(template, threshold)) if isinstance(scorer, Cascade) else _hog(scorer)
    box = " ".join(f"{side:.4g}" for side in template.frame.box)
    # In a comment, a label cannot upset OpenCV's parser, whatever its length.
    label = "".join(c if c.isprintable() and c not in "-<>&" else f"&#{ord(c)};" for c in template.label)
    comment = f"<!-- {MARK}\n     label: {label}\n     object in the window (x1 y1 x2 y2): {box} -->"
    return xml_document(body, comment)


def _hog(scorer: HogTemplate) -> str:
    settings = hog_settings(scorer.cell)
    values = {
        "winSize": scorer.window,
        "blockSize": settings.block,
        "blockStride": settings.stride,
        "cellSize": settings.cell,
        "nbins": settings.bins,
        "derivAperture": 1,
        "winSigma": sum(settings.block) / 8,
        "histogramNormType": 0,
        "L2HysThreshold": settings.clip,
        "gammaCorrection": settings.gamma,
        "nlevels": 64,
        "signedGradient": settings.signed,
        WEIGHTS: (*scorer.weights.T.ravel().tolist(), float(scorer.bias)),  # block columns come first
    }
    return hog_xml("detector", values)
