"""A classifier's evidence: the terms of its log odds, each at the places that made its value."""

from collections.abc import Sequence

import numpy as np

from handcraft.core.arguments import require
from handcraft.core.registry import dispatch
from handcraft.explanation.result import Explanation
from handcraft.features.attribution import Canvas
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import decide, softmax
from handcraft.models.classifier import Classifier

_CELLS = 48  # along the map's longer side


def explain_class(model: Classifier, pixels: Array, label: str | None, box: Sequence[float] | None) -> Explanation:
    require(box is None, "box is for detectors; a classifier judges the whole image")
    framed = model.preprocessing(pixels)
    scores = model.framed_scores(framed)
    probabilities = softmax(scores)
    chosen = int(decide(probabilities, model.class_thresholds)) if label is None else model.names.index(label)
    rival = next(int(index) for index in np.argsort(-scores) if index != chosen)
    heat, base = _evidence(model, framed, chosen, rival)
    x, y, width, height = model.preprocessing.region or (0, 0, pixels.shape[1], len(pixels))
    name, score, total = model.names[chosen], float(probabilities[chosen]), float(scores[chosen] - scores[rival])
    verdict = f"{name} scores {score:.3f}, against {probabilities[rival]:.3f} for {model.names[rival]}"
    if model.decide(framed, 0)[0] == len(model.names):
        verdict = f"Unsure: the image is unlike all the training images. Among the classes, {verdict}"
    # Every pixel votes, so a large bias would tint the whole map. With it spread, no colour means a tie.
    return Explanation(name, score, verdict, total, base, (x, y, x + width, y + height), heat, pixels, spread_base=True)


def _evidence(model: Classifier, framed: Array, chosen: int, rival: int) -> tuple[Array, float]:
    seen = [(part.feature, part.read(framed)) for part in model.parts]
    vectors = [part.describe(framed) for part in model.parts]
    blanks = [feature.baseline(pixels, vector) for (feature, pixels), vector in zip(seen, vectors, strict=True)]
    sides = np.zeros(len(model.names))
    sides[[chosen, rival]] = 1, -1
    joined = (np.concatenate(each, dtype=float) for each in (vectors, blanks))
    terms, base = dispatch("split_score", model.scorer, *joined, sides)
    rows, columns = (max(round(side * _CELLS / max(framed.shape[:2])), 1) for side in framed.shape[:2])
    by_part = np.split(terms, np.cumsum([len(vector) for vector in vectors[:-1]], dtype=int))
    heat = np.zeros((rows, columns))
    for (feature, pixels), own in zip(seen, by_part, strict=True):
        heat += feature.attribute(pixels, own, Canvas((rows, columns), pixels.shape))
    return heat * model.inverse_temperature, base * model.inverse_temperature
