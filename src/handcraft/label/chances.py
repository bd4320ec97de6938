"""The chance that the user will keep a detector's candidate, learned from the photos that were finished before.

A model of a few photos scores its own high, and others anyhow. But each photo is seen by a model that has not learned
it yet, which gives honest examples for a logistic regression. Besides the score it weighs the photo's other
candidates: a false one mostly trails the best, or has another size than the sure ones of its class.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from handcraft.detect.detections import Detections, iou
from handcraft.kernels.buffers import Array

LEAST_SCORE = 0.2  # of a candidate
_PRIOR = np.array([0.0, 1.0, -0.5, -1.0])  # for 1, its log odds, their gap to the best, and its octaves off in size
_MOST_EXAMPLES = 2_000  # the latest, since the models get better
_NEAR = 0.3  # IoU: mending such a box is no more work than drawing one


class Chances(NamedTuple):
    rows: Array = np.zeros((0, len(_PRIOR)))
    kept: Array = np.zeros(0, bool)
    weights: Array = _PRIOR

    def __call__(self, found: Detections) -> Array:
        return np.asarray(expit(_rows(found) @ self.weights))

    def after(self, found: Detections, truth: Array) -> "Chances":
        """Having also seen which of these candidates lie on the (n, 4) boxes of their finished photo."""
        overlaps, kept = iou(found.boxes, truth), np.zeros(len(found), bool)
        if len(found):
            kept[overlaps.argmax(axis=0)[overlaps.max(axis=0) > _NEAR]] = True
        rows, kept = np.vstack([self.rows, _rows(found)])[-_MOST_EXAMPLES:], np.r_[self.kept, kept][-_MOST_EXAMPLES:]
        return Chances(rows, kept, _fitted(rows, kept))


def doubt(chances: Array) -> float:
    """The number of a photo's candidates that are likely to be judged wrongly. Finding nothing is doubtful too."""
    return float(np.minimum(chances, 1 - chances).sum() + 1 / (1 + chances.sum()))


def _rows(found: Detections) -> Array:
    odds = logit(found.scores.clip(1e-3, 1 - 1e-3))
    sides = found.boxes[:, 2:] - found.boxes[:, :2] if found.rectangles is None else found.rectangles[:, 2:4]
    sizes = np.log2(sides.clip(min=1)).mean(axis=1)
    for label in np.unique(found.labels):
        own = found.labels == label
        sizes[own] -= np.quantile(sizes[own], 0.5, weights=np.exp(odds[own]), method="inverted_cdf")
    return np.column_stack([np.ones(len(found)), odds, odds.max(initial=0) - odds, np.abs(sizes)])


def _fitted(rows: Array, kept: Array) -> Array:
    """The likeliest weights, if each is believed to lie within about 1 of its prior."""
    from scipy.optimize import minimize

    def loss(weights: Array) -> tuple[float, Array]:
        odds, away = rows @ weights, weights - _PRIOR
        return (np.logaddexp(0, odds) - kept * odds).sum() + away @ away / 2, (expit(odds) - kept) @ rows + away

    return np.asarray(minimize(loss, _PRIOR, jac=True, method="L-BFGS-B").x)
