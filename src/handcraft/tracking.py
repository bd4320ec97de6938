"""Following a box through frames by mean shift on its colour histogram (Comaniciu, Ramesh and Meer, 2003).

Colours that surround the box in the first frame count less, so that a loose box does not stick to the background.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from handcraft.core.arguments import require
from handcraft.detect.detections import checked_corners
from handcraft.io.frames import Frames, each_frame
from handcraft.io.images import load_image
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel, routine

_SAMPLES = 28  # the most along each side of the box
_LEVELS = 20  # of each colour's share of a pixel
_GREYS = 8
_BINS = _LEVELS * _LEVELS + _GREYS
_AROUND = 2.5  # the size of the surroundings, in boxes
_STEPS = 20
_LOST = 0.6  # below this score, the whole frame is searched
_STARTS = 32  # the most along a side, in that search


class Tracked(NamedTuple):
    box: Array  # x1 y1 x2 y2
    score: float  # 0..1: how alike its colours are to those of the first frame


def track(frames: Frames, box: Sequence[float]) -> Iterator[Tracked]:
    """Where `box` (x1, y1, x2, y2 in the first frame) is in each frame, the first included. It keeps its size.

    `frames` is a video file, a folder, or any iterable of images. An object that is lost is sought in the whole frame.
    """
    corners = checked_corners(box)
    require((corners[2:] - corners[:2] >= 1).all(), f"box must be (x1, y1, x2, y2) with x2 > x1 and y2 > y1: {box!r}")
    return _follow((_with_channels(load_image(frame)) for frame in each_frame(frames)), corners)


def _with_channels(pixels: Array) -> Array:
    require(pixels.size, "a frame has no pixels")
    return frozen(np.atleast_3d(pixels))


def _follow(frames: Iterator[Array], corners: Array) -> Iterator[Tracked]:
    if (first := next(frames, None)) is None:
        return
    corners = corners.clip(0, first.shape[1::-1] * 2)
    (x, y), (across, down) = (corners[:2] + corners[2:]) / 2, (corners[2:] - corners[:2]) / 2
    require(min(across, down) >= 0.5, f"the box covers none of the first frame, of {first.shape[1]}x{len(first)}")
    samples = min(math.ceil(2 * max(across, down)) + 1, _SAMPLES)
    bins, target, around = np.empty((samples, samples), np.int32), np.empty(_BINS), np.empty(_BINS)
    _measure(first, x, y, across, down, bins, target)
    _measure(first, x, y, _AROUND * across, _AROUND * down, bins, around)
    # A colour is the object's own as far as its share falls when the window widens.
    own = np.minimum(target / np.maximum(_AROUND * around, 1e-12), 1)
    pull, counts = np.sqrt(target) * own, np.empty(_BINS)
    yield Tracked(corners, 1.0)
    for pixels in frames:
        x, y, score = _climb(pixels, x, y, across, down, target, pull, bins, counts)
        if score < _LOST:
            far = _search(pixels, across, down, target, pull, bins, counts)
            x, y, score = far if far[2] > max(_LOST, score + 0.1) else (x, y, score)
        yield Tracked(np.array([x - across, y - down, x + across, y + down]), min(score, 1.0))


@inline
def _bin(pixels: Array, row: int, column: int) -> int:
    """Shares of red and green change little with the light. Greys and dark colours go by brightness alone."""
    last = pixels.shape[2] - 1
    red, green = np.int64(pixels[row, column, 0]), np.int64(pixels[row, column, last >> 1])
    blue = np.int64(pixels[row, column, last])
    top, total = max(red, green, blue), red + green + blue
    if top - min(red, green, blue) < 12 + (top >> 3):
        return _BINS - _GREYS + int(total * _GREYS // 766)
    scale = _LEVELS / (total + 1)
    return int(red * scale) * _LEVELS + int(green * scale)


@inline
def _offset(sample: int, bins: Array) -> float:
    return (2 * sample + 1) * (1 / len(bins)) - 1


@routine
def _sample(pixels: Array, x: float, y: float, across: float, down: float, bins: Array, counts: Array) -> None:
    """The bins of a grid in the box's ellipse (-1 outside), and their histogram, weighted towards the centre."""
    counts[:] = 0
    total = 1e-12
    for i in range(len(bins)):
        row = math.floor(y + _offset(i, bins) * down)
        for j in range(len(bins)):
            column, weight = (
                math.floor(x + _offset(j, bins) * across),
                1 - _offset(i, bins) ** 2 - _offset(j, bins) ** 2,
            )
            bins[i, j] = -1
            if weight > 0 and 0 <= row < pixels.shape[0] and 0 <= column < pixels.shape[1]:
                bins[i, j] = _bin(pixels, row, column)
                counts[bins[i, j]] += weight
                total += weight
    for index in range(_BINS):
        counts[index] *= 1 / total


@kernel
def _measure(pixels: Array, x: float, y: float, across: float, down: float, bins: Array, counts: Array) -> None:
    _sample(pixels, x, y, across, down, bins, counts)


@inline
def _likeness(first: Array, second: Array) -> float:
    total = 0.0
    for index in range(_BINS):
        if first[index] > 0:
            total += math.sqrt(first[index] * second[index])
    return total


@kernel
def _climb(
    pixels: Array,
    x: float,
    y: float,
    across: float,
    down: float,
    target: Array,
    pull: Array,
    bins: Array,
    counts: Array,
) -> tuple[float, float, float]:
    """The centre where mean shift comes to rest, and the Bhattacharyya coefficient there."""
    for _ in range(_STEPS):
        _sample(pixels, x, y, across, down, bins, counts)
        mass, right, below = 1e-12, 0.0, 0.0
        for i in range(len(bins)):
            for j in range(len(bins)):
                if bins[i, j] >= 0:
                    weight = pull[bins[i, j]] / math.sqrt(counts[bins[i, j]])
                    mass, right, below = (
                        mass + weight,
                        right + weight * _offset(j, bins),
                        below + weight * _offset(i, bins),
                    )
        x, y = x + right / mass * across, y + below / mass * down
        if math.hypot(right, below) < 0.005 * mass:
            break
    return x, y, _likeness(target, counts)


@kernel
def _search(
    pixels: Array, across: float, down: float, target: Array, pull: Array, bins: Array, counts: Array
) -> tuple[float, float, float]:
    """Mean shift from the likeliest of a grid of starts."""
    height, width = pixels.shape[:2]
    columns, rows = min(int(width / across) + 1, _STARTS), min(int(height / down) + 1, _STARTS)
    best = 0.0, 0.0, -1.0
    for row in range(rows):
        for column in range(columns):
            x, y = (column + 0.5) * width / columns, (row + 0.5) * height / rows
            _sample(pixels, x, y, across, down, bins, counts)
            score = _likeness(target, counts)
            if score > best[2]:
                best = x, y, score
    return _climb(pixels, best[0], best[1], across, down, target, pull, bins, counts)
