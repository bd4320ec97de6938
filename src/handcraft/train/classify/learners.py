"""The classifiers. Each prepares once what all folds share, and then fits any rows at any of its regularisations."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map, parallel_stream
from handcraft.learn.cholesky import solve_positive
from handcraft.learn.scorers import (
    KERNELS,
    KernelMachine,
    Linear,
    Neighbours,
    Scorer,
    Trees,
    compare,
    similarities,
    softmax,
)

_MOST_PAIRED = 16_000  # rows of a square matrix: 1 GB
_TREES = 200
_STUMPS = 400
_CANDIDATES = 512  # random splits tried for each stump


class Products(NamedTuple):
    """The dot products of all pairs of standardised vectors, which join this many features."""

    gram: Array
    features: int


class Learner(ABC):
    products: Products | None = None
    regularisations: tuple[float, ...] = (1.0,)  # the first is kept unless another is clearly better

    def __init__(
        self, vectors: Array, value_weights: list[Array], classes: Array, seed: int, start: Products | None = None
    ) -> None:
        """`value_weights` has an array for each feature that a vector joins: the weights of its values.

        `start` may be the `products` of a learner on the first few of those features. It is used up.
        """
        self.vectors, self.value_weights, self.classes, self.seed = vectors, value_weights, classes, seed
        self.targets = classes[:, None] == np.arange(classes.max() + 1)
        self._prepare(start)

    @abstractmethod
    def fit(self, rows: Array, regularisation: float) -> Scorer: ...

    def held_out_scores(self, rows: Array, regularisation: float, held: Array) -> Array:
        """The scores of the `held` rows, after fitting to `rows`."""
        return self.fit(rows, regularisation).scores(self.vectors[held])

    def _prepare(self, start: Products | None) -> None:  # noqa: B027 (most have nothing to share)
        pass

    def _balance(self, rows: Array) -> Array:
        """Weights with a mean of 1 that make all classes count alike."""
        counts = np.bincount(self.classes[rows])
        return (len(rows) / len(counts) / counts)[self.classes[rows]]

    @cached_property
    def _mean(self) -> Array:
        return self.vectors.mean(axis=0, dtype=float).astype(np.float32)

    @cached_property
    def variances(self) -> Array:
        mean, pieces = self._mean, chunks(len(self.vectors), 64)
        squares = sum(
            parallel_stream(lambda rows: np.square(self.vectors[rows] - mean).sum(axis=0, dtype=float), pieces)
        )
        return np.divide(squares, len(self.vectors))

    @cached_property
    def scales(self) -> Array:
        """Each feature gets an equal share of a total variance of 1."""
        variances = np.split(self.variances, np.cumsum([len(weights) for weights in self.value_weights[:-1]]))
        scales = [
            weights / np.sqrt(max(own @ weights**2, 1e-12) * len(self.value_weights))
            for weights, own in zip(self.value_weights, variances, strict=True)
        ]
        return np.concatenate(scales).astype(np.float32)


class _LinearLearner(Learner):
    def _standard(self, rows: Array | slice) -> Array:
        standard = self.vectors[rows] - self._mean
        standard *= self.scales
        return standard

    def _folded(self, weights: Array, bias: Array) -> Linear:
        """The scorer of raw vectors, from that of standardised ones."""
        weights = weights * self.scales
        return Linear(weights, bias - weights.astype(float) @ self._mean)


class Ridge(_LinearLearner):
    """Least squares, solved over the images or over the features, whichever are fewer."""

    regularisations = (0.03, 0.3)

    def _prepare(self, start: Products | None) -> None:
        count, length = self.vectors.shape
        _check_pairs(min(count, length))
        if count > 1.5 * length:
            return
        gram, known = start or (np.zeros((count, count), np.float32), 0)
        self.products, self._rows = Products(gram, len(self.value_weights)), np.empty_like(self.vectors)
        mean, scales = self._mean, self.scales
        parallel_map(
            lambda rows: np.multiply(self.vectors[rows] - mean, scales, out=self._rows[rows]), chunks(count, 16)
        )
        fresh = self._rows[:, sum(map(len, self.value_weights[:known])) :]

        def fill(rows: slice) -> None:
            gram[rows, : rows.stop] *= known / len(self.value_weights)
            gram[rows, : rows.stop] += fresh[rows] @ fresh[: rows.stop].T
            gram[: rows.start, rows] = gram[rows, : rows.start].T

        parallel_map(fill, chunks(count, 256)[::-1])

    def fit(self, rows: Array, regularisation: float) -> Scorer:
        if self.products:
            shares = self._shares(self.products.gram, rows, regularisation)
            return self._folded(shares.T @ self._rows, shares.sum(axis=0))
        roots, targets = np.sqrt(self._balance(rows), dtype=np.float32)[:, None], self._centred_targets(rows)
        size = self.vectors.shape[1] + 1
        system, sums = np.zeros((size, size), np.float32), np.zeros((size, targets.shape[1]))
        for piece in chunks(len(rows), 1024):  # every fold's thread would hold a copy of all its rows
            design = np.hstack([self._standard(rows[piece]) * roots[piece], roots[piece]])
            for band in chunks(size, 512):
                system[band, : band.stop] += design[:, band].T @ design[:, : band.stop]
            sums += design.T @ (targets[piece] * roots[piece]).astype(np.float32)
        system[np.diag_indices_from(system)] += regularisation
        solved = solve_positive(system, sums)
        return self._folded(solved[:-1].T, solved[-1])

    def held_out_scores(self, rows: Array, regularisation: float, held: Array) -> Array:
        if not self.products:
            return super().held_out_scores(rows, regularisation, held)
        return (self.products.gram[held] + 1) @ self._shares(self.products.gram, rows, regularisation)

    def _shares(self, gram: Array, rows: Array, regularisation: float) -> Array:
        """Each vector's part in each class's weights."""
        system = np.zeros((len(rows), len(rows)), np.float32)
        for band in chunks(len(rows), 128):  # the 1 is a constant feature, for the bias
            np.add(gram[rows[band]].take(rows[: band.stop], axis=1), 1, out=system[band, : band.stop])
        system[np.diag_indices_from(system)] += regularisation / self._balance(rows)
        shares = np.zeros(self.targets.shape, np.float32)
        shares[rows] = solve_positive(system, self._centred_targets(rows))
        return shares

    def _centred_targets(self, rows: Array) -> Array:
        return self.targets[rows] - 1 / self.targets.shape[1]


class LinearSVM(_LinearLearner):
    regularisations = (3.0,)

    def _estimator(self, regularisation: float) -> Any:
        from sklearn.svm import LinearSVC

        # The dual solver draws from a generator that all threads share.
        return LinearSVC(C=regularisation, dual=False, class_weight="balanced", tol=1e-3)

    def fit(self, rows: Array, regularisation: float) -> Scorer:
        fitted = self._estimator(regularisation).fit(self._standard(rows), self.classes[rows])
        sides = np.array([-1, 1]) if len(fitted.coef_) == 1 else np.ones(1)  # two classes share one boundary
        return self._folded(sides[:, None] * fitted.coef_, sides * fitted.intercept_)


class Logistic(LinearSVM):
    regularisations = (30.0,)

    def _estimator(self, regularisation: float) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=regularisation, class_weight="balanced", max_iter=1000)


class Forest(Learner):
    def fit(self, rows: Array, regularisation: float) -> Scorer:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(_TREES, class_weight="balanced", random_state=self.seed % 2**32)
        trees = [tree.tree_ for tree in forest.fit(self.vectors[rows], self.classes[rows]).estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        features, thresholds, left, right, values = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        children = np.where(left < 0, np.arange(len(left)), np.stack([left, right]) + roots.repeat(sizes)).T
        return Trees(self.vectors.shape[1], roots, np.maximum(features, 0), thresholds, children, values[:, 0] / _TREES)


class Stumps(Learner):
    """Gradient boosting of the softmax loss. Each stump votes on every class."""

    regularisations = (0.3,)

    def fit(self, rows: Array, regularisation: float) -> Scorer:
        random, balance = np.random.default_rng(self.seed), self._balance(rows)[:, None]
        columns, targets = np.ascontiguousarray(self.vectors[rows].T), self.targets[rows]
        scores = np.zeros(targets.shape)
        features, thresholds = np.zeros((_STUMPS, 3), int), np.zeros((_STUMPS, 3))
        values = np.zeros((_STUMPS, 3, targets.shape[1]))
        for stump in range(_STUMPS):
            chances = softmax(scores)
            pulls = np.stack([targets - chances, chances * (1 - chances)]) * balance
            tried = random.integers(len(columns), size=_CANDIDATES)
            cuts = columns[tried, random.integers(len(rows), size=(2, _CANDIDATES))].mean(axis=0)
            above = columns[tried] > cuts[:, None]
            upper = above.astype(np.float32) @ pulls.astype(np.float32)
            slopes, curvatures = np.stack([pulls.sum(axis=1, keepdims=True) - upper, upper], axis=1)
            steps = slopes / (curvatures + 1)
            best = (steps * slopes).sum(axis=(0, 2)).argmax()
            features[stump, 0], thresholds[stump, 0] = tried[best], cuts[best]
            values[stump, 1:] = regularisation * steps[:, best]
            scores += values[stump, 1 + above[best]]
        roots = 3 * np.arange(_STUMPS)
        children = (roots[:, None, None] + np.array([(1, 2), (1, 1), (2, 2)])).reshape(-1, 2)
        return Trees(len(columns), roots, features.ravel(), thresholds.ravel(), children, np.concatenate(list(values)))


class Nearest(Learner):
    def fit(self, rows: Array, regularisation: float) -> Scorer:
        rows = rows[np.argsort(self.classes[rows], kind="stable")]
        starts = np.unique(self.classes[rows], return_index=True)[1]
        return Neighbours(self.vectors[rows] * self.scales, starts, self.scales)


class KernelSVM(Learner):
    """One machine for each class against the rest."""

    regularisations = (100.0,)

    def __init__(self, kernel: str, *arguments: Any) -> None:
        self._kernel = kernel
        super().__init__(*arguments)

    def _prepare(self, start: Products | None) -> None:
        _check_pairs(len(self.vectors))
        if self.vectors.min() < 0:
            raise HandcraftError(f"the {self._kernel} kernel is for histograms, but this feature has negative values")
        compared = compare(self._kernel, self.vectors, self.vectors)
        self._width = max(float(compared.mean()), 1e-9)
        self._gram = similarities(self._kernel, compared, self._width)

    def fit(self, rows: Array, regularisation: float) -> Scorer:
        from sklearn.svm import SVC

        gram, balance = self._gram[rows][:, rows].astype(float), self._balance(rows)
        weights, bias = np.zeros((self.targets.shape[1], len(rows))), np.zeros(self.targets.shape[1])
        for index, members in enumerate(self.targets[rows].T):
            machine = SVC(C=regularisation, kernel="precomputed", random_state=0).fit(gram, members, balance)
            weights[index, machine.support_], bias[index] = machine.dual_coef_[0], machine.intercept_[0]
        used = weights.any(axis=0)
        return KernelMachine(self._kernel, self._width, self.vectors[rows[used]], Linear(weights[:, used], bias))


def _check_pairs(count: int) -> None:
    if count > _MOST_PAIRED:
        raise HandcraftError(f"this classifier would need {count**2 * 20 / 2**30:.0f} GB here; use logistic instead")


LINEAR_LEARNERS = "ridge", "svm", "logistic"
LEARNERS: dict[str, Callable[..., Learner]] = {
    "ridge": Ridge,
    "svm": LinearSVM,
    "logistic": Logistic,
    "forest": Forest,
    "stumps": Stumps,
    "nearest": Nearest,
    **{kernel: partial(KernelSVM, kernel) for kernel in KERNELS},
}
