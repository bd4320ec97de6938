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
from handcraft.kernels.lanes import (
    Lanes,
    at,
    bits,
    convert,
    count_ones,
    floor,
    load,
    lowest_bit,
    maximum,
    minimum,
    put,
    select,
    store,
)

_SAMPLES = 28  # the most along each side of the box
_LEVELS = 20  # of each colour's share of a pixel
_GREYS = 8
_BINS = _LEVELS * _LEVELS + _GREYS
_AT_ONCE = 24  # bins that are looked at together; it divides their number
_AROUND = 2.5  # the size of the surroundings, in boxes
_STEPS = 20
_LOST = 0.6  # below this score, the whole frame is searched
_STARTS = 32  # the most along a side, in that search
# The rows of `state`: the centre, half sides and samples along a side; the samples' offsets from -1 to 1; and each
# bin's share of the object, and its pull.
_BOX, _OFFSETS, _TARGET, _PULL, _ROWS = range(5)
# The sections of `grid`, after each sample's bin: the bins that were met; each column's start in a row of pixels; each
# row's number in the frame, and its samples outside the ellipse at either end; and the number of bins met.
_MET, _COLUMNS = (index * _SAMPLES**2 for index in (1, 2))
_LINES, _MARGINS, _COUNT, _GRID = (_COLUMNS + index * _SAMPLES for index in (1, 2, 3, 4))
# The sections of `tallies`, after each bin's own (see `_tally`): what each place adds to one; the samples' running sum.
_TERMS, _RUNNING, _TALLIES = (_BINS + index * _SAMPLES**2 for index in range(3))
_Work = tuple[Array, Array, Array]  # state, grid and tallies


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
    state, grid, tallies = np.zeros((_ROWS, _BINS)), np.empty(_GRID, np.int32), np.zeros(_TALLIES, np.int64)
    if (first := next(map(_pixels, frames), None)) is None:
        return
    if not _start(first, corners, state, grid, tallies):
        raise HandcraftError(f"the box covers none of the first frame, of {first.shape[1]}x{len(first)}")
    yield Tracked(corners, 1.0)
    for frame in frames:
        box = np.empty(4)
        yield Tracked(box, _step(_pixels(frame), state, grid, tallies, box))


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
def _sample(pixels: Array, x: float, y: float, across: float, down: float, work: _Work) -> float:
    """Tally the bins of a grid of samples in the box's ellipse, and give the sum of their weights."""
    (height, width, channels), (state, grid, tallies) = pixels.shape, work
    side, count, last = int(state[_BOX, 4]), 0, channels - 1
    low = high = summed = 0
    for j in range(0, side, 4):
        offsets, own = load(state, _OFFSETS * _BINS + j, 4), (1 << min(side - j, 4)) - 1
        columns, rows = floor(offsets * across + x), floor(offsets * down + y)
        store(grid, _COLUMNS + j, convert(minimum(maximum(columns, 0), width), np.int32) * channels)
        store(grid, _LINES + j, convert(minimum(maximum(rows, -1), height), np.int32))
        low, high = low + count_ones(bits(columns < 0) & own), high + count_ones(bits(columns < width) & own)
    for i in range(side):
        row = at(grid, _LINES + i)
        if 0 <= row < height:
            margin = at(grid, _MARGINS + i)
            for j in range(max(low, margin), min(high, side - margin)):
                start = row * width * channels + at(grid, _COLUMNS + j)
                colour = at(pixels, start) | at(pixels, start + (last >> 1)) << 8 | at(pixels, start + last) << 16
                put(grid, count, colour)
                summed += at(tallies, _TERMS + i * side + j)
                put(tallies, _RUNNING + count, summed)
                count += 1
    for index in range(0, count, 16):
        store(grid, index, _bins(load(grid, index, 16)))
    for index in range(at(grid, _COUNT)):
        put(tallies, at(grid, _MET + index), 0)
    put(grid, count, -1)
    met = tallied = 0
    for first in range(0, count, 32):  # neighbours mostly share a bin, and so are added as one run
        ends = bits(load(grid, first, 32) != load(grid, first + 1, 32)) & (1 << min(count - first, 32)) - 1
        while ends:
            index, ends = first + lowest_bit(ends), ends & ends - 1
            colour, through = at(grid, index), at(tallies, _RUNNING + index)
            put(tallies, colour, at(tallies, colour) + through - tallied)
            tallied = through
    for first in range(0, _BINS, _AT_ONCE):
        filled = bits(load(tallies, first, _AT_ONCE) != 0)
        while filled:
            put(grid, _MET + met, first + lowest_bit(filled))
            met, filled = met + 1, filled & filled - 1
    put(grid, _COUNT, met)
    return _tally(summed)[0] + 1e-9


