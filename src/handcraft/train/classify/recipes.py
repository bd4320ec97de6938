"""The recipes by name, and the vectors that their features give."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.progress import Progress
from handcraft.encode.base import Encoder
from handcraft.encode.fisher import FisherVector
from handcraft.encode.vlad import VLAD
from handcraft.encode.words import BagOfWords, SpatialPyramid
from handcraft.features.base import Feature
from handcraft.features.color.feature import ColorHistogram
from handcraft.features.hog.feature import HOG
from handcraft.features.lbp.feature import LBP
from handcraft.features.sift.dense import DenseSIFT
from handcraft.features.spots import Spots
from handcraft.features.textons import Textons
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.models.preprocessing import Part, size_within
from handcraft.train.classify.photos import Photos

_ENCODED_PIXELS = (96 * 96, 320 * 256)
_MOST_VALUES = 1 << 29  # of one feature, for all images and their copies


class RecipeFeature(NamedTuple):
    feature: Feature | Encoder
    side: int | None = None  # images are brought to one size, of about this squared
    signed: bool = False

    @property
    def portable(self) -> bool:
        """Whether it can be exported to C, as far as a recipe's name tells."""
        return not isinstance(self.feature, Encoder)


RECIPE_FEATURES = {
    "lbp": RecipeFeature(LBP(radius=(1, 2), method="default", levels=3, completed=True, border="skip")),
    "hog": RecipeFeature(HOG(cell=8), side=56),
    "color": RecipeFeature(ColorHistogram("hsv", (12, 4, 3))),
    "spots": RecipeFeature(Spots(), signed=True),
    "grid": RecipeFeature(LBP(radius=2, method="nri_uniform", grid=4, levels=2, border="skip"), side=100),
    "words": RecipeFeature(BagOfWords(words=512, samples=50_000)),
    "textons": RecipeFeature(BagOfWords(Textons(), words=512, samples=50_000)),
    "pyramid": RecipeFeature(SpatialPyramid(words=200, samples=50_000)),
    "vlad": RecipeFeature(VLAD(samples=50_000), signed=True),
    "fisher": RecipeFeature(FisherVector(DenseSIFT((4, 8)), words=128, positions=True), signed=True),
}


class Block(NamedTuple):
    part: Part
    vectors: Array  # (images, views, length)

    @property
    def value_weights(self) -> Array:
        return self.part.feature.value_weights(self.vectors.shape[2])


def recipe_names(method: Any) -> list[str]:
    """The names in a recipe such as `lbp+color`."""
    names = list(dict.fromkeys(str(method).split("+")))
    if not set(names) <= set(RECIPE_FEATURES):
        raise HandcraftError(
            f"method must be auto, portable, one of {', '.join(RECIPE_FEATURES)}, or several joined by +, "
            f"not {method!r}"
        )
    return names


def own_feature(feature: Any) -> RecipeFeature:
    """A user's feature. If its length follows the image's size, all images get one size."""
    if not isinstance(feature, Feature | Encoder):
        raise HandcraftError(f"feature must be a feature or an encoder, such as hc.LBP(), not {feature!r}")
    return RecipeFeature(feature, feature.common_side)


def describe_photos(name: str, wanted: RecipeFeature, photos: Photos, progress: Progress, *, root: bool) -> Block:
    """Fit the feature if it needs that, and describe every view. `root` asks for histograms' square roots."""
    feature, count = wanted.feature, len(photos.pixels)
    size = _common_size(photos, wanted.side) if wanted.side else None
    if isinstance(feature, Encoder):
        progress.status(f"{name}: learning the vocabulary")
        some = np.sort(np.random.default_rng(photos.seed).permutation(count)[:2000])
        images = parallel_map(partial(_for_vocabulary, size), [photos.pixels[index] for index in some])
        part = Part(feature.fit(images, photos.seed), size=size, pixels=_ENCODED_PIXELS)
    else:
        part = Part(feature, root and feature.is_histogram, size)
    shape = count, photos.views, len(part.describe(photos.pixels[0]))
    if math.prod(shape) > _MOST_VALUES:
        raise HandcraftError(
            f"{name} would need {math.prod(shape) / 2**28:.1f} GB for {count} images; use a shorter feature"
        )
    vectors = np.empty(shape, np.float32)

    def fill(rows: slice) -> None:
        progress.status(f"{name}: describing image {rows.start + 1} of {count}")
        for index in range(count)[rows]:
            for view in range(photos.views):
                vector = part.describe(photos.view(index, view))
                if len(vector) != shape[2]:
                    raise HandcraftError(
                        f"{name} varies in length; give it a common_side, and one length for grey and colour"
                    )
                vectors[index, view] = vector

    parallel_map(fill, chunks(count, 8))
    return Block(part, vectors)


def _for_vocabulary(size: tuple[int, int] | None, pixels: Array) -> Array:
    """A little smaller than it is described. Residuals from words fitted to the very same descriptors add up to zero,
    so each held-out image would look like the opposite of its class."""
    width, height = size_within(pixels, *_ENCODED_PIXELS)
    return smooth_resize(pixels, size or (round(0.8 * width), round(0.8 * height)))


def _common_size(photos: Photos, side: int) -> tuple[int, int]:
    """A size in whole cells of 8 pixels, with the images' usual shape."""
    stretch = np.sqrt(np.median([image.shape[1] / len(image) for image in photos.pixels])).clip(1 / 3, 3)
    return 8 * max(round(side * stretch / 8), 2), 8 * max(round(side / stretch / 8), 2)
