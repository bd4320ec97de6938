"""A linear SVM with the squared hinge loss, by dual coordinate descent (Hsieh and others, 2008).

Mining retrains on a growing set many times. Unlike scikit-learn's, this solver starts from the last solution and reads
float32 rows in place.
"""

from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import load, splat, store, total

ROW_MULTIPLE = 32  # rows are padded to this
_MAX_PASSES, _TOLERANCE = 60, 0.02


class Solution(NamedTuple):
    weights: Array
    duals: Array  # one for each sample; 0 where it is not a support vector


def fit_svm(rows: Array, signs: Array, costs: Array, duals: Array, random: np.random.Generator) -> Solution:
    """Minimise |w|² / 2 + sum(cost × max(0, 1 − sign × w·row)²), starting from `duals`. The bias is a column."""
    rows, duals = frozen(rows, np.float32), duals.astype(np.float64)
    weights = np.einsum("n,nd->d", (duals * signs).astype(np.float32), rows)
    ridge, norms = 0.5 / costs, np.einsum("nd,nd->n", rows, rows).astype(np.float64)
    for turn in range(_MAX_PASSES):
        everything = turn % 4 == 0  # between full passes, only the support vectors matter
        order = random.permutation(np.arange(len(rows)) if everything else np.flatnonzero(duals))
        if _descend(rows, order, signs.astype(np.float64), ridge, norms, duals, weights) < _TOLERANCE and everything:
            break
    return Solution(weights, duals)


@kernel
def _descend(
    rows: Array, order: Array, signs: Array, ridge: Array, norms: Array, duals: Array, weights: Array
) -> float:
    length, largest = rows.shape[1], 0.0
    for sample in order:
        products = splat(0, np.float32, ROW_MULTIPLE)
        for start in range(0, length, ROW_MULTIPLE):
            products += load(rows, sample * length + start, ROW_MULTIPLE) * load(weights, start, ROW_MULTIPLE)
        slope = signs[sample] * total(products) - 1 + ridge[sample] * duals[sample]
        if slope < 0 or duals[sample] > 0:
            largest = max(largest, abs(slope))
            change = max(-slope / (norms[sample] + ridge[sample]), -duals[sample])
            duals[sample] += change
            for start in range(0, length, ROW_MULTIPLE):
                step = load(rows, sample * length + start, ROW_MULTIPLE) * (change * signs[sample])
                store(weights, start, load(weights, start, ROW_MULTIPLE) + step)
    return largest
