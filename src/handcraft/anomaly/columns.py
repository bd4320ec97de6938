"""All octaves' evidence about one place, as one row of bytes. Places are the second octave's: 8×8 pixels each."""

import numpy as np

from handcraft.anomaly.bank import EVIDENCE, RELATIVE, PatchBank
from handcraft.anomaly.cells import RIDGES, patches
from handcraft.kernels.buffers import Array
from handcraft.kernels.compile import inline, kernel
from handcraft.kernels.lanes import Lanes, at, convert, load, maximum, put, splat, store

OCTAVES = 4
PLACE = 8  # pixels to a side
# The first octave's greatest and mean evidence, each other octave's, the distances to the nearest edges, and for each
# direction the first octave's ridges and relative distance, as means over a line of five places.
COLUMN = 256
_EDGES = (OCTAVES + 1) * EVIDENCE
_LINES = _EDGES + 2


def image_columns(banks: tuple[PatchBank, ...], cells: list[Array]) -> Array:
    """(rows, columns, COLUMN) bytes from the cells of OCTAVES + 1 octaves."""
    first, second, third, fourth = (bank.evidence(patches(cells, octave)) for octave, bank in enumerate(banks))
    columns = np.empty((*second.shape[:2], COLUMN), np.uint8)
    _columns(first, second, third, fourth, columns)
    return columns


def novelty(columns: Array) -> Array:
    """The mean over the octaves of how far each place lies from the good patches."""
    return np.asarray(columns[..., EVIDENCE + RELATIVE : _EDGES : EVIDENCE].sum(axis=-1, dtype=np.float32) / OCTAVES)


@inline
def _row(evidence: Array, y: int, x: int) -> Lanes:
    y, x = min(max(y, 0), evidence.shape[0] - 1), min(max(x, 0), evidence.shape[1] - 1)
    return convert(load(evidence, (y * evidence.shape[1] + x) * EVIDENCE, EVIDENCE), np.uint16)


@inline
def _enlarged(evidence: Array, row: int, column: int, halvings: int) -> Lanes:
    """Bilinear, with weights in 8ths."""
    down, across = ((2 * row + 1) << 2 >> halvings) - 4, ((2 * column + 1) << 2 >> halvings) - 4
    y, x, below, right = down >> 3, across >> 3, down & 7, across & 7
    upper = _row(evidence, y, x) * (8 - right) + _row(evidence, y, x + 1) * right
    lower = _row(evidence, y + 1, x) * (8 - right) + _row(evidence, y + 1, x + 1) * right
    return convert((upper * (8 - below) + lower * below + 32) >> 6, np.uint8)


@kernel
def _columns(first: Array, second: Array, third: Array, fourth: Array, result: Array) -> None:
    rows, columns = result.shape[:2]
    for row in range(rows):
        for column in range(columns):
            target, y, x = (row * columns + column) * COLUMN, 2 * row, 2 * column
            a, b, c, d = _row(first, y, x), _row(first, y, x + 1), _row(first, y + 1, x), _row(first, y + 1, x + 1)
            store(result, target, convert(maximum(maximum(a, b), maximum(c, d)), np.uint8))
            store(result, target + EVIDENCE, convert((a + b + c + d + 2) >> 2, np.uint8))
            store(result, target + 2 * EVIDENCE, convert(_row(second, row, column), np.uint8))
            store(result, target + 3 * EVIDENCE, _enlarged(third, row, column, 1))
            store(result, target + 4 * EVIDENCE, _enlarged(fourth, row, column, 2))
            store(result, target + _EDGES, splat(0, np.uint8, 16))
            put(result, target + _EDGES, 16 * min(row, rows - 1 - row, 4))
            put(result, target + _EDGES + 1, 16 * min(column, columns - 1 - column, 4))
    for row in range(rows):
        for column in range(columns):
            for direction in range(4):
                down, across, dark, bright, far = (1, 0, 1, 1)[direction], (0, 1, -1, 1)[direction], 2, 2, 2
                for step in range(-2, 3):
                    y, x = min(max(row + step * down, 0), rows - 1), min(max(column + step * across, 0), columns - 1)
                    source = (y * columns + x) * COLUMN
                    dark += at(result, source + RIDGES + 2 * direction)
                    bright += at(result, source + RIDGES + 2 * direction + 1)
                    far += at(result, source + RELATIVE)
                target = (row * columns + column) * COLUMN + _LINES + 3 * direction
                put(result, target, dark // 5)
                put(result, target + 1, bright // 5)
                put(result, target + 2, far // 5)
