"""Haar-like features (Viola and Jones, 2001): differences between the sums of neighbouring rectangles."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.features.attribution import Canvas
from handcraft.features.base import Feature, limit_settings
from handcraft.features.haar.shapes import GRIDS, TYPES, count_shapes, enumerate_shapes, shapes_at, type_indices
from handcraft.features.haar.values import haar_values
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import chunks, parallel_map

_LARGEST_SIDE = 2048  # every sum then fits in int32
_MOST_FEATURES = 20_000_000
_COLOURS = np.array([(0, 255, 0), (255, 0, 0)], np.uint16)  # of the cells that are subtracted, and added


@dataclass(frozen=True)
class Haar(Feature):
    """Exact int32 values of Haar-like features, in the order of `shapes`, on 8-bit grey.

    The types with two and four cells are invariant to an offset in brightness; those with three are not. Values grow
    with contrast, and each belongs to one place and size, so the images must be aligned crops.

    Args:
        window: the (width, height) to which images are resized. By default each keeps its own.
        types: any of `type-2-x`, `type-2-y`, `type-3-x`, `type-3-y` and `type-4`.
        count: keep at most so many features, chosen at random. By default all: 162,336 in 24×24.
        seed: of that choice.

    Example:
        >>> hc.Haar((24, 24), count=500)(np.zeros((48, 48), np.uint8)).shape
        (500,)
    """

    window: tuple[int, int] | None = None
    types: tuple[str, ...] = TYPES
    count: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        types = tuple(TYPES[index] for index in type_indices(self.types))
        if not types:
            raise HandcraftError(f"types must name at least one of {', '.join(TYPES)}")
        object.__setattr__(self, "types", types)
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0))
        if self.count is not None:
            object.__setattr__(self, "count", whole_number("count", self.count, 1, _MOST_FEATURES))
        if self.window is not None:
            if np.shape(self.window) != (2,):
                raise HandcraftError(f"window must be (width, height), not {self.window!r}")
            window = tuple(whole_number("window", side, 1, _LARGEST_SIDE) for side in self.window)
            object.__setattr__(self, "window", window)

    def shapes(self, size: tuple[int, int] | None = None) -> Array:
        """Rows of (type index, x, y, cell width, cell height) for the window, or for images of (width, height)."""
        chosen = self.window or size
        if chosen is None:
            raise HandcraftError("give a size, since this Haar has no window")
        return _chosen_shapes(*chosen, self.types, self.count, self.seed)

    def read(self, image: ImageLike) -> Array:
        grey = to_grey(load_image(image))
        if not grey.size:
            raise HandcraftError("the image has no pixels")
        return smooth_resize(grey, self.window) if self.window else grey

    def describe(self, pixels: Array) -> Array:
        return self._values(pixels[None])[0]

    def describe_batch(self, images: Iterable[ImageLike]) -> Array:
        if isinstance(images, np.ndarray) and self._needs_no_reading(images):
            return self._values(images)
        crops = parallel_map(self.read, list(images))
        if not crops:
            raise HandcraftError("the batch holds no images")
        for index, crop in enumerate(crops):
            if crop.shape != crops[0].shape:
                raise HandcraftError(f"image {index} of the batch differs in size from the first: set a window")
        return self._values(np.array(crops))

    @property
    def common_side(self) -> int | None:
        return None if self.window else 16

    def max_values(self, area: int) -> float:
        limit_settings(types=self.types)
        return min(math.prod(self.window or (area,)) ** 2 / 2, self.count or math.inf)

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        shapes, heat = self.shapes((pixels.shape[1], len(pixels))), np.zeros(canvas.grid)
        for rows in chunks(len(shapes), 1 << 14):
            sizes = shapes[rows, 3:] * np.array(GRIDS)[shapes[rows, 0]]
            heat += canvas.patches(terms[rows], shapes[rows, 1:3] + (sizes - 1) / 2, np.sqrt(sizes.prod(axis=1)))
        return heat

    def draw(self, image: ImageLike, features: ArrayLike) -> Array:
        """The window as RGB, overlaid with the features at those places of the vector: red adds, green subtracts."""
        grey = self.read(image)
        shapes, chosen = self.shapes((grey.shape[1], grey.shape[0])), np.ravel(features).tolist()
        picture = np.repeat(grey[..., None], 3, axis=2)
        for feature in chosen:
            kind, x, y, width, height = shapes[whole_number("features", feature, 0, len(shapes) - 1)]
            for column, row in np.ndindex(*GRIDS[kind]):
                cell = picture[y + row * height :, x + column * width :][:height, :width]
                cell[:] = (cell + _COLOURS[(row + column) % 2]) // 2
        return picture

    def _needs_no_reading(self, stack: Array) -> bool:
        grey = stack.dtype == np.uint8 and stack.ndim == 3 and stack.size > 0
        return grey and self.window in (None, stack.shape[:0:-1])

    def _values(self, crops: Array) -> Array:
        return haar_values(frozen(crops), self.shapes((crops.shape[2], crops.shape[1])))


@lru_cache(maxsize=8)
def _chosen_shapes(width: int, height: int, types: tuple[str, ...], count: int | None, seed: int) -> Array:
    total = count_shapes(width, height, types)
    if max(width, height) > _LARGEST_SIDE or min(total, count or total) > _MOST_FEATURES:
        raise HandcraftError(f"{width}x{height} pixels hold {total:,} Haar features: set a small window, such as 24x24")
    if not total:
        raise HandcraftError(f"no Haar feature of these types fits in {width}x{height} pixels")
    if count is None or count >= total:
        return frozen(enumerate_shapes(width, height, types))
    ranks = np.sort(np.random.default_rng(seed).choice(total, count, replace=False))
    return frozen(shapes_at(ranks, width, height, type_indices(types)))
