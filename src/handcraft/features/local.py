"""What local descriptors share: an image gives many short vectors, each with its place."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.features.attribution import Canvas
from handcraft.features.base import Feature, limit_settings
from handcraft.image.grey import to_grey
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map

_BAND_DESCRIPTORS = 8192
_FEWEST_BAND_ROWS = 8  # neighbouring bands repeat the work where they overlap
_TALLEST_BAND = 256  # pixels: bounds the work buffers when the step is long


@dataclass(frozen=True, eq=False)
class Descriptors:
    """Parallel float32 arrays, with one row for each patch.

    Attributes:
        values: (n, length).
        positions: (n, 2) x and y of the centre, where the first pixel's centre is (0, 0).
        sizes: (n,) the side of the described square, in pixels.
        angles: (n,) radians from the x axis towards the y axis, which points down.

    Example:
        >>> found = hc.SIFT().extract("team.jpg")
        >>> found.values.shape, found.positions[0]
    """

    values: Array  # (n, length)
    positions: Array  # (n, 2): x and y of the centre, where the first pixel's centre is (0, 0)
    sizes: Array  # (n,): the side of the described square, in pixels
    angles: Array  # (n,): radians from the x axis towards the y axis, which points down

    @classmethod
    def allocate(cls, count: int, length: int) -> "Descriptors":
        values, positions = np.empty((count, length), np.float32), np.empty((count, 2), np.float32)
        return cls(values, positions, np.empty(count, np.float32), np.zeros(count, np.float32))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Descriptors":
        return Descriptors(self.values[rows], self.positions[rows], self.sizes[rows], self.angles[rows])


class LocalFeature(Feature):
    """A feature that describes patches of the grey image. An encoder pools them into one vector."""

    @property
    @abstractmethod
    def length(self) -> int:
        """The number of values in one descriptor."""

    @abstractmethod
    def extract(self, image: ImageLike) -> Descriptors:
        """All the descriptors of one image. An image that is too small has none."""

    @abstractmethod
    def pieces(self, grey: Array) -> list[Callable[[], Descriptors]]:
        """Calls that each give a share of the descriptors, so that a huge image's need not all be in memory."""

    def read(self, image: ImageLike) -> Array:
        return to_grey(load_image(image))


class Band(NamedTuple):
    """Some rows of the grid of one patch size."""

    side: int
    rows: slice
    columns: int

    @property
    def patches(self) -> int:
        return (self.rows.stop - self.rows.start) * self.columns


class DenseFeature(LocalFeature):
    """Descriptors of the squares that start every `step` pixels and fit in the image: size by size, row by row."""

    step: int

    @property
    @abstractmethod
    def sides(self) -> tuple[int, ...]:
        """The sides of the squares, in pixels."""

    @abstractmethod
    def _fill(self, grey: Array, band: Band, values: Array) -> None:
        """Write the descriptors of a band."""

    def _centre(self, side: int) -> float:
        return (side - 1) / 2

    def extract(self, image: ImageLike) -> Descriptors:
        grey = self.read(image)
        bands = self._bands(grey)
        starts = [0]
        for band in bands:
            starts.append(starts[-1] + band.patches)
        found = Descriptors.allocate(starts[-1], self.length)
        parallel_map(lambda i: self._band(grey, bands[i], found[starts[i] : starts[i + 1]]), range(len(bands)))
        return found

    def pieces(self, grey: Array) -> list[Callable[[], Descriptors]]:
        return [partial(self._band, grey, band) for band in self._bands(grey)]

    def dense(self, image: ImageLike) -> list[Array]:
        """One map (rows, columns, length) for each size."""
        grey = self.read(image)
        grids = [self._grid(grey, side) for side in self.sides]
        parts = np.split(
            self.extract(grey).values, np.cumsum([rows * columns for rows, columns in grids[:-1]], dtype=int)
        )
        return [part.reshape(*grid, self.length) for part, grid in zip(parts, grids, strict=True)]

    def describe(self, pixels: Array) -> Array:
        """All the descriptors, end to end."""
        if min(pixels.shape[:2]) < (side := min(self.sides)):
            raise HandcraftError(
                f"the image is {pixels.shape[1]}x{pixels.shape[0]}, and {type(self).__name__} needs {side}x{side}"
            )
        return self.extract(pixels).values.reshape(-1)

    @property
    def common_side(self) -> int | None:
        return 96

    def max_values(self, area: int) -> float:
        limit_settings(sizes=self.sides)
        return area / self.step**2 * len(self.sides) * self.length

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        found = self.extract(pixels)
        return canvas.patches(terms.reshape(len(found), -1).sum(axis=1), found.positions, found.sizes)

    def _grid(self, grey: Array, side: int) -> tuple[int, int]:
        rows, columns = (max(0, (extent - side) // self.step + 1) for extent in grey.shape)
        return rows, columns

    def _bands(self, grey: Array) -> list[Band]:
        bands = []
        for side in self.sides:
            rows, columns = self._grid(grey, side)
            if rows and columns:
                most = min(max(_BAND_DESCRIPTORS // columns, _FEWEST_BAND_ROWS), _TALLEST_BAND // self.step + 1)
                count = -(-rows // most)
                bands += [Band(side, share, columns) for share in chunks(rows, -(-rows // count))]
        return bands

    def _band(self, grey: Array, band: Band, found: Descriptors | None = None) -> Descriptors:
        if found is None:
            found = Descriptors.allocate(band.patches, self.length)
        self._fill(grey, band, found.values)
        grid, centre = found.positions.reshape(-1, band.columns, 2), self._centre(band.side)
        grid[..., 0] = np.arange(band.columns, dtype=np.float32) * self.step + centre
        grid[..., 1] = np.arange(band.rows.start, band.rows.stop, dtype=np.float32)[:, None] * self.step + centre
        found.sizes[:] = band.side
        return found
