"""The strongest line and blob in an image. A histogram drowns a crack that covers a thousandth of the pixels."""

from dataclasses import dataclass

import numpy as np

from handcraft.data.images import ImageLike, load_image
from handcraft.errors import whole_number
from handcraft.features.base import Feature
from handcraft.features.local import settle
from handcraft.image.grey import to_grey
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, load, maximum, minimum, splat, store

_DIRECTIONS = 8
_REACH = 7  # of a filter, in pixels
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 16)  # the offset keeps noise in shadows down
_FAINTEST = 0.02  # responses below this are rounding


def _filters() -> Array:
    """(y, x) of nine pixels that are summed, and then of the four places where that sum is the surround."""
    filters = []
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        along = np.array([np.sin(angle), np.cos(angle)])
        along /= abs(along).max()
        across = along[::-1] * (1, -1)
        filters.append([*np.outer(range(-4, 5), along), *np.outer((-3, -2, 2, 3), across)])
    filters.append([*(np.array(list(np.ndindex(3, 3))) - 1), *np.array([(-4, 0), (4, 0), (0, -4), (0, 4)])])
    return np.rint(filters).astype(np.int64)


_FILTERS = _filters()


@dataclass(frozen=True)
class Spots(Feature):
    """How far the darkest and the lightest line and blob stand out from the texture, on `levels` of a pyramid.

    Each value is the logarithm of a filter's extreme response over its mean one. Invariant to position, and nearly
    to brightness, contrast and gamma. The cost: one speck of dirt counts as much as a hundred.
    """

    levels: int = 4

    def __post_init__(self) -> None:
        settle(self, levels=whole_number("levels", self.levels, 1, 16))

    def read(self, image: ImageLike) -> Array:
        return to_grey(load_image(image))

    def describe(self, pixels: Array) -> Array:
        grey = to_grey(pixels)
        found = np.zeros((self.levels, len(_FILTERS), 3, 16), np.float32)
        for level in found:
            if grey.shape[0] <= 2 * _REACH or grey.shape[1] < 2 * _REACH + 16:
                break
            offsets = frozen(_FILTERS @ (grey.shape[1], 1))
            _extremes(_LOGARITHMS.take(grey), offsets, scratch("spot sums", grey.shape, np.float32), level)
            grey = frozen(halve(grey))
        usual = found[:, :, 2].mean(axis=2) + _FAINTEST
        peaks = np.stack([-found[:, :, 0].min(axis=2), found[:, :, 1].max(axis=2)]) + _FAINTEST
        ratios = np.log(peaks / usual)
        lines, blobs = np.sort(ratios[..., :-1]), ratios[..., -1]
        overall = np.log(peaks[..., :-1].max(axis=2) / usual[:, :-1].mean(axis=1))
        return np.stack([lines[..., -1], lines[..., -2], lines.mean(axis=2), overall, blobs], axis=2).ravel()


@kernel
def _extremes(plane: Array, offsets: Array, sums: Array, found: Array) -> None:
    """For each filter and lane: the lowest response, the highest, and the mean size."""
    height, width = plane.shape
    for number in range(len(offsets)):
        taps = number * offsets.shape[1]
        for y in range(1, height - 1):
            # Near the edges only the blob's surround is read, and its box reaches one pixel.
            edge = 1 if number == _DIRECTIONS else 4
            if edge <= y < height - edge:
                for x in range(edge, width - edge, 16):
                    place = y * width + min(x, width - edge - 16)
                    summed = splat(0, np.float32, 16)
                    for tap in range(9):
                        summed += load(plane, place + at(offsets, taps + tap), 16)
                    store(sums, place, summed)
        lowest = highest = sizes = splat(0, np.float32, 16)
        runs = 0
        for y in range(_REACH, height - _REACH):
            for x in range(_REACH, width - _REACH, 16):
                place = y * width + min(x, width - _REACH - 16)
                response = load(sums, place, 16) * 4
                for tap in range(9, 13):
                    response -= load(sums, place + at(offsets, taps + tap), 16)
                lowest, highest = minimum(lowest, response), maximum(highest, response)
                sizes += maximum(response, response * -1)
                runs += 1
        store(found, number * 48, lowest)
        store(found, number * 48 + 16, highest)
        store(found, number * 48 + 32, sizes * np.float32(1 / runs))
