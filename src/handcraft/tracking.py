"""Following a box through frames by mean shift on its colour histogram (Comaniciu, Ramesh and Meer, 2003).

Colours that surround the box in the first frame count less, so that a loose box does not stick to the background.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.detect.detections import checked_corners
from handcraft.io.frames import Frames, each_frame
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, at, convert, lane, load, maximum, minimum, put, select, splat, store

_SAMPLES = 28  # the most along each side of the box
_LEVELS = 20  # of each colour's share of a pixel
_GREYS = 8
_BINS = _LEVELS * _LEVELS + _GREYS
_AROUND = 2.5  # the size of the surroundings, in boxes
_STEPS = 20
_LOST = 0.6  # below this score, the whole frame is searched
_STARTS = 32  # the most along a side, in that search
# The rows of `state`: the centre, half sides and samples along a side; the samples' offsets from -1 to 1; each bin's
# share of the object, and its pull; four numbers for each bin (see `_tally`); and what each sample adds to those.
_BOX, _OFFSETS, _TARGET, _PULL, _TALLIES, _TERMS = 0, 1, 2, 3, 4, 8
_ROWS = _TERMS + math.ceil(4 * _SAMPLES**2 / _BINS)
# The sections of `grid`, after each sample's bin: its place among the samples; the bins that were met; each column's
# start in a row of pixels; each row's samples outside the ellipse, at either end; and the number of bins met.
_PLACES, _MET, _COLUMNS = (index * _SAMPLES**2 for index in (1, 2, 3))
_MARGINS, _COUNT, _GRID = (_COLUMNS + index * _SAMPLES for index in (1, 2, 3))


class Tracked(NamedTuple):
    """Where `track` finds its object in one frame.

    Attributes:
        box: (4,) x1 y1 x2 y2.
        score: from 0 to 1, how alike its colours are to those of the first frame.

    Example:
        >>> box, score = next(hc.track("clip.mp4", (80, 30, 140, 90)))
    """

    box: Array  # x1 y1 x2 y2
    score: float  # 0..1: how alike its colours are to those of the first frame


def track(frames: Frames, box: Sequence[float]) -> Iterator[Tracked]:
    """Where a box is in each frame, the first included. It keeps its size.

    An object that is lost is sought in the whole frame.

    Args:
        frames: a video file, a live source, a folder, or any iterable of images.
        box: x1, y1, x2, y2 in the first frame.

    Example:
        >>> path = [box for box, score in hc.track("clip.mp4", (80, 30, 140, 90))]
    """
    corners = checked_corners(box)
    x1, y1, x2, y2 = corners.tolist()
    if min(x2 - x1, y2 - y1) < 1:
        raise HandcraftError(f"box must be (x1, y1, x2, y2) with x2 > x1 and y2 > y1: {box!r}")
    return _follow(each_frame(frames), corners)


def _pixels(frame: ImageLike) -> Array:
    pixels = load_image(frame)
    if not pixels.size:
        raise HandcraftError("a frame has no pixels")
    return pixels if pixels.ndim == 3 else pixels[..., None]


def _follow(frames: Iterator[ImageLike], corners: Array) -> Iterator[Tracked]:
    state, grid = np.zeros((_ROWS, _BINS)), np.empty(_GRID, np.int32)
    if (first := next(map(_pixels, frames), None)) is None:
        return
    if not _start(first, corners, state, grid):
        raise HandcraftError(f"the box covers none of the first frame, of {first.shape[1]}x{len(first)}")
    yield Tracked(corners, 1.0)
    for frame in frames:
        box = np.empty(4)
        yield Tracked(box, _step(_pixels(frame), state, grid, box))


@inline
def _bins(colours: Lanes) -> Lanes:
    """Shares of red and green change little with the light. Greys and dark colours go by brightness alone."""
    red, green, blue = colours & 255, colours >> 8 & 255, colours >> 16 & 255
    top, summed = maximum(maximum(red, green), blue), red + green + blue
    scale = 1 / convert(summed + 1, np.float32)  # the halves below keep a whole quotient clear of rounding
    reds = convert((convert(red * _LEVELS, np.float32) + 0.5) * scale, np.int32)
    greens = convert((convert(green * _LEVELS, np.float32) + 0.5) * scale, np.int32)
    greys = convert((convert(summed * _GREYS, np.float32) + 0.5) * (1 / 766), np.int32) + (_BINS - _GREYS)
    return select(top - minimum(minimum(red, green), blue) < (top >> 3) + 12, greys, reds * _LEVELS + greens)


@routine
def _sample(pixels: Array, x: float, y: float, across: float, down: float, state: Array, grid: Array) -> float:
    """Tally the bins of a grid of samples in the box's ellipse, and give the sum of their weights."""
    height, width, channels = pixels.shape
    side, count, last = int(state[_BOX, 4]), 0, channels - 1
    low, high = side, 0
    for j in range(side):
        column = math.floor(x + at(state, _OFFSETS * _BINS + j) * across)
        put(grid, _COLUMNS + j, column * channels)
        if 0 <= column < width:
            low, high = min(low, j), j + 1
    for i in range(side):
        row = math.floor(y + at(state, _OFFSETS * _BINS + i) * down)
        if 0 <= row < height:
            margin = at(grid, _MARGINS + i)
            for j in range(max(low, margin), min(high, side - margin)):
                start = row * width * channels + at(grid, _COLUMNS + j)
                colour = at(pixels, start) | at(pixels, start + (last >> 1)) << 8 | at(pixels, start + last) << 16
                put(grid, count, colour)
                put(grid, _PLACES + count, i * side + j)
                count += 1
    for index in range(0, count, 8):
        store(grid, index, _bins(load(grid, index, 8)))
    for index in range(at(grid, _COUNT)):
        store(state, _TALLIES * _BINS + 4 * at(grid, _MET + index), splat(0, np.float64, 4))
    met, weight = 0, 1e-12
    for index in range(count):
        place, terms = (
            _TALLIES * _BINS + 4 * at(grid, index),
            load(state, _TERMS * _BINS + 4 * at(grid, _PLACES + index), 4),
        )
        tally = load(state, place, 4)
        put(grid, _MET + met, at(grid, index))
        met, weight = met + (lane(tally, 1) == 0), weight + lane(terms, 0)
        store(state, place, tally + terms)
    put(grid, _COUNT, met)
    return weight


