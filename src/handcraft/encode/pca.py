"""Shortening whole vectors. Local descriptors are shortened by the `dimensions` of their encoder instead."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from handcraft.core.arguments import flag, settle, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.encode.base import Encoder, Fitted, unit
from handcraft.encode.vlad import VLAD
from handcraft.features.attribution import Canvas
from handcraft.features.base import Feature
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array

_INNER = "feature."  # starts the names of the inner encoder's arrays


@dataclass(frozen=True)
class PCA(Encoder):
    """The vector of `feature` on its first `dimensions` principal axes, at unit length.

    Invariant to what `feature` is.

    Args:
        feature: any feature, or an encoder, which is then fitted to the same images.
        dimensions: the length of the vector.
        whiten: give all axes one variance, which discounts patterns that come together. It also magnifies noise,
            unless the images far outnumber the dimensions.
        samples: the most images to learn the axes from.

    Example:
        >>> feature = hc.PCA(hc.LBP(), dimensions=4).fit(paths)
        >>> feature(paths).shape  # (n, 4)
    """

    feature: Feature | Encoder = VLAD()  # noqa: RUF009 (it is immutable)
    dimensions: int = 128
    whiten: bool = False
    samples: int = 2000

    def __post_init__(self) -> None:
        if not isinstance(self.feature, Feature | Encoder):
            raise HandcraftError(f"feature must be a feature or an encoder, such as VLAD(), not {self.feature!r}")
        settle(self, dimensions=whole_number("dimensions", self.dimensions, 1), whiten=flag("whiten", self.whiten))
        settle(self, samples=whole_number("samples", self.samples, self.dimensions + 1))

    @property
    def common_side(self) -> int | None:
        return self.feature.common_side

    def max_values(self, area: int) -> float:
        return self.feature.max_values(area)

    def restore(self, arrays: Mapping[str, Array]) -> "FittedPCA":
        return FittedPCA(self, arrays)

    def _learn(self, images: list[Any], seed: int) -> dict[str, Array]:
        from handcraft.learn.vocabulary import fit_axes

        if len(images) <= self.dimensions:
            raise HandcraftError(f"PCA to {self.dimensions} dimensions needs more images than that, not {len(images)}")
        feature, arrays = self.feature, {}
        if isinstance(feature, Encoder):
            feature = fitted = feature.fit(images, seed)
            arrays = {_INNER + name: array for name, array in fitted.arrays.items()}
        chosen = np.sort(np.random.default_rng(seed).permutation(len(images))[: self.samples])
        vectors = feature.describe_batch(images[index] for index in chosen)
        if vectors.shape[1] < self.dimensions:
            raise HandcraftError(f"dimensions is {self.dimensions}, but the feature has only {vectors.shape[1]} values")
        arrays["mean"], arrays["axes"] = fit_axes(vectors, self.dimensions, whiten=self.whiten)
        return arrays


class FittedPCA(Fitted):
    settings: PCA

    def __init__(self, settings: PCA, arrays: Mapping[str, Array]) -> None:
        feature, shapes = settings.feature, {}
        if isinstance(feature, Encoder):
            inner = {name.removeprefix(_INNER): array for name, array in arrays.items() if name.startswith(_INNER)}
            feature = fitted = feature.restore(inner)
            shapes = {_INNER + name: array.shape for name, array in fitted.arrays.items()}
        length = feature.length if isinstance(feature, Fitted) else np.size(arrays.get("mean", ()))
        super().__init__(settings, arrays, shapes | {"mean": (length,), "axes": (length, settings.dimensions)})
        self.inner = feature

    @property
    def length(self) -> int:
        return self.settings.dimensions

    def read(self, image: ImageLike) -> Array:
        return self.inner.read(image)

    def describe(self, pixels: Array) -> Array:
        vector, mean = self.inner.describe(pixels), self.arrays["mean"]
        if len(vector) != len(mean):
            raise HandcraftError(f"the image gives {len(vector)} values and PCA was fitted to {len(mean)}: resize it")
        return unit(np.einsum("i,ij->j", vector.astype(np.float32) - mean, self.arrays["axes"]))  # einsum avoids BLAS

    def baseline(self, pixels: Array, vector: Array) -> Array:
        mean, axes = self.arrays["mean"], self.arrays["axes"]
        return -mean @ axes / max(float(np.linalg.norm((self.inner.describe(pixels) - mean) @ axes)), 1e-12)

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        inner, axes = self.inner.describe(pixels).astype(float), self.arrays["axes"]
        projected = inner @ axes
        weights = axes @ np.divide(terms, projected, out=np.zeros_like(terms), where=projected != 0)
        return self.inner.attribute(pixels, inner * weights, canvas)
