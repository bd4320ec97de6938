"""The bag of visual words, and its spatial pyramid."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from handcraft.encode.pooling import Pooling
from handcraft.kernels.buffers import Array


@dataclass(frozen=True)
class BagOfWords(Pooling):
    """The square root of each word's share of the descriptors, so that a dot product is the Hellinger kernel.

    Invariant to where things are in the image, and to whatever `local` is invariant to. The cost: layout is lost, and
    so is how a descriptor differs from its word.

    Args:
        local: what gives the local descriptors.
        words: the size of the vocabulary.
        pyramid: the grids that are pooled apart: (1, 2) is the whole image and its quarters.
        dimensions: shorten the descriptors to this length by PCA first.
        whiten: give those axes one variance.
        positions: append each descriptor's place in the frame.
        samples: the most descriptors to learn from.

    Example:
        >>> feature = hc.BagOfWords(words=16).fit(paths)
        >>> feature(paths).shape  # (n, length)
    """

    words: int = 256

    @property
    def _moments(self) -> int:
        return 0

    def pooled(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        # Lazebnik's weights: a match counts in proportion to the fineness of its grid, and the coarsest as the next.
        sides = np.array(self.pyramid)
        weights = np.maximum(sides, np.sort(sides)[:2].max()).astype(np.float32)
        return (counts * weights.repeat(sides**2)[:, None])[..., None]

    def _finish(self, counts: Array, sums: Array, arrays: Mapping[str, Array]) -> Array:
        weighted = self.pooled(counts, sums, arrays)
        return np.sqrt(weighted / max(weighted.sum(), 1))


@dataclass(frozen=True)
class SpatialPyramid(BagOfWords):
    """Bags of words of the whole image, its quarters and its sixteenths, weighted 1/4, 1/4 and 1/2.

    Tolerant of shifts within a cell. Knowing the layout costs invariance to larger ones, and 21 times the length.

    Args:
        local: what gives the local descriptors.
        words: the size of the vocabulary.
        pyramid: the grids that are pooled apart: (1, 2) is the whole image and its quarters.
        dimensions: shorten the descriptors to this length by PCA first.
        whiten: give those axes one variance.
        positions: append each descriptor's place in the frame.
        samples: the most descriptors to learn from.

    Example:
        >>> feature = hc.SpatialPyramid(words=16).fit(paths)
        >>> feature(paths).shape  # (n, length)
    """

    pyramid: tuple[int, ...] = (1, 2, 4)