@inline
def _tally(packed: int) -> tuple[int, int, int, int]:
    """Four sums in one word: of the samples' weights, their number, their columns and their rows in the grid."""
    return packed & 0xFFFFF, packed >> 20 & 0x3FF, packed >> 30 & 0x7FFF, packed >> 45


@inline
def _likeness(work: _Work, weight: float) -> float:
    """The Bhattacharyya coefficient of the last tally."""
    (state, grid, tallies), summed = work, 0.0
    for colour in grid[_MET : _MET + grid[_COUNT]]:
        summed += math.sqrt(at(state, _TARGET * _BINS + colour) * _tally(at(tallies, colour))[0])
    return summed / math.sqrt(weight)


@kernel
def _start(pixels: Array, corners: Array, state: Array, grid: Array, tallies: Array) -> bool:
    """Cut the box to the frame, and learn its colours. False if nothing is left of it."""
    for index in range(4):
        corners[index] = min(max(corners[index], 0), pixels.shape[1 - index % 2])
    (x1, y1, x2, y2), work = corners, (state, grid, tallies)
    x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
    side = min(math.ceil(2 * max(across, down)) + 1, _SAMPLES)
    state[_BOX, 0], state[_BOX, 1], state[_BOX, 2], state[_BOX, 3], state[_BOX, 4] = x, y, across, down, side
    grid[_COUNT] = 0
    for i in range(side):
        state[_OFFSETS, i] = (2 * i + 1) * (1 / side) - 1
    for i in range(side):
        outside = 0
        for j in range(side):
            near = side**2 - (2 * i + 1 - side) ** 2 - (2 * j + 1 - side) ** 2  # Epanechnikov's kernel, in integers
            put(tallies, _TERMS + i * side + j, near | 1 << 20 | j << 30 | i << 45)
            outside += near <= 0
        grid[_MARGINS + i] = outside // 2
    weight = _sample(pixels, x, y, across, down, work)
    for colour in grid[_MET : _MET + grid[_COUNT]]:
        state[_TARGET, colour] = _tally(tallies[colour])[0] / weight
    weight = _sample(pixels, x, y, _AROUND * across, _AROUND * down, work)
    for colour, share in enumerate(state[_TARGET]):
        if share > 0:  # a colour is the object's own as far as its share falls when the window widens
            around = _tally(tallies[colour])[0] / weight
            state[_PULL, colour] = math.sqrt(share) * min(share / max(_AROUND * around, 1e-12), 1)
    return min(across, down) >= 0.5


@routine
def _climb(pixels: Array, x: float, y: float, work: _Work) -> tuple[float, float, float]:
    """The centre where mean shift comes to rest, and the likeness there."""
    state, grid, tallies = work
    across, down, side, weight = state[_BOX, 2], state[_BOX, 3], state[_BOX, 4], 1.0
    for _ in range(_STEPS):
        weight, mass, columns, rows = _sample(pixels, x, y, across, down, work), 0.0, 0.0, 0.0
        for colour in grid[_MET : _MET + grid[_COUNT]]:
            own, samples, column_sum, row_sum = _tally(at(tallies, colour))
            pull = at(state, _PULL * _BINS + colour) / math.sqrt(own)
            mass, columns, rows = mass + pull * samples, columns + pull * column_sum, rows + pull * row_sum
        if mass == 0:
            break
        right, below = (2 * columns / mass + 1) / side - 1, (2 * rows / mass + 1) / side - 1
        x, y = x + right * across, y + below * down
        if right**2 + below**2 < 0.005**2:
            break
    return x, y, _likeness(work, weight)


@inline
def _search(pixels: Array, work: _Work) -> tuple[float, float, float]:
    """Mean shift from the likeliest of a grid of starts."""
    (height, width), across, down = pixels.shape[:2], work[0][_BOX, 2], work[0][_BOX, 3]
    columns, rows = min(int(width / across) + 1, _STARTS), min(int(height / down) + 1, _STARTS)
    best = 0.0, 0.0, -1.0
    for row in range(rows):
        for column in range(columns):
            x, y = (column + 0.5) * width / columns, (row + 0.5) * height / rows
            score = _likeness(work, _sample(pixels, x, y, across, down, work))
            if score > best[2]:
                best = x, y, score
    return _climb(pixels, best[0], best[1], work)


@kernel
def _step(pixels: Array, state: Array, grid: Array, tallies: Array, box: Array) -> float:
    """Follow the object into this frame: fill `box`, and give its score."""
    work = state, grid, tallies
    x, y, score = _climb(pixels, state[_BOX, 0], state[_BOX, 1], work)
    if score < _LOST:
        far = _search(pixels, work)
        x, y, score = far if far[2] > max(_LOST, score + 0.1) else (x, y, score)
    state[_BOX, 0], state[_BOX, 1], across, down = x, y, state[_BOX, 2], state[_BOX, 3]
    box[0], box[1], box[2], box[3] = x - across, y - down, x + across, y + down
    return min(score, 1.0)
