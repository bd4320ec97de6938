"""The strongest line and blob in an image. A histogram drowns a crack that covers a thousandth of the pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import settle, whole_number
from handcraft.features.attribution import Canvas
from handcraft.features.base import Feature
from handcraft.image.grey import to_grey
from handcraft.image.resize import halve
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, at, load, maximum, minimum, splat, store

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

    Args:
        levels: of the pyramid, each with 10 values.

    Example:
        >>> hc.Spots(levels=4)(np.zeros((200, 200), np.uint8)).shape
        (40,)
    """

    levels: int = 4

    def __post_init__(self) -> None:
        settle(self, levels=whole_number("levels", self.levels, 1, 16))

    def read(self, image: ImageLike) -> Array:
        return to_grey(load_image(image))

    def describe(self, pixels: Array) -> Array:
        peaks, usual = self._strengths(pixels)
        ratios = np.log(peaks / usual)
        lines, blobs = np.sort(ratios[..., :-1]), ratios[..., -1]
        overall = np.log(peaks[..., :-1].max(axis=2) / usual[:, :-1].mean(axis=1))
        return np.stack([lines[..., -1], lines[..., -2], lines.mean(axis=2), overall, blobs], axis=2).ravel()

    def attribute(self, pixels: Array, terms: Array, canvas: Canvas) -> Array:
        """Each filter's share in each value goes to the place where the filter peaks."""
        peaks, usual = self._strengths(pixels)
        places, planes = np.zeros((*peaks.shape, 2)), list(self._planes(pixels))
        for level, (plane, offsets) in enumerate(planes):
            sums, responses = np.empty_like(plane), np.zeros_like(plane)
            for number in range(len(_FILTERS)):
                _respond(plane, offsets, number, sums, responses)
                y, x = np.unravel_index([responses.argmin(), responses.argmax()], plane.shape)
                places[:, level, number] = (np.column_stack([x, y]) + 0.5) * 2**level - 0.5
        only, order = np.eye(len(_FILTERS)), np.argsort((peaks / usual)[..., :-1])
        strongest, all_lines = peaks[..., :-1].argmax(axis=2), only[:-1].mean(axis=0)
        values = only[order[..., -1]], only[order[..., -2]], all_lines, only[strongest], only[-1]
        shares = np.stack(np.broadcast_arrays(*values), axis=2)
        shares[:, len(planes) :] = 0
        own = np.einsum("slv,slvf->slf", terms.reshape(shares.shape[:3]), shares)
        sides = np.broadcast_to(9 * 2 ** np.arange(self.levels)[:, None], own.shape)
        return canvas.patches(own.ravel(), places.reshape(-1, 2), sides.ravel())

    def baseline(self, pixels: Array, vector: Array) -> Array:
        """About the vector of Gaussian noise of this size: its extremes are the ones that chance alone gives."""
        values = np.zeros((2, self.levels, 5), np.float32)
        for level, (plane, _) in enumerate(self._planes(pixels)):
            count = np.prod(np.array(plane.shape) - 2 * _REACH)
            values[:, level] = np.log(np.sqrt(np.pi * np.log(count)))
        return values.ravel()

    def _strengths(self, pixels: Array) -> tuple[Array, Array]:
        """Each filter's darkest and lightest response (2, levels, filters), and its mean one (levels, filters)."""
        found = np.zeros((self.levels, len(_FILTERS), 3, 16), np.float32)
        for level, (plane, offsets) in zip(found, self._planes(pixels), strict=False):
            _extremes(plane, offsets, scratch("spot sums", plane.shape, np.float32), level)
        peaks = np.stack([-found[:, :, 0].min(axis=2), found[:, :, 1].max(axis=2)])
        return peaks + _FAINTEST, found[:, :, 2].mean(axis=2) + _FAINTEST

    def _planes(self, pixels: Array) -> Iterator[tuple[Array, Array]]:
        """The levels that have room for the filters, with the filters' offsets in each."""
        grey = to_grey(pixels)
        for _ in range(self.levels):
            if grey.shape[0] <= 2 * _REACH or grey.shape[1] < 2 * _REACH + 16:
                return
            yield _LOGARITHMS.take(grey), frozen(_FILTERS @ (grey.shape[1], 1))
            grey = frozen(halve(grey))


@inline
def _sum_taps(plane: Array, offsets: Array, number: int, sums: Array) -> None:
    height, width = plane.shape
    # Near the edges only the blob's surround is read, and its box reaches one pixel.
    edge = 1 if number == _DIRECTIONS else 4
    for y in range(edge, height - edge):
        for x in range(edge, width - edge, 16):
            place = y * width + min(x, width - edge - 16)
            summed = splat(0, np.float32, 16)
            for tap in range(9):
                summed += load(plane, place + at(offsets, number * offsets.shape[1] + tap), 16)
            store(sums, place, summed)


@inline
def _response(sums: Array, offsets: Array, number: int, place: int) -> Lanes:
    response = load(sums, place, 16) * 4
    for tap in range(9, 13):
        response -= load(sums, place + at(offsets, number * offsets.shape[1] + tap), 16)
    return response


@kernel
def _extremes(plane: Array, offsets: Array, sums: Array, found: Array) -> None:
    """For each filter and lane: the lowest response, the highest, and the mean size."""
    height, width = plane.shape
    for number in range(len(offsets)):
        _sum_taps(plane, offsets, number, sums)
        lowest = highest = sizes = splat(0, np.float32, 16)
        runs = 0
        for y in range(_REACH, height - _REACH):
            for x in range(_REACH, width - _REACH, 16):
                response = _response(sums, offsets, number, y * width + min(x, width - _REACH - 16))
                lowest, highest = minimum(lowest, response), maximum(highest, response)
                sizes += maximum(response, response * -1)
                runs += 1
        store(found, number * 48, lowest)
        store(found, number * 48 + 16, highest)
        store(found, number * 48 + 32, sizes * np.float32(1 / runs))


@kernel
def _respond(plane: Array, offsets: Array, number: int, sums: Array, responses: Array) -> None:
    height, width = plane.shape
    _sum_taps(plane, offsets, number, sums)
    for y in range(_REACH, height - _REACH):
        for x in range(_REACH, width - _REACH, 16):
            place = y * width + min(x, width - _REACH - 16)
            store(responses, place, _response(sums, offsets, number, place))
