"""What the middle of a patch is like, wherever its details lie: its texture, its brightness and its tint."""

import numpy as np

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import at, count_ones

_PATTERNS, _RADII = 10, (1, 2, 4)  # uniform local binary patterns of eight neighbours
_LEVELS, _TINTS = 16, 32
_TEXTURE_VALUES = _PATTERNS * len(_RADII)
TINT_VALUES = 2 * _TINTS  # they come last
SURFACE_VALUES = _TEXTURE_VALUES + _LEVELS + TINT_VALUES
# Tints go by the square root of chroma over brightness, which tells whites apart as well as strong colours.
_RATIOS = np.arange(-128, 128) / 128
_TINT_BINS = frozen((np.sign(_RATIOS) * np.abs(_RATIOS) ** 0.5 * 20 + _TINTS / 2).clip(0, _TINTS - 1), np.uint8)


def surface_values(patches: Array, inset: tuple[int, int]) -> Array:
    """Bytes for patches (n, planes, rows, columns), less `inset` (at least 4) at each side and end.

    Patterns are counted and square-rooted. Brightness and tints are cumulative, so that a small shift changes little.
    """
    counts = np.zeros((len(patches), SURFACE_VALUES), np.int32)
    _count(frozen(patches), inset, _TINT_BINS, counts)
    shares = counts / np.maximum(counts[:, :_PATTERNS].sum(axis=1, keepdims=True), 1)
    parts = np.split(shares, np.cumsum([_TEXTURE_VALUES, _LEVELS, _TINTS]), axis=1)
    return np.rint(127 * np.hstack([np.sqrt(parts[0]), *(part.cumsum(axis=1) for part in parts[1:])])).astype(np.uint8)


@inline
def _pattern(patches: Array, here: int, pitch: int, radius: int) -> int:
    slant, centre, code = (3 * radius + 2) // 4, at(patches, here), 0
    for step in (radius, slant * (pitch + 1), radius * pitch, slant * (pitch - 1)):
        code = code << 1 | (at(patches, here + step) >= centre) << 4 | (at(patches, here - step) >= centre)
    return count_ones(code) if count_ones((code ^ (code >> 1 | code << 7)) & 255) <= 2 else _PATTERNS - 1


@kernel
def _count(patches: Array, inset: tuple[int, int], tint_bins: Array, counts: Array) -> None:
    planes, rows, columns = patches.shape[1:]
    for index in range(len(patches)):
        for y in range(inset[1], rows - inset[1]):
            for x in range(inset[0] + (y & 1), columns - inset[0], 2):
                here = (index * planes * rows + y) * columns + x
                for ring, radius in enumerate(_RADII):
                    counts[index, ring * _PATTERNS + _pattern(patches, here, columns, radius)] += 1
                level = at(patches, here) + 0  # widens it
                counts[index, _TEXTURE_VALUES + level * _LEVELS // 256] += 1
                for plane in range(1, planes):
                    chroma = at(patches, here + plane * rows * columns) - 128
                    ratio = min(max((128 * chroma + 128 * (level + 20)) // (level + 20), 0), 255)
                    counts[index, _TEXTURE_VALUES + _LEVELS + (plane - 1) * _TINTS + tint_bins[ratio]] += 1