@inline
def _tally(state: Array, colour: int) -> Lanes:
    """A bin's weight, its samples, and the sums of their offsets across and down."""
    return load(state, _TALLIES * _BINS + 4 * colour, 4)


@inline
def _likeness(state: Array, grid: Array, weight: float) -> float:
    """The Bhattacharyya coefficient of the last tally."""
    summed = 0.0
    for colour in grid[_MET : _MET + grid[_COUNT]]:
        summed += math.sqrt(at(state, _TARGET * _BINS + colour) * lane(_tally(state, colour), 0))
    return summed / math.sqrt(weight)


@kernel
def _start(pixels: Array, corners: Array, state: Array, grid: Array) -> bool:
    """Cut the box to the frame, and learn its colours. False if nothing is left of it."""
    for index in range(4):
        corners[index] = min(max(corners[index], 0), pixels.shape[1 - index % 2])
    x1, y1, x2, y2 = corners
    x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
    side = min(math.ceil(2 * max(across, down)) + 1, _SAMPLES)
    state[_BOX, 0], state[_BOX, 1], state[_BOX, 2], state[_BOX, 3], state[_BOX, 4] = x, y, across, down, side
    grid[_COUNT] = 0
    for i in range(side):
        state[_OFFSETS, i] = (2 * i + 1) * (1 / side) - 1
    for i in range(side):
        outside = 0
        for j in range(side):
            right, below = state[_OFFSETS, j], state[_OFFSETS, i]
            for term, value in enumerate((1 - below**2 - right**2, 1.0, right, below)):
                put(state, _TERMS * _BINS + 4 * (i * side + j) + term, value)
            outside += 1 - below**2 - right**2 <= 0
        grid[_MARGINS + i] = outside // 2
    weight = _sample(pixels, x, y, across, down, state, grid)
    for colour in grid[_MET : _MET + grid[_COUNT]]:
        state[_TARGET, colour] = lane(_tally(state, colour), 0) / weight
    weight = _sample(pixels, x, y, _AROUND * across, _AROUND * down, state, grid)
    for colour, share in enumerate(state[_TARGET]):
        if share > 0:  # a colour is the object's own as far as its share falls when the window widens
            around = lane(_tally(state, colour), 0) / weight
            state[_PULL, colour] = math.sqrt(share) * min(share / max(_AROUND * around, 1e-12), 1)
    return min(across, down) >= 0.5


@routine
def _climb(pixels: Array, x: float, y: float, state: Array, grid: Array) -> tuple[float, float, float]:
    """The centre where mean shift comes to rest, and the likeness there."""
    across, down, weight = state[_BOX, 2], state[_BOX, 3], 1.0
    for _ in range(_STEPS):
        weight, sums = _sample(pixels, x, y, across, down, state, grid), splat(0, np.float64, 4)
        for colour in grid[_MET : _MET + grid[_COUNT]]:
            tally = _tally(state, colour)
            sums += tally * (at(state, _PULL * _BINS + colour) / math.sqrt(lane(tally, 0)))
        mass, right, below = lane(sums, 1) + 1e-12, lane(sums, 2), lane(sums, 3)
        x, y = x + right / mass * across, y + below / mass * down
        if right**2 + below**2 < (0.005 * mass) ** 2:
            break
    return x, y, _likeness(state, grid, weight)


@inline
def _search(pixels: Array, state: Array, grid: Array) -> tuple[float, float, float]:
    """Mean shift from the likeliest of a grid of starts."""
    (height, width), across, down = pixels.shape[:2], state[_BOX, 2], state[_BOX, 3]
    columns, rows = min(int(width / across) + 1, _STARTS), min(int(height / down) + 1, _STARTS)
    best = 0.0, 0.0, -1.0
    for row in range(rows):
        for column in range(columns):
            x, y = (column + 0.5) * width / columns, (row + 0.5) * height / rows
            score = _likeness(state, grid, _sample(pixels, x, y, across, down, state, grid))
            if score > best[2]:
                best = x, y, score
    return _climb(pixels, best[0], best[1], state, grid)


@kernel
def _step(pixels: Array, state: Array, grid: Array, box: Array) -> float:
    """Follow the object into this frame: fill `box`, and give its score."""
    x, y, score = _climb(pixels, state[_BOX, 0], state[_BOX, 1], state, grid)
    if score < _LOST:
        far = _search(pixels, state, grid)
        x, y, score = far if far[2] > max(_LOST, score + 0.1) else (x, y, score)
    state[_BOX, 0], state[_BOX, 1], across, down = x, y, state[_BOX, 2], state[_BOX, 3]
    box[0], box[1], box[2], box[3] = x - across, y - down, x + across, y + down
    return min(score, 1.0)
