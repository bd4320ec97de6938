"""Where the neighbours of a local binary pattern lie, in the forms that the kernels read.

Offsets are rounded to five decimals, so a bilinear sample is a whole number of 1e-10ths and has an exact sign.
For bytes, float32 finds that sign. Measured from the pixel nearest to the sample, in 1e-5ths of a grey level,

    sample - centre = (nearest - centre) + y * down + x * across + (x * y) * twist

where down, across and twist are the first and mixed differences of the four pixels. With x * y split into a whole
part and a fraction, every term but the fraction's is a whole number below 2**24, and a partial sum that outgrows
2**24 is too large for the rest to change its sign. The fraction is replaced by one with a small denominator that no
possible twist can tell from it, which leaves a gap far wider than any rounding.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array, frozen

UNIT = 100_000
TIE_MARGIN = 1 / 2048  # under half the smallest step of fraction * twist, and far above its rounding
_LARGEST_TWIST = 510


class Circle(NamedTuple):
    """One row for each neighbour, those that fall on a pixel first."""

    places: Array  # int64: row and column of the nearest pixel, then of the top left one of the four
    slopes: Array  # float32: y, x, and the whole part and fraction of x * y
    weights: Array  # float64: of the four pixels, in 1e-10ths, scaled by WEIGHT_SCALE
    bits: Array  # uint32: its value in the code
    reach: int  # the furthest row or column that has any weight


WEIGHT_SCALE = 2.0**-34  # keeps sums finite, and as a power of two rounds nothing


@lru_cache(maxsize=64)
def circle(points: int, radius: float) -> Circle:
    angles = 2 * np.pi * np.arange(points) / points
    offsets = np.rint(np.stack([-radius * np.sin(angles), radius * np.cos(angles)], axis=1) * UNIT).astype(np.int64)
    order = np.argsort((offsets % UNIT).any(axis=1), kind="stable")
    offsets = offsets[order]
    corners, beyond = np.divmod(offsets, UNIT)
    nearest = corners + (2 * beyond > UNIT)
    slopes = []
    for y, x in (offsets - nearest * UNIT).tolist():
        whole, rest = divmod(x * y, UNIT)
        slopes.append((y, x, whole, _simplest_alike(rest)))
    shares = np.stack([UNIT - beyond, beyond], axis=2)
    weights = (shares[:, 0, :, None] * shares[:, 1, None, :]).reshape(-1, 4) * WEIGHT_SCALE
    reach = math.ceil(np.abs(offsets).max() / UNIT)
    places = frozen(np.hstack([nearest, corners]))
    return Circle(places, frozen(slopes, np.float32), frozen(weights), frozen(1 << order, np.uint32), reach)


def _simplest_alike(numerator: int) -> float:
    """The simplest fraction whose multiples, up to the largest twist, round down as those of numerator / UNIT do."""
    low, high, middle = (0, 1), (1, 1), (0, 1)
    while middle[1] <= _LARGEST_TWIST and (excess := middle[0] * UNIT - numerator * middle[1]):
        low, high = (low, middle) if excess > 0 else (middle, high)
        middle = (low[0] + high[0], low[1] + high[1])
    return middle[0] / middle[1]
