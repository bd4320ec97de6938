"""Resizing by any factor without aliasing, for bringing users' images to one size.

Rows are filtered across, eight at a time with a lane for each, and rounded to bytes. Then they are filtered down.
That equals Pillow's `BILINEAR`, taken in this order.
"""

from functools import lru_cache

import numpy as np

from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import (
    Lanes,
    at,
    convert,
    join,
    lane,
    load,
    minimum,
    put,
    reinterpret,
    shuffler,
    splat,
    store,
)
from handcraft.kernels.threads import chunks, parallel_map

_BITS = 22  # of a weight's fraction
_BAND_BYTES = 1 << 22
_by_column = shuffler(lambda _: [4 * (index % 8) + index // 8 for index in range(32)])


def smooth_resize(pixels: Array, size: tuple[int, int]) -> Array:
    """Grey or colour bytes at (width, height). When shrinking, the bilinear filter widens to cover every pixel."""
    if pixels.shape[1::-1] == size:
        return pixels
    (height, width), channels = pixels.shape[:2], pixels.shape[2] if pixels.ndim == 3 else 1
    rows = pixels.reshape(height, -1)
    rows = frozen(rows if rows.shape[1] >= 4 else np.pad(rows, [(0, 0), (0, 4)]))
    starts, weights = _taps(width, size[0], channels)
    narrowed = scratch("narrowed", (height, round_up(len(starts), 16) // 4), np.int32)

    def filter_across(band: slice) -> None:
        columns = scratch("eight rows", 8 * (rows.shape[1] + channels * weights.shape[1]), np.uint8)
        _across(rows[band], starts, weights, channels, columns, narrowed[band])

    parallel_map(filter_across, chunks(height, round_up(_BAND_BYTES // rows.shape[1] + 1, 8)))
    resized = np.empty(size[0] * size[1] * channels + 16, np.uint8)
    _down(narrowed.view(np.uint8), *_taps(height, size[1], 1), size[0] * channels, size[1], resized)
    return frozen(resized[:-16].reshape(size[1], size[0], *pixels.shape[2:]))


@lru_cache(maxsize=256)
def _taps(source: int, size: int, channels: int) -> tuple[Array, Array]:
    """For each output byte, and up to three more: its first input byte, and the weights from there on."""
    scale = source / size
    reach, centres = max(scale, 1.0), (np.arange(size) + 0.5) * scale
    first, end = np.maximum(centres - reach + 0.5, 0).astype(int), np.minimum(centres + reach + 0.5, source).astype(int)
    places = first[:, None] + np.arange((end - first).max())
    shares = np.maximum(1 - np.abs((places - centres[:, None] + 0.5) * (1 / reach)), 0) * (places < end[:, None])
    weights = shares / shares.cumsum(axis=1)[:, -1:] * (1 << _BITS) + 0.5
    pixel, channel = np.divmod(np.arange(round_up(size * channels, 4)) % (size * channels), channels)
    return frozen(first[pixel] * channels + channel, np.int32), frozen(weights[pixel], np.int32)


@inline
def _two_rows(rows: Array, row: int, x: int) -> Lanes:
    last, pitch = len(rows) - 1, rows.shape[1]
    first, second = load(rows, min(row, last) * pitch + x, 4), load(rows, min(row + 1, last) * pitch + x, 4)
    return join(reinterpret(first, np.int32), reinterpret(second, np.int32))


@inline
def _term(columns: Array, start: int, weight: int) -> Lanes:
    return convert(load(columns, 8 * start, 8), np.int32) * weight


@inline
def _rounded(sums: Lanes) -> Lanes:
    return minimum((sums + (1 << _BITS - 1)) >> _BITS, 255)


@kernel
def _across(rows: Array, starts: Array, weights: Array, channels: int, columns: Array, narrowed: Array) -> None:
    length, taps = rows.shape[1], weights.shape[1]
    for row in range(0, len(rows), 8):
        for wanted in range(0, length, 4):
            x = min(wanted, length - 4)
            upper = join(_two_rows(rows, row, x), _two_rows(rows, row + 2, x))
            words = reinterpret(join(upper, join(_two_rows(rows, row + 4, x), _two_rows(rows, row + 6, x))), np.uint8)
            store(columns, 8 * x, _by_column(words, words))
        for x in range(0, len(starts), 4):
            a = b = c = d = splat(0, np.int32, 8)
            for tap in range(taps):
                a += _term(columns, at(starts, x) + tap * channels, at(weights, x * taps + tap))
                b += _term(columns, at(starts, x + 1) + tap * channels, at(weights, (x + 1) * taps + tap))
                c += _term(columns, at(starts, x + 2) + tap * channels, at(weights, (x + 2) * taps + tap))
                d += _term(columns, at(starts, x + 3) + tap * channels, at(weights, (x + 3) * taps + tap))
            four = _rounded(a) | _rounded(b) << 8 | _rounded(c) << 16 | _rounded(d) << 24
            for index in range(8):
                put(narrowed, min(row + index, len(rows) - 1) * narrowed.shape[1] + (x >> 2), lane(four, index))


@kernel
def _down(narrowed: Array, starts: Array, weights: Array, length: int, height: int, resized: Array) -> None:
    for y in range(height):
        first = at(starts, y)
        for x in range(0, length, 16):
            sums = splat(0, np.int32, 16)
            for tap in range(min(weights.shape[1], len(narrowed) - first)):
                values = convert(load(narrowed, (first + tap) * narrowed.shape[1] + x, 16), np.int32)
                sums += values * at(weights, y * weights.shape[1] + tap)
            store(resized, y * length + x, convert(_rounded(sums), np.uint8))
