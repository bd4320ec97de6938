"""Fitting a perceptron with Adam (Kingma and Ba, 2015) and dropout of its inputs.

Several narrow ones are fitted side by side, and joined into one that gives their mean. That is steadier than one wide
one, and lets threads share the work without changing the result.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel
from handcraft.learn.perceptron import Perceptron

Gradient = Callable[[Array, Array], Array]  # from some rows' outputs and indices to the slope of each one's loss

BATCH = 128
_RATE, _DECAY = 0.002, 0.05
_DROPPED = 0.15
_MOMENTUM, _SMOOTHING = 0.9, 0.99
_MASK_OFFSETS = 1 << 14


class Scaling(NamedTuple):
    """Inputs are learned as (value - mean) × gain."""

    mean: Array
    gain: Array


class Member:
    """One narrow perceptron while it learns."""

    def __init__(self, scaling: Scaling, units: int, outputs: int, random: np.random.Generator) -> None:
        self._scaling, self._random, self._steps = scaling, random, 0
        inputs = len(scaling.mean)
        shapes = (inputs, units), (units,), (units, outputs), (outputs,)
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self._state = np.zeros((4, ends[-1]), np.float32)  # values, slopes, and the running means of Adam
        self._values, self._slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
            for flat in self._state[:2]
        )
        self._values[0][:] = random.normal(0, 0.5 / np.sqrt(inputs), shapes[0])
        self._values[2][:] = random.normal(0, 0.3 / np.sqrt(units), shapes[2])
        self._masks = frozen((random.random(_MASK_OFFSETS + inputs) >= _DROPPED) / (1 - _DROPPED), np.float32)

    def learn(self, rows: Array, order: Array, gradient: Gradient, span: tuple[float, float]) -> None:
        """Take in the rows that `order` lists. `span` is the share of all the training that this begins and ends at."""
        (weights, bias, output_weights, output_bias), slopes = self._values, self._slopes
        batches = np.resize(order, (-(-len(order) // BATCH), BATCH))
        offsets, batch = self._random.integers(_MASK_OFFSETS, size=batches.shape), np.empty((BATCH, len(weights)), "f")
        for chosen, masked, done in zip(batches, offsets, np.linspace(*span, len(batches)), strict=True):
            _gather(frozen(rows), chosen, *self._scaling, self._masks, masked, batch)
            hidden = np.maximum(batch @ weights + bias, 0)
            pull = gradient(hidden @ output_weights + output_bias, chosen).astype(np.float32) / np.float32(BATCH)
            back = (pull @ output_weights.T) * (hidden > 0)
            np.matmul(batch.T, back, out=slopes[0])
            slopes[1][:], slopes[2][:], slopes[3][:] = back.sum(axis=0), hidden.T @ pull, pull.sum(axis=0)
            self._steps += 1
            rate = _RATE * min(self._steps / 30, 1.02 - done) * np.sqrt(1 - _SMOOTHING**self._steps)
            _adam(self._state, np.float32(rate))


def joined(members: Sequence[Member]) -> Perceptron:
    """The mean of the members, on raw bytes."""
    (mean, gain), parts = members[0]._scaling, list(zip(*(member._values for member in members), strict=True))
    exact = np.hstack(parts[0]).T * gain
    scales = np.maximum(np.abs(exact).max(axis=1), 1e-12) / 127
    weights = np.rint(exact / scales[:, None])
    bias = np.concatenate(parts[1]) - scales * (weights * mean).sum(axis=1, dtype=np.float64)
    return Perceptron(weights, scales, bias, np.vstack(parts[2]) / len(members), np.mean(parts[3], axis=0))


@kernel
def _gather(rows: Array, chosen: Array, mean: Array, gain: Array, masks: Array, offsets: Array, batch: Array) -> None:
    for index in range(len(chosen)):
        row, mask, target = rows[chosen[index]], masks[offsets[index] :], batch[index]
        for column in range(len(target)):
            target[column] = (np.float32(row[column]) - mean[column]) * gain[column] * mask[column]


@kernel
def _adam(state: Array, rate: np.float32) -> None:
    values, slopes, means, squares = state[0], state[1], state[2], state[3]
    kept, tiny = np.float32(1) - rate * np.float32(_DECAY), np.float32(1e-9)
    for index in range(len(values)):
        slope = slopes[index] + tiny  # or a dead unit's means would decay into slow subnormal numbers
        means[index] += (slope - means[index]) * np.float32(1 - _MOMENTUM)
        squares[index] += (slope * slope - squares[index]) * np.float32(1 - _SMOOTHING)
        values[index] = values[index] * kept - rate * means[index] / (np.sqrt(squares[index]) + np.float32(1e-6))
