"""A perceptron with one hidden layer of rectified units, on rows of bytes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.core.arguments import require
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked
from handcraft.learn.affine import Affine

MAX_UNITS = 1024


@dataclass(frozen=True, eq=False)
class Perceptron(Checked):
    """A unit gives max(0, scale × (row · weights) + bias). Its weights are bytes, to keep files small."""

    weights: Array  # (units, inputs) int8
    scales: Array  # (units,)
    bias: Array  # (units,)
    output_weights: Array  # (units, outputs)
    output_bias: Array

    def __post_init__(self) -> None:
        (units, inputs), outputs = np.shape(self.weights), len(self.output_bias)
        require(0 < units <= MAX_UNITS and inputs and outputs, f"its perceptron has {units} units")
        self._freeze(
            weights=(np.int8, (units, inputs)),
            scales=(np.float32, (units,)),
            bias=(np.float32, (units,)),
            output_weights=(np.float32, (units, outputs)),
            output_bias=(np.float32, (outputs,)),
        )

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.output_bias)

    def __call__(self, rows: Array) -> Array:
        return self._layers[1](self._hidden(rows))

    def slopes(self, row: Array, output: Array) -> Array:
        """What each input adds for each step to a weighted sum of the outputs. Around one row, that sum is linear."""
        active = self._hidden(row[None])[0] > 0
        return np.asarray((self.output_weights @ output * active * self.scales) @ self.weights)

    def _hidden(self, rows: Array) -> Array:
        return np.maximum(self._layers[0](rows), 0)

    @cached_property
    def _layers(self) -> tuple[Affine, Affine]:
        return Affine(self.weights.T * self.scales, self.bias), Affine(self.output_weights, self.output_bias)
