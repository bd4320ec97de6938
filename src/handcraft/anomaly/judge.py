"""From the evidence about each place to one map.

Small perceptrons, which learned from made-up and known flaws, weigh the evidence. Novelty, the plain distance from the
good patches, is added, and also stands alone: what is far from all good patches is a flaw, whatever they make of it.
Where real flaws were known, a second output seeks just those.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handcraft.anomaly.attention import Attention
from handcraft.anomaly.bank import USUAL
from handcraft.anomaly.columns import COLUMN, novelty
from handcraft.anomaly.products import Layer
from handcraft.core.arguments import real_number, require, settle
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked

HIDDEN = 32
UNIT = 16  # a hidden value of 1, and log odds of 1
MOST_PERCEPTRONS = 8
QUIET = np.array([-3, -3, USUAL], np.float32)[:, None, None]  # signs that are plainly good


@dataclass(frozen=True, eq=False)
class Perceptron(Checked):
    """Two hidden layers of bytes, and the log odds of any flaw and of a known one. Weights (int16) are in 1024ths."""

    first: Array  # (HIDDEN, COLUMN)
    second: Array  # (HIDDEN, HIDDEN)
    last: Array  # (2, HIDDEN)
    biases: Array  # (2 × HIDDEN + 2,) int32

    def __post_init__(self) -> None:
        self._freeze(first=(np.int16, (HIDDEN, COLUMN)), second=(np.int16, (HIDDEN, HIDDEN)))
        self._freeze(last=(np.int16, (2, HIDDEN)), biases=(np.int32, (2 * HIDDEN + 2,)))

    @cached_property
    def _layers(self) -> tuple[Layer, Layer, Layer]:
        first, second, last = np.split(self.biases, [HIDDEN, 2 * HIDDEN])
        return Layer(self.first, first, 0, 255), Layer(self.second, second, 0, 255), Layer(self.last, last, -4095, 4095)

    def __call__(self, columns: Array) -> Array:
        """(2, ...) log odds of (..., COLUMN) bytes."""
        values = columns.reshape(-1, COLUMN)
        for layer in self._layers:
            values = layer(values)
        return (values.T * np.float32(1 / UNIT)).reshape(2, *columns.shape[:-1])


@dataclass(frozen=True, eq=False)
class Judge(Checked):
    perceptrons: tuple[Perceptron, ...]
    attention: Attention | None  # None if all places count alike
    mixes: Array  # (3, 4): weights of the three signs and of 1. The map is the greatest of the three sums.
    damping: float = 1.0  # of the first two sums above the threshold, so that known kinds of flaw rank first

    def __post_init__(self) -> None:
        settle(self, perceptrons=tuple(self.perceptrons))
        sound = all(isinstance(each, Perceptron) for each in self.perceptrons) and isinstance(
            self.attention, Attention | None
        )
        require(sound and 1 <= len(self.perceptrons) <= MOST_PERCEPTRONS, "its perceptrons are damaged")
        self._freeze(mixes=(np.float32, (3, 4)))
        settle(self, damping=real_number("damping", self.damping, 0.01, 1))

    def signs(self, columns: Array, seen: Array | None = None) -> Array:
        """(3, rows, columns): both log odds and novelty, smoothed. `seen` marks the places that lie in the image."""
        odds = sum(perceptron(columns) for perceptron in self.perceptrons) / np.float32(len(self.perceptrons))
        signs = np.concatenate([odds, novelty(columns)[None]])
        if seen is not None:
            signs = np.where(seen, signs, np.minimum(signs, QUIET))
        if self.attention:
            signs = np.minimum(signs, QUIET + (signs - QUIET) * (self.attention(columns) * np.float32(1 / 255)))
        return _smoothed(_smoothed(signs, 1), 2)

    def mixed(self, signs: Array) -> Array:
        """The map, which is 0 at the threshold. A unit is the spread of good images' peaks."""
        first, second, known = (a * signs[0] + b * signs[1] + c * signs[2] + bias for a, b, c, bias in self.mixes)
        unknown = np.maximum(first, second)
        return np.asarray(np.maximum(np.minimum(unknown, unknown * self.damping), known))


def _smoothed(maps: Array, axis: int) -> Array:
    """By 1 2 1. Beyond the edge all is quiet, since an edge's patches are half made up."""
    maps = maps.swapaxes(1, axis)
    result = maps + maps
    result[:, 1:] += maps[:, :-1]
    result[:, :-1] += maps[:, 1:]
    result[:, :1] += np.minimum(maps[:, :1], QUIET)
    result[:, -1:] += np.minimum(maps[:, -1:], QUIET)
    return np.asarray(result.swapaxes(1, axis) / 4)
