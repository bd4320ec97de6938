"""The vectors of a feature that the user chose, centred on the collection's mean and compared by cosine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from handcraft.core.arguments import require, settle, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.encode.base import Encoder, Fitted, unit
from handcraft.features.base import MAX_VALUES, Feature, checked_vector
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import parallel_map
from handcraft.search.pictures import SMALL_SIDE, at_side
from handcraft.search.tables import Table


@dataclass(frozen=True, eq=False)
class FeatureTable(Table):
    feature: Feature
    mean: Array
    vectors: Array
    side: int  # images are brought to a square of this side if the feature needs one size, and else to fit in it

    def __post_init__(self) -> None:
        require(isinstance(self.feature, Feature), "its feature is damaged")
        settle(self, side=whole_number("side", self.side, 1, 1024))
        require(self.feature.max_values(self.side**2) <= MAX_VALUES, f"its feature gives over {MAX_VALUES:,} values")
        self._freeze(mean=(np.float32, (len(self.mean),)))
        self._adopt(vectors=(np.float32, (len(self), len(self.mean))))
        require(abs(self.vectors).max(initial=0) <= 2, "its vectors are out of range")

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def settings(self) -> Feature | Encoder:
        return self.feature.settings if isinstance(self.feature, Fitted) else self.feature

    @classmethod
    def learn(
        cls, pictures: Sequence[Array], seed: int, feature: Feature | Encoder | None = None
    ) -> tuple["FeatureTable", list[Array]]:
        if not isinstance(feature, Feature | Encoder):
            raise HandcraftError(f"feature must be a feature or an encoder, such as hc.LBP(), not {feature!r}")
        side = feature.common_side or SMALL_SIDE
        small = [_sized(feature, pixels, side) for pixels in pictures]
        fitted = feature.fit(small, seed) if isinstance(feature, Encoder) else feature
        vectors = parallel_map(lambda pixels: _vector(fitted, pixels), small)
        require(len(set(map(len, vectors))) == 1, "the feature gives vectors of several lengths; give it a common_side")
        table = cls(fitted, np.mean(vectors, axis=0), np.empty((0, len(vectors[0])), np.float32), side)
        return table, list(map(table._centred, vectors))

    def describe(self, pixels: Array) -> Array:
        return self._centred(_vector(self.feature, _sized(self.settings, pixels, self.side)))

    def _centred(self, vector: Array) -> Array:
        require(len(vector) == len(self.mean), f"the feature gives {len(vector)} values, not {len(self.mean)}")
        return unit(vector - self.mean)

    def holding(self, descriptions: Sequence[Array], total: int) -> "FeatureTable":
        return replace(self, vectors=np.array(descriptions, np.float32).reshape(-1, len(self.mean)))

    def after(self, earlier: Sequence["FeatureTable"], rows: Array) -> "FeatureTable":
        return replace(self, vectors=np.concatenate([part.vectors for part in (*earlier, self)])[rows])

    def similarities(self, description: Array) -> Array:
        return np.einsum("nd,d->n", self.vectors, description)


def _sized(feature: Feature | Encoder, pixels: Array, side: int) -> Array:
    """Always in colour, so that grey images and queries give vectors like the others."""
    small = smooth_resize(pixels, (side, side)) if feature.common_side else at_side(pixels, side)
    return frozen(np.stack([small] * 3, axis=2) if small.ndim == 2 else small)


def _vector(feature: Feature, pixels: Array) -> Array:
    vector = checked_vector(feature, feature.read(pixels))
    return np.sqrt(np.maximum(vector, 0)) if feature.is_histogram else vector
