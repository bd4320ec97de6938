"""The improved Fisher vector of Perronnin, Sánchez and Mensink."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.encode.base import Shapes, signed_root, unit
from handcraft.encode.pooling import Pooling
from handcraft.kernels.buffers import Array
from handcraft.learn.assignment import Assigner


@dataclass(frozen=True)
class FisherVector(Pooling):
    """How the descriptors pull on the means and deviations of `words` Gaussians, square-rooted.

    Each cell of `pyramid` has unit length before all are joined, and holds each word's mean part and then its
    deviation part. Invariant to where things are within a cell, unless `positions` is set, and to the image's size.
    The cost is a long vector, 2 × words × dimensions for each cell.

    Args:
        local: what gives the local descriptors.
        words: the number of Gaussians.
        pyramid: the grids that are pooled apart: (1, 2) is the whole image and its quarters.
        dimensions: shorten the descriptors to this length by PCA first.
        whiten: give those axes one variance.
        positions: append each descriptor's place in the frame.
        samples: the most descriptors to learn from.

    Example:
        >>> feature = hc.FisherVector(words=16).fit(paths)
        >>> feature(paths).shape  # (n, length)
    """

    dimensions: int | None = 64

    @property
    def _moments(self) -> int:
        return 2

    def _word_shapes(self) -> Shapes:
        shape = (self.words, self._point_length)
        return {"weights": (self.words,), "means": shape, "variances": shape}

    def _learn_words(self, points: Array, random: np.random.Generator) -> dict[str, Array]:
        from handcraft.learn.vocabulary import fit_mixture

        return dict(zip(self._word_shapes(), fit_mixture(points, self.words, random), strict=True))

    def _assigner(self, arrays: Mapping[str, Array]) -> Assigner:
        for name in ("weights", "variances"):
            if arrays[name].min() < 1e-12:
                raise HandcraftError(f"the array {name} must be positive")
        return Assigner.mixture(arrays["weights"], arrays["means"], arrays["variances"])

    def pooled(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        weights, means, variances = arrays["weights"][:, None], arrays["means"], arrays["variances"]
        counts, (first, second) = counts[..., None], np.split(sums, 2, axis=2)
        shifts = first - counts * means
        spreads = (second - means * (first + shifts)) / variances - counts
        return np.concatenate([shifts / np.sqrt(weights * variances), spreads / np.sqrt(2 * weights)], axis=2)

    def _finish(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        gradients = self.pooled(counts, sums, arrays)
        return unit(unit(signed_root(gradients).reshape(len(counts), -1)).reshape(-1))
