"""One vector of bytes for each image, compared by cosine.

A vector is made of blocks, each centred on the collection's mean and brought to a set length, so that what all the
images share counts for nothing. A large index keeps only the vectors' principal axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from handcraft.core.arguments import real_number, require, settle, whole_number
from handcraft.encode.base import Fitted, unit
from handcraft.encode.fisher import FisherVector
from handcraft.encode.pooling import Pooling
from handcraft.encode.vlad import VLAD
from handcraft.features.base import MAX_VALUES, Feature
from handcraft.features.color.feature import ColorHistogram
from handcraft.features.lbp.feature import LBP
from handcraft.features.sift.dense import DenseSIFT
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.learn.affine import Affine
from handcraft.search.pictures import SIDE, at_side
from handcraft.search.products import dot_products, inverse_lengths, to_bytes
from handcraft.search.tables import Table

SHORT_LENGTH = 512
_BUDGET = 64 << 20  # bytes of vectors at full length
_AXIS_SAMPLES = 2048
_PATCHES = DenseSIFT((4, 8), step=4)


@dataclass(frozen=True, eq=False)
class VectorTable(Table):
    """VLAD of dense RootSIFT. `axes` has no columns while the vectors are at full length."""

    encoder: Fitted
    mean: Array
    axes: Array
    vectors: Array
    blocks: tuple[tuple[int, float], ...] = ((4096, 1),)  # each one's length and weight
    features: tuple[Feature, ...] = ()  # of the blocks after the encoder's
    side: int = 256

    ENCODER: ClassVar[Pooling] = VLAD(_PATCHES, words=64, dimensions=64, samples=30_000)

    def __post_init__(self) -> None:
        area, features = whole_number("side", self.side, 32, SIDE) ** 2, (self.encoder, *self.features)
        known = isinstance(self.encoder, Fitted) and all(isinstance(feature, Feature) for feature in features)
        require(known and len(self.features) == len(type(self).features), "its features are damaged")
        require(all(feature.max_values(area) <= MAX_VALUES for feature in features), "its features ask for too much")
        blocks = [
            (whole_number("a block's length", length, 1), real_number("a block's weight", weight, 0, 100))
            for length, weight in self.blocks
        ]
        settle(self, blocks=tuple(blocks), side=int(self.side))
        length, short = sum(length for length, _ in self.blocks), np.shape(self.axes)[-1]
        self._freeze(mean=(np.float32, (length,)))
        self._adopt(axes=(np.float32, (length, short)), vectors=(np.int8, (len(self), short or length)))
        require(all(abs(array).max(initial=0) <= 2 for array in (self.mean, self.axes)), "its axes are out of range")

    def __len__(self) -> int:
        return len(self.vectors)

    @classmethod
    def learn(cls, pictures: Sequence[Array], seed: int) -> tuple["VectorTable", list[Array]]:
        small = parallel_map(lambda pixels: at_side(pixels, cls.side), pictures)
        encoder = cls.ENCODER.fit(small, seed)
        vectors = parallel_map(lambda pixels: np.concatenate(cls._blocks(encoder, cls.features, pixels)), small)
        mean = np.mean(vectors, axis=0)
        table = cls(encoder, mean, np.empty((len(mean), 0), np.float32), np.empty((0, len(mean)), np.int8))
        return table, list(map(table._centred, vectors))

    def describe(self, pixels: Array) -> Array:
        """The vector at full length."""
        return self._centred(np.concatenate(self._blocks(self.encoder, self.features, at_side(pixels, self.side))))

    def _centred(self, vector: Array) -> Array:
        require(len(vector) == len(self.mean), "the index is damaged: its features do not fit its vectors")
        vector, start = vector - self.mean, 0
        for length, weight in self.blocks:
            vector[start : start + length] = unit(vector[start : start + length]) * weight**0.5
            start += length
        return to_bytes(vector)

    def holding(self, descriptions: Sequence[Array], total: int) -> "VectorTable":
        vectors, table = np.array(descriptions, np.int8).reshape(-1, len(self.mean)), self
        if not self.axes.size and total * len(self.mean) > _BUDGET and len(self) + len(vectors) > SHORT_LENGTH:
            from handcraft.learn.vocabulary import fit_axes

            known = np.concatenate([self.vectors, vectors])
            sample = unit(known[:: -(-len(known) // _AXIS_SAMPLES)].astype(np.float32))
            axes = fit_axes(sample, SHORT_LENGTH, whiten=False)[1].astype(np.float32)
            table = replace(self, axes=axes, vectors=np.empty((0, SHORT_LENGTH), np.int8))
        return replace(table, vectors=table._shortened(vectors))

    def after(self, earlier: Sequence["VectorTable"], rows: Array) -> "VectorTable":
        return replace(self, vectors=np.concatenate([self._shortened(part.vectors) for part in (*earlier, self)])[rows])

    def similarities(self, description: Array) -> Array:
        """The cosine of each image with the described one."""
        query = self._shortened(description[None])
        return dot_products(query, self.vectors)[0] * self._scales * inverse_lengths(query)

    def similarities_among(self, images: Array) -> Array:
        vectors, scales = self.vectors[images], self._scales[images]
        return dot_products(vectors, vectors) * np.outer(scales, scales)

    @staticmethod
    def _blocks(encoder: Fitted, features: Sequence[Feature], pixels: Array) -> list[Array]:
        return [encoder.describe(pixels)]

    def _shortened(self, vectors: Array) -> Array:
        if not self.axes.size or vectors.shape[1] == self.axes.shape[1]:
            return vectors
        parts = parallel_map(lambda rows: to_bytes(self._project(vectors[rows])), chunks(len(vectors), 48))
        return np.concatenate([self.vectors[:0], *parts])

    @cached_property
    def _project(self) -> Affine:
        return Affine(self.axes, np.zeros(self.axes.shape[1]))

    @cached_property
    def _scales(self) -> Array:
        return inverse_lengths(self.vectors)


@dataclass(frozen=True, eq=False)
class AppearanceTable(VectorTable):
    """Shapes, colour, texture and layout.

    Colour and texture ignore rotation. They are taken again from the middle of the frame, where an object usually is,
    so that a shared background does not decide.
    """

    blocks: tuple[tuple[int, float], ...] = ((2176, 2), (640, 1), (640, 1), (720, 0.5), (720, 0.5), (512, 0.5))
    features: tuple[Feature, ...] = (
        ColorHistogram("hsv", (20, 8, 4)),
        LBP(radius=(1, 2), levels=3, completed=True, border="skip"),
        DenseSIFT((8,), step=32),
    )

    ENCODER = FisherVector(_PATCHES, words=32, dimensions=32, positions=True, samples=30_000)

    @staticmethod
    def _blocks(encoder: Fitted, features: Sequence[Feature], pixels: Array) -> list[Array]:
        grey, (colour, texture, layout) = to_grey(pixels), features
        middle = tuple(slice(extent // 4, extent - extent // 4) for extent in grey.shape)
        shares = colour(pixels), colour(pixels[middle]), texture(grey), texture(grey[middle])
        return [encoder.describe(grey), *map(np.sqrt, shares), layout(smooth_resize(grey, (64, 64)))]
