"""Rows times a small matrix. Unlike BLAS it starts no threads, and a row's result never depends on its neighbours."""

import numpy as np

from handcraft.kernels.buffers import Array, aligned, frozen, round_up, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.internals import processor_has
from handcraft.kernels.lanes import at, load, multiply_add, store

_PANEL = 32 if processor_has("avx512f") else 16  # columns at a time: two registers
PADDING = np.float32(-1e30)  # fills the outputs up to whole vectors, and never wins as a score


class Affine:
    """`points @ weights + bias`, in float32."""

    def __init__(self, weights: Array, bias: Array) -> None:
        self.inputs, self.outputs = weights.shape
        padded = np.zeros((self.inputs + 1, round_up(self.outputs, _PANEL)), np.float32)
        padded[:-1, : self.outputs], padded[-1, : self.outputs], padded[-1, self.outputs :] = weights, bias, PADDING
        panels = aligned((padded.shape[1] // _PANEL, len(padded), _PANEL), np.float32)
        panels[:] = padded.reshape(len(padded), -1, _PANEL).swapaxes(0, 1)
        self._panels = frozen(panels)

    def __call__(self, points: Array) -> Array:
        return self.padded(points)[:, : self.outputs].copy()

    def padded(self, points: Array) -> Array:
        """The result with its padding, in a buffer that this thread's next call reuses."""
        if points.shape[1] != self.inputs:
            raise ValueError(f"expected rows of {self.inputs} values, not {points.shape[1]}")
        result = scratch("affine", (len(points), _PANEL * len(self._panels)), np.float32)
        _multiply(frozen(points, np.float32), frozen(self._panels), result)
        return result


@kernel
def _multiply(points: Array, panels: Array, result: Array) -> None:
    """Six rows of one panel at a time, in twelve registers. The last row stands in for missing ones."""
    count, inputs = points.shape
    width, last = result.shape[1], count - 1
    for a in range(0, count, 6):
        b, c, d, e, f = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last), min(a + 5, last)
        for column in range(0, width, _PANEL):
            panel = column * (inputs + 1)
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = load(panels, panel + _PANEL * inputs, _PANEL)
            for k in range(inputs):
                weights = load(panels, panel + _PANEL * k, _PANEL)
                sum_a = multiply_add(weights, at(points, a * inputs + k), sum_a)
                sum_b = multiply_add(weights, at(points, b * inputs + k), sum_b)
                sum_c = multiply_add(weights, at(points, c * inputs + k), sum_c)
                sum_d = multiply_add(weights, at(points, d * inputs + k), sum_d)
                sum_e = multiply_add(weights, at(points, e * inputs + k), sum_e)
                sum_f = multiply_add(weights, at(points, f * inputs + k), sum_f)
            store(result, a * width + column, sum_a)
            store(result, b * width + column, sum_b)
            store(result, c * width + column, sum_c)
            store(result, d * width + column, sum_d)
            store(result, e * width + column, sum_e)
            store(result, f * width + column, sum_f)
