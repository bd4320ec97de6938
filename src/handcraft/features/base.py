"""What all features share: one image gives a vector, and a batch gives a matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map, thread_count


def is_batch(images: Any) -> bool:
    """A list or other iterable of images, or an array (n, h, w, c) or (n, h, w) with w above 4."""
    if isinstance(images, np.ndarray):
        return images.ndim == 4 or (images.ndim == 3 and images.shape[2] > 4) or images.dtype.kind in "OU"
    return isinstance(images, Iterable) and not isinstance(images, str | bytes)


class Feature(ABC):
    """A frozen dataclass of settings that turns images into vectors."""

    def __call__(self, images: ImageLike | Iterable[ImageLike]) -> Array:
        """The vector of one image (an array or a path), or one row for each image of a batch, on all cores."""
        given: Any = images
        return self.describe_batch(given) if is_batch(given) else self.describe(self.read(given))

    def read(self, image: ImageLike) -> Array:
        """The image as `describe` takes it."""
        return load_image(image)

    @abstractmethod
    def describe(self, pixels: Array) -> Array:
        """The vector of one image that has been through `read`."""

    def describe_batch(self, images: Iterable[ImageLike]) -> Array:
        items = list(images)
        if not items:
            raise HandcraftError("the batch holds no images")
        first = self.describe(self.read(items[0]))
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
