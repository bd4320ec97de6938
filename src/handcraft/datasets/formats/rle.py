"""Masks written as run lengths: COCO's, plain or compressed, CVAT's, and those of Label Studio's brush."""

from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.records import declared_size
from handcraft.datasets.shapes import Shape, from_mask
from handcraft.io.text import finite_numbers
from handcraft.kernels.buffers import Array

MAX_MASK_PIXELS = 1 << 27


def from_coco_runs(segmentation: dict[str, Any]) -> Shape:
    """They go down the columns."""
    size, counts = segmentation.get("size"), segmentation.get("counts")
    if not isinstance(size, list) or len(size) != 2 or not isinstance(counts, str | list):
        raise HandcraftError('a mask needs "size" and "counts"')
    columns, first = _lines(_uncompressed(counts) if isinstance(counts, str) else counts, *size)
    return from_mask(columns.T, first, 0)


def from_row_runs(counts: list[Any], left: float, top: float, width: float, height: float) -> Shape:
    rows, first = _lines(counts, width, height)
    return from_mask(rows, left, top + first)


def from_brush(data: Any, width: int, height: int) -> Shape:
    """A stream of bits that holds runs of RGBA bytes. The mask is where alpha is high."""
    _check_area(width, height)
    if not isinstance(data, list) or not all(isinstance(byte, int) and 0 <= byte < 256 for byte in data):
        raise HandcraftError("the mask is not a list of bytes")
    bits, at = "".join(f"{byte:08b}" for byte in data), 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        if at > len(bits):
            raise HandcraftError("the mask ends too early")
        return int(bits[at - count : at], 2)

    total, word, lengths = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height:
        raise HandcraftError(f"the mask is not of {width}x{height} pixels")
    mask, start = np.zeros(width * height, bool), 0
    while start < total:
        repeated, end = take(1), min(start + 1 + take(lengths[take(2)]), total)
        mask[start // 4 : end // 4] = (
            take(word) > 127 if repeated else [take(word) > 127 for _ in range(start, end)][3 - start % 4 :: 4]
        )
        start = end
    return from_mask(mask.reshape(height, width), 0, 0)


def _lines(counts: list[Any], length: Any, lines: Any) -> tuple[Array, int]:
    """Only the lines from the first to the last that hold the object, and the number of the first."""
    length, lines = _check_area(length, lines)
    runs = np.array(finite_numbers(counts))
    if not ((runs >= 0) & (runs <= length * lines) & (runs % 1 == 0)).all() or runs.sum() != length * lines:
        raise HandcraftError(f"the mask's runs do not add up to its {length * lines:,} pixels")
    if not runs[1::2].any():
        raise HandcraftError("the mask is empty")
    runs = runs[: len(runs) // 2 * 2].astype(np.int64)
    first, runs[0] = divmod(int(runs[0]), length)
    runs = np.append(runs, -runs.sum() % length)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, length), first


def _check_area(width: Any, height: Any) -> tuple[int, int]:
    size = declared_size(width, height)
    if size is None or size[0] * size[1] > MAX_MASK_PIXELS:
        raise HandcraftError(f"a mask must have from 1 to {MAX_MASK_PIXELS:,} pixels")
    return size


def _uncompressed(text: str) -> list[int]:
    """Five bits to a character, the lowest first. From the fourth on, a run is the change from the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        if not 0 <= code < 64 or shift > 35:
            raise HandcraftError("the mask's counts are damaged")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            runs.append(value - (1 << shift if code & 16 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
