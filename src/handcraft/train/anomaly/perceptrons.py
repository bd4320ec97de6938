"""Training a perceptron to tell flawed places from good ones, by Adam on the logistic loss, with hard negatives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.anomaly.columns import COLUMN
from handcraft.anomaly.judge import HIDDEN, UNIT, Perceptron
from handcraft.anomaly.products import SHIFT
from handcraft.kernels.buffers import Array

Random = np.random.Generator
_ROUNDS = (200, 300, 500)  # steps between searches for hard negatives
_RATE, _DECAY = 4e-3, 1.0
_ORDINARY, _HARD, _MADE_UP, _KNOWN = 128, 48, 64, 48  # places in a batch
_CLEAREST = 0.6  # the share of a flaw's places that later rounds learn from
_MINED = 3000


class Places(NamedTuple):
    """Columns, and for each the number of the flaw that it belongs to. Those of one flaw lie together."""

    columns: Array
    flaws: Array


def fit_perceptron(good: Sequence[Array], made_up: Places, known: Places, random: Random) -> Perceptron:
    """`good` holds arrays of (n, COLUMN) bytes."""
    ordinary = np.concatenate([each[random.integers(len(each), size=30000 // len(good))] for each in good])
    both = np.concatenate([ordinary[::8], made_up.columns[:: len(made_up.columns) // 2000 + 1]])
    network = _Network(both.mean(axis=0, dtype=np.float32), both.std(axis=0, dtype=np.float32) + 2, random)
    hard, perceptron = ordinary[:0], None
    for steps in _ROUNDS:
        if perceptron:
            odds = [perceptron(each)[: 1 + bool(len(known.flaws))].max(axis=0) for each in good]
            hard = np.concatenate([hard, _hardest(good, odds)])
        sources = [(ordinary, random.integers(len(ordinary), size=(steps, _ORDINARY)), (0, 0))]
        if len(hard):
            sources.append((hard, random.integers(len(hard), size=(steps, _HARD)), (0, 0)))
        for output, (places, count) in enumerate([(made_up, _MADE_UP), (known, _KNOWN)]):
            if len(places.columns):
                sources.append(
                    (places.columns, _telling(places, perceptron, output, (steps, count), random), (1, 2 * output - 1))
                )
        targets = np.concatenate([np.full((picks.shape[1], 2), target, np.float32) for _, picks, target in sources])
        for step in range(steps):
            batch = np.concatenate([columns[picks[step]] for columns, picks, _ in sources])
            network.learn(batch, targets, sum(_ROUNDS))
        perceptron = network.quantised()
    assert perceptron is not None
    return perceptron


def _hardest(good: Sequence[Array], odds: Sequence[Array]) -> Array:
    """No image gives more than a few times its share: it may be a bad one."""
    each = 4 * _MINED // len(good)
    tops = [np.argsort(-own, kind="stable")[:each] for own in odds]
    columns, values = (np.concatenate([own[top] for own, top in zip(part, tops, strict=True)]) for part in (good, odds))
    return np.asarray(columns[np.argsort(-values, kind="stable")[:_MINED]])


def _telling(
    places: Places, perceptron: Perceptron | None, output: int, shape: tuple[int, int], random: Random
) -> Array:
    """Draws that weigh all flaws alike. Masks and boxes are loose, so later ones favour the clearest places."""
    order = (
        np.arange(len(places.flaws))
        if perceptron is None
        else np.lexsort((-perceptron(places.columns)[output], places.flaws))
    )
    _, starts, sizes = np.unique(places.flaws, return_index=True, return_counts=True)
    sizes = sizes if perceptron is None else np.minimum(np.ceil(sizes * _CLEAREST), 2 * np.sqrt(sizes) + 2)
    flaws = random.integers(len(starts), size=shape)
    return np.asarray(order[starts[flaws] + (random.random(shape) * sizes[flaws]).astype(int)])


class _Network:
    """All weights lie in one vector, so that a step of Adam is a few operations."""

    def __init__(self, mean: Array, spread: Array, random: Random) -> None:
        self._mean, self._gain, self._steps = mean, 1 / spread, 0
        shapes = [(COLUMN + 1, HIDDEN), (HIDDEN + 1, HIDDEN), (HIDDEN + 1, 2)]  # the last row is the bias
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self._values, self._slopes, self._momentum, self._energy = np.zeros((4, ends[-1]), np.float32)
        self._layers, self._gradients = (
            [part.reshape(shape) for part, shape in zip(np.split(whole, ends[:-1]), shapes, strict=True)]
            for whole in (self._values, self._slopes)
        )
        for layer in self._layers:
            layer[:-1] = random.standard_normal(layer[:-1].shape) / np.sqrt(len(layer))

    def learn(self, columns: Array, targets: Array, steps: int) -> None:
        """A target of -1 says nothing of that output."""
        values = [(columns - self._mean) * self._gain]
        for layer in self._layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        odds = values[-1] @ self._layers[-1][:-1] + self._layers[-1][-1]
        error = (0.5 + 0.5 * np.tanh(odds / 2) - targets) * (targets >= 0) / len(targets)
        for depth in (2, 1, 0):
            np.matmul(values[depth].T, error, out=self._gradients[depth][:-1])
            self._gradients[depth][-1] = error.sum(axis=0)
            if depth:
                error = (error @ self._layers[depth][:-1].T) * (values[depth] > 0)
        self._steps += 1
        self._momentum += 0.1 * (self._slopes - self._momentum)
        self._energy += max(0.01, 1 / self._steps) * (self._slopes * self._slopes + 1e-20 - self._energy)
        rate = _RATE * min(self._steps / 30, 1) * (1 - self._steps / (steps + 1))
        self._values *= 1 - rate * _DECAY
        self._values -= rate * self._momentum / (np.sqrt(self._energy) + 1e-8)
        if self._steps % 100 == 0:  # a dead unit's momentum would sink to subnormal numbers, which are slow
            self._momentum[abs(self._momentum) < 1e-20] = 0

    def quantised(self) -> Perceptron:
        one = 2**SHIFT
        first = self._layers[0][:-1] * self._gain[:, None] * UNIT
        weights = [np.rint(each.T * one).clip(-32767, 32767) for each in (first, *(w[:-1] for w in self._layers[1:]))]
        biases = np.concatenate([layer[-1] for layer in self._layers]).astype(float) * UNIT * one + one / 2
        biases[:HIDDEN] -= weights[0].astype(float) @ self._mean
        return Perceptron(weights[0], weights[1], weights[2], np.rint(biases))
