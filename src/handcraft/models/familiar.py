"""Telling whether an image is like a classifier's training images. Scores cannot: they only compare classes."""

from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import real_number
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked


@dataclass(frozen=True, eq=False)
class FamiliarRange(Checked):
    """Balls that cover the training vectors. Some features put a blank image among them, so contrast counts too."""

    centres: Array  # (balls, length)
    scales: Array  # of each value, in distances
    radii: Array
    least_contrast: float

    def __post_init__(self) -> None:
        count, length = np.shape(self.centres)
        self._freeze(
            centres=(np.float32, (count, length)), scales=(np.float32, (length,)), radii=(np.float32, (count,))
        )
        real_number("least_contrast", self.least_contrast, 0, 255)

    def holds(self, framed: Array, vector: Array) -> bool:
        gaps = (self.centres - vector) * self.scales
        near = np.einsum("ij,ij->i", gaps, gaps) <= np.square(self.radii)
        return bool(near.any()) and contrast(framed) >= self.least_contrast


def contrast(framed: Array) -> float:
    """The standard deviation of a grid of the pixels."""
    step = max(min(framed.shape[:2]) // 32, 1)
    values = framed[::step, ::step].astype(np.float64).ravel()
    return float(max(np.einsum("i,i", values, values) / len(values) - (values.sum() / len(values)) ** 2, 0) ** 0.5)
