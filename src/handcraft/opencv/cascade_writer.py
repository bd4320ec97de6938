"""Writing a cascade in OpenCV's XML."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.opencv.cascade_reader import PASS_SLACK


def cascade_xml(cascade: Cascade) -> str:
    """The element for `xml_document`."""
    return "\n".join(_lines(cascade))


def _tag(name: str, *values: Any) -> str:
    text = " ".join(f"{value:.9e}" if isinstance(value, float | np.floating) else str(value) for value in values)
    return f"<{name}>{text}</{name}>"


def _list(name: str, items: Iterable[str]) -> str:
    return "\n".join([f"<{name}>", *(f"<_>{item}</_>" for item in items), f"</{name}>"])


def _lines(cascade: Cascade) -> Iterator[str]:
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
    # Whole weights as OpenCV writes them, "-1.", which OpenMV's converter relies on.
    rectangles = [f"{x} {y} {w} {h} {np.format_float_positional(weight)}" for (x, y, w, h), weight in pairs]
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
