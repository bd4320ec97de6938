"""Raw binary patterns and local variance in float64, for images that do not fit in bytes.

Samples are sums of differences from the centre, so equal neighbours give exactly 0. The weights are whole numbers
but for a power of two, which makes the sums exact for 16-bit images, and nothing is fused, so all machines agree.
"""

import numpy as np

from handcraft.features.lbp.bytes import BLOCK
from handcraft.features.lbp.circle import UNIT, WEIGHT_SCALE
from handcraft.kernels.buffers import Array, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, at, convert, load, maximum, select, splat, store


def padded_rows(image: Array, rows: slice, reach: int) -> Array:
    """Those rows as float64, with `reach` more on every side and some slack. Outside the image all is 0."""
    height, width = image.shape
    padded = scratch("lbp rows", (rows.stop - rows.start + 2 * reach + 1, width + 2 * reach + BLOCK), np.float64)
    first, last = max(rows.start - reach, 0), min(rows.stop + reach, height)
    above = first - rows.start + reach
    below = above + last - first
    padded[:above] = padded[below:] = padded[:, :reach] = padded[:, reach + width :] = 0
    padded[above:below, reach : reach + width] = image[first:last]
    return padded


@inline
def _difference(padded: Array, place: int, places: Array, weights: Array, row: int, centre: Lanes) -> Lanes:
    stride = padded.shape[1]
    corner = place + at(places, row + 2) * stride + at(places, row + 3)
    result = (load(padded, corner, 16) - centre) * at(weights, row)
    if at(weights, row) != UNIT * UNIT * WEIGHT_SCALE:
        sides = (load(padded, corner + 1, 16) - centre) * at(weights, row + 1)
        sides += (load(padded, corner + stride, 16) - centre) * at(weights, row + 2)
        result += (load(padded, corner + stride + 1, 16) - centre) * at(weights, row + 3)
        result += sides
    return result


@kernel
def real_codes(padded: Array, places: Array, weights: Array, bits: Array, reach: int, codes: Array) -> None:
    """Fill `codes[0]` with the signs of `padded_rows`, row after row."""
    width, zeros = padded.shape[1] - 2 * reach - BLOCK, splat(0, np.uint64, 16)
    for y in range(len(padded) - 2 * reach - 1):
        for x in range(0, width, 16):
            place = (y + reach) * padded.shape[1] + reach + x
            centre, code = load(padded, place, 16), zeros
            for point in range(len(bits)):
                reached = _difference(padded, place, places, weights, 4 * point, centre) >= 0
                code |= select(reached, splat(at(bits, point), np.uint64, 16), 0)
            store(codes, y * width + x, convert(code, np.uint32))


@kernel
def variances(padded: Array, places: Array, weights: Array, reach: int, results: Array) -> None:
    """Fill `results` with the variance of each pixel's samples, row after row."""
    width, share = padded.shape[1] - 2 * reach - BLOCK, 1 / len(weights)
    for y in range(len(padded) - 2 * reach - 1):
        for x in range(0, width, 16):
            place = (y + reach) * padded.shape[1] + reach + x
            centre = load(padded, place, 16)
            sums = squares = splat(0, np.float64, 16)
            for row in range(0, weights.size, 4):
                difference = _difference(padded, place, places, weights, row, centre)
                sums += difference
                squares += difference * difference
            spread = maximum(0, squares - sums * sums * share)
            store(results, y * width + x, spread * (share / (UNIT * UNIT * WEIGHT_SCALE) ** 2))
