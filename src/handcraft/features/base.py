"""What all features share: one image gives a vector, and a batch gives a matrix."""

import dataclasses
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar

import numpy as np

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.core.registry import add_feature
from handcraft.features.attribution import Canvas
from handcraft.io.images import ImageLike, is_batch, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map, thread_count

F = TypeVar("F", bound="Feature")

# What a model file may ask for. A few bytes of settings must not cost gigabytes or minutes.
MAX_ENLARGED = 1 << 20  # pixels to which an image may be brought
MAX_VALUES = 1 << 22  # in a vector
MAX_SCALES = 16  # circles, patch sizes or grids in one feature
MAX_REGIONS = 4096


def limit_settings(grid: int | tuple[int, ...] = 1, **lists: Any) -> None:
    require(
        math.prod(np.broadcast_to(grid, 2).tolist()) <= MAX_REGIONS, f"its grid has more than {MAX_REGIONS:,} regions"
    )
    for name, values in lists.items():
        require(np.size(values) <= MAX_SCALES, f"it lists more than {MAX_SCALES} {name}")


class Feature(ABC):
    """A frozen dataclass of settings that turns images into vectors.

    A feature of your own needs only `describe`; see `register_feature`.

    Example:
        >>> hc.LBP()("board.png").shape  # (length,)
        >>> hc.LBP()(paths).shape  # (n, length)
    """

    is_histogram: ClassVar[bool] = False  # if so, training and search compare the square roots of its values

    @property
    def common_side(self) -> int | None:
        """None if all images give one length. Else training brings them to one size, of about this squared."""
        return None

    def __call__(self, images: ImageLike | Iterable[ImageLike]) -> Array:
        """The vector of one image (an array or a path), or one row for each image of a batch, on all cores."""
        given: Any = images
        return self.describe_batch(given) if is_batch(given) else np.asarray(self.describe(self.read(given)))

    def read(self, image: ImageLike) -> Array:
        """The image as `describe` takes it."""
        return load_image(image)

    @abstractmethod
    def describe(self, pixels: Array) -> Array:
        """The vector of one image that has been through `read`: by default uint8, (h, w) or RGB (h, w, 3)."""

    def max_values(self, area: int) -> float:
        """About how many values an image of `area` pixels costs, found without computing them. 0 if it is few."""
        return 0

    def value_weights(self, length: int) -> Array:
        """How much each value of the vector should count in training."""
        return np.ones(length)

    def baseline(self, pixels: Array, vector: Array) -> Array:
        """What `vector` would be if no place contributed to it."""
        return np.zeros_like(vector)

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        """For `explain`: a map on `canvas` that puts the term of each value at the places that made that value."""
        raise HandcraftError(f"cannot explain a classifier on {type(self).__name__}: its values have no known places")

    def describe_batch(self, images: Iterable[ImageLike]) -> Array:
        items = list(images)
        if not items:
            raise HandcraftError("the batch holds no images")
        first = np.asarray(self.describe(self.read(items[0])))
        matrix = np.empty((len(items), len(first)), first.dtype)
        matrix[0] = first

        def fill(rows: slice) -> None:
            for row in range(rows.start + 1, rows.stop + 1):
                vector = self.describe(self.read(items[row]))
                if len(vector) != len(first):
                    raise HandcraftError(
                        f"image {row} of the batch gives {len(vector)} values and the first gives {len(first)}: "
                        "resize them to one size"
                    )
                matrix[row] = vector

        parallel_map(fill, chunks(len(items) - 1, 1 + min(len(items) // (8 * thread_count()), 64)))
        return matrix


def checked_vector(feature: Feature, pixels: Array) -> Array:
    """`describe` as float32, for a model: the feature may be a user's."""
    vector = np.asarray(feature.describe(pixels), np.float32)
    if vector.ndim != 1 or not vector.size or not np.isfinite(vector).all():
        raise HandcraftError(f"{type(feature).__name__} must give one vector of finite numbers, not {vector!r:.60}")
    return vector


def register_feature(name: str) -> Callable[[type[F]], type[F]]:
    """A class decorator that lets model files, indexes and `handcraft.sklearn` hold a feature of your own.

    A file stores the name and the settings, never code, so a program that loads it must define the class first.

    Args:
        name: stands for the class in files, so keep it for good. Lower-case letters, digits and hyphens.

    Example:
        >>> @hc.register_feature("brightness")
        ... @dataclass(frozen=True)
        ... class Brightness(hc.Feature):
        ...     bins: int = 16
        ...
        ...     def describe(self, pixels):
        ...         return np.histogram(pixels, self.bins, (0, 256))[0] / pixels.size
    """
    named = isinstance(name, str) and re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name)
    require(named, f'register_feature takes a name in lower case, such as "my-feature", not {name!r}')

    def register(kind: type[F]) -> type[F]:
        require(isinstance(kind, type) and issubclass(kind, Feature), f"{kind!r} must derive from handcraft.Feature")
        if "__dataclass_fields__" not in vars(kind) or not dataclasses.is_dataclass(kind):
            raise HandcraftError(f"{kind.__name__} must be a dataclass: put @dataclass(frozen=True) just above it")
        add_feature(kind, name)
        return kind

    return register
