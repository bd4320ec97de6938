"""The arithmetic that dense and keypoint SIFT share. A cell's eight orientations are the lanes of one vector."""

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, routine
from handcraft.kernels.lanes import (
    Lanes,
    absolute,
    lane,
    load,
    maximum,
    minimum,
    multiply_add,
    ramp,
    select,
    splat,
    square_root,
    store,
    total,
)

LENGTH = 128
_CLIP = 0.2
_TINY = 1e-20


@inline
def polar(across: Lanes, down: Lanes) -> tuple[Lanes, Lanes]:
    """The length of each gradient, and its direction in eighths of a turn, 0..8, to within 2e-5."""
    wide, tall = absolute(across), absolute(down)
    ratio = minimum(wide, tall) / maximum(maximum(wide, tall), _TINY)
    square = ratio * ratio
    series = multiply_add(multiply_add(square, 0.0265283, -0.1083947), square, 0.2293626)
    angle = multiply_add(multiply_add(series, square, -0.4205504), square, 1.2730689) * ratio
    angle = select(tall > wide, 2 - angle, angle)
    angle = select(across < 0, 4 - angle, angle)
    return square_root(multiply_add(across, across, down * down)), select(down < 0, 8 - angle, angle)


@inline
def shares(direction: float) -> Lanes:
    """How a direction in 0..8 is shared between the two nearest of eight bins."""
    return maximum(absolute(absolute(direction - ramp(np.float32, 8)) - 4) - 3, 0)


@routine
def normalise(values: Array, first: int, count: int, root: bool) -> None:
    """Clip `count` histograms at 0.2 of their norm and give them unit length, as RootSIFT if `root`.

    Eight go through each step together, so that none waits for its own sums, roots and divisions.
    """
    zeros, numbers = splat(0, np.float32, 8), ramp(np.int32, 8)
    for group in range(first, first + count, 8):
        members = min(8, first + count - group)
        limits = sums = zeros
        for member in range(members):
            start, squares = (group + member) * LENGTH, splat(0, np.float32, 32)
            for offset in range(0, LENGTH, 32):
                cells = load(values, start + offset, 32)
                squares = multiply_add(cells, cells, squares)
            limits = select(numbers == member, total(squares), limits)
        limits = square_root(limits) * _CLIP
        for member in range(members):
            start, mass, limit = (group + member) * LENGTH, splat(0, np.float32, 32), lane(limits, member)
            for offset in range(0, LENGTH, 32):
                cells = minimum(load(values, start + offset, 32), limit)
                mass += cells if root else cells * cells
            sums = select(numbers == member, total(mass), sums)
        scales = 1 / maximum(sums if root else square_root(sums), _TINY)
        for member in range(members):
            start, limit, scale = (group + member) * LENGTH, lane(limits, member), lane(scales, member)
            if root:
                for offset in range(start, start + LENGTH, 16):
                    store(values, offset, square_root(minimum(load(values, offset, 16), limit) * scale))
            else:
                for offset in range(start, start + LENGTH, 16):
                    store(values, offset, minimum(load(values, offset, 16), limit) * scale)
