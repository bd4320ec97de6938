"""Detectors in OpenCV's XML: cascades for `CascadeClassifier`, and HOG templates for `HOGDescriptor`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.hog.template import HogTemplate, hog_settings
from handcraft.detect.template import Template
from handcraft.export.c_source import MARK
from handcraft.opencv.cascade_reader import PASS_SLACK
from handcraft.opencv.hog_writer import WEIGHTS, hog_xml, xml_document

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
    margin = np.exp(float(template.evidence(np.clip(threshold, 0.1, 0.9))))
    changes = -np.linspace(0, _EASING * min(margin, _MOST_EASED), len(cascade.rejection_thresholds))
    changes[-1] = _TIGHTENING * margin
    return replace(cascade, rejection_thresholds=cascade.rejection_thresholds + changes)


def opencv_xml(template: Template, threshold: float) -> str:
    scorer: Any = template.scorer
    body = "\n".join(_cascade(counting_cascade(template, threshold))) if isinstance(scorer, Cascade) else _hog(scorer)
    box = " ".join(f"{side:.4g}" for side in template.frame.box)
    # In a comment, a label cannot upset OpenCV's parser, whatever its length.
    label = "".join(c if c.isprintable() and c not in "-<>&" else f"&#{ord(c)};" for c in template.label)
    comment = f"<!-- {MARK}\n     label: {label}\n     object in the window (x1 y1 x2 y2): {box} -->"
    return xml_document(body, comment)


def _tag(name: str, *values: Any) -> str:
    text = " ".join(f"{value:.9e}" if isinstance(value, float | np.floating) else str(value) for value in values)
    return f"<{name}>{text}</{name}>"


def _list(name: str, items: Iterable[str]) -> str:
    return "\n".join([f"<{name}>", *(f"<_>{item}</_>" for item in items), f"</{name}>"])


def _cascade(cascade: Cascade) -> Iterator[str]:
    lbp = cascade.method == "lbp"
    features: dict[str, int] = {}
    indices = [features.setdefault(_feature(cascade, node), len(features)) for node in range(len(cascade.leaves))]
    trees = [_tree(cascade, range(*ends), indices) for ends in pairwise([0, *cascade.tree_ends])]
    # OpenCV starts each stage from 0, so a cumulative stage repeats all the trees before it.
    stages = [trees[0 if cascade.cumulative else start : end] for start, end in pairwise([0, *cascade.stage_ends])]
    yield '<cascade type_id="opencv-cascade-classifier">'
    yield _tag("stageType", "BOOST") + _tag("featureType", cascade.method.upper())
    yield _tag("height", cascade.window[1]) + _tag("width", cascade.window[0])
    yield _tag("stageParams", _tag("maxWeakCount", max(map(len, stages))))
    yield _tag("featureParams", _tag("maxCatCount", 256 * lbp))
    yield _tag("stageNum", len(stages))
    yield _list(
        "stages",
        (
            _tag("maxWeakCount", len(stage))
            + _tag("stageThreshold", mark + PASS_SLACK)
            + _list("weakClassifiers", stage)
            for stage, mark in zip(stages, cascade.rejection_thresholds, strict=True)
        ),
    )
    yield _list("features", features)
    yield "</cascade>"


def _feature(cascade: Cascade, node: int) -> str:
    if cascade.method == "lbp":
        return _tag("rect", *cascade.rectangles[node, 0])
    pairs = zip(cascade.rectangles[node], cascade.weights[node], strict=True)
    rectangles = [f"{x} {y} {w} {h} {weight!s}" for (x, y, w, h), weight in pairs]
    return _list("rects", rectangles[: 3 if cascade.weights[node, 2] else 2]) + _tag(
        "tilted", int(cascade.tilted[node])
    )


def _tree(cascade: Cascade, nodes: range, indices: list[int]) -> str:
    numbers: list[Any] = []
    leaves: list[float] = []
    for node in nodes:
        for child, leaf in zip(cascade.children[node], cascade.leaves[node], strict=True):
            numbers.append(child or -len(leaves))
            leaves += [] if child else [leaf]
        test = cascade.subsets[node].view("<i4") if cascade.method == "lbp" else [cascade.thresholds[node]]
        numbers += [indices[node], *test]
    return _tag("internalNodes", *numbers) + _tag("leafValues", *leaves)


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
