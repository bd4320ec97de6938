"""Long, thin, slightly winding lines: cracks, scratches and threads, however faint, but no speckle.

A pixel's response is how much darker (or brighter) it is than both its sides. Three times, each response is replaced
by the best of three pairs of responses that lie opposite each other, farther out each time. The weaker of a pair counts
most, so only a line that goes on for some 27 pixels keeps its strength.
"""

import numpy as np

from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, convert, load, maximum, minimum, part, store

_RADII = (2, 4, 7)
REACH = 3 + sum(_RADII)
_ANGLES = np.radians(np.array([90, 0, 135, 45])[:, None, None] + np.array([-17, 0, 17]))
_STEPS = frozen(np.rint(np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], -1) * np.array(_RADII)[:, None, None]), np.int64)


def cell_ridges(padded: Array, margin: int, shape: tuple[int, int]) -> Array:
    """(8, *shape): the strongest response within 3 pixels of every fourth pixel corner, in 16ths of a grey level."""
    ridges, work = scratch("ridges", (8, *shape), np.int16), scratch("ridge passes", (2, padded.size + 64), np.int16)
    _ridges(padded, margin, _STEPS, work[0], work[1], ridges)
    return ridges


@inline
def _smoothed(padded: Array, index: int, along: int) -> Lanes:
    ends = convert(load(padded, index - along, 32), np.int16) + convert(load(padded, index + along, 32), np.int16)
    return ends + convert(load(padded, index, 32), np.int16) * 2


@inline
def _pair(source: Array, index: int, step: int) -> Lanes:
    first, second = load(source, index - step, 32), load(source, index + step, 32)
    return minimum(first, second) * 2 + first + second


@inline
def _lengthen(source: Array, steps: Array, stride: int, first: int, last: int, target: Array) -> None:
    a, b, c = steps[0, 0] * stride + steps[0, 1], steps[1, 0] * stride + steps[1, 1], steps[2, 0] * stride + steps[2, 1]
    for index in range(first, last, 32):
        best = maximum(_pair(source, index, a), maximum(_pair(source, index, b), _pair(source, index, c)))
        store(target, index, best >> 2)


@kernel
def _ridges(padded: Array, margin: int, steps: Array, even: Array, odd: Array, ridges: Array) -> None:
    """The image is taken as one long row: what wraps around stays in the margin."""
    stride, (_, rows, columns) = padded.shape[1], ridges.shape
    for channel in range(8):
        direction, sign = channel // 2, 1 - 2 * (channel % 2)
        along, across = (stride, 1, stride - 1, stride + 1)[direction], (1, stride, stride + 1, stride - 1)[direction]
        edge = 3 * stride + 3
        for index in range(edge, padded.size - edge - 32, 32):
            middle = _smoothed(padded, index, along)
            before = (_smoothed(padded, index - 2 * across, along) - middle) * sign
            after = (_smoothed(padded, index + 2 * across, along) - middle) * sign
            store(even, index, maximum(minimum(before, after), 0) * 4)
        source, target = even, odd
        for level in range(len(_RADII)):
            edge += _RADII[level] * (stride + 1)
            _lengthen(source, steps[direction, level], stride, edge, padded.size - edge, target)
            source, target = target, source
        for row in range(rows):
            for column in range(0, columns, 8):
                corner = (margin + 4 * row - 3) * stride + margin + 4 * column - 3
                left, right = load(source, corner, 32), load(source, corner + 2, 32)
                for index in range(corner + stride, corner + 6 * stride, stride):
                    left, right = maximum(left, load(source, index, 32)), maximum(right, load(source, index + 2, 32))
                both = maximum(left, right)
                peaks = maximum(part(both, 0, 8, 4), part(both, 1, 8, 4))
                peaks = maximum(peaks, maximum(part(both, 2, 8, 4), part(both, 3, 8, 4)))
                store(ridges, (channel * rows + row) * columns + column, peaks)
