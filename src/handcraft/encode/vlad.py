"""The vector of locally aggregated descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass

from handcraft.encode.base import signed_root, unit
from handcraft.encode.pooling import Pooling
from handcraft.kernels.buffers import Array


@dataclass(frozen=True)
class VLAD(Pooling):
    """For each word, the sum of its descriptors' differences from it: square-rooted, and at unit length.

    Invariant to where things are within a cell of `pyramid`, and nearly so to how often a pattern repeats. The cost:
    a word seen once weighs as much as one seen everywhere.

    Args:
        local: what gives the local descriptors.
        words: the size of the vocabulary.
        pyramid: the grids that are pooled apart: (1, 2) is the whole image and its quarters.
        dimensions: shorten the descriptors to this length by PCA first.
        whiten: give those axes one variance.
        positions: append each descriptor's place in the frame.
        samples: the most descriptors to learn from.

    Example:
        >>> feature = hc.VLAD(words=16).fit(paths)
        >>> feature(paths).shape  # (n, length)
    """

    @property
    def _moments(self) -> int:
        return 1

    def pooled(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        return sums - counts[..., None] * arrays["centres"]

    def _finish(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        residuals = self.pooled(counts, sums, arrays)
        residuals *= abs(residuals) > 1e-4 * abs(sums)  # or rounding alone would be raised to unit length
        return unit(unit(signed_root(residuals)).reshape(-1))
