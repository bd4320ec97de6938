"""Patches as packs, so that training computes features just as the scanner does."""

from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.program import pack_layout
from handcraft.detect.cascade.tables import pack_windows
from handcraft.detect.cascade.values import LANES, contrast_gains
from handcraft.kernels.buffers import Array, aligned, frozen, round_up, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, convert, load, put, reinterpret, splat, store
from handcraft.kernels.threads import chunks, parallel_map


class Packs(NamedTuple):
    tables: Array  # (packs, cells × LANES)
    gains: Array  # for each sample; 0 where it is flat


def packed_offsets(corners: Array, window: tuple[int, int]) -> Array:
    return frozen(pack_layout(window, 1, 1).offsets(corners) * LANES, np.int32)


class Packer:
    """Packs grey patches of the window's size. Each call fills the same memory again, which spares page faults."""

    def __init__(self) -> None:
        self._room = np.empty(0, np.int16)

    def __call__(self, patches: Array, which: Array) -> Packs:
        """The number of patches in `which` must be a multiple of LANES."""
        height, width = patches.shape[1:]
        plane, pairs = pack_layout((width, height), 1, 1).plane, round_up(height * width, 16) // 2
        shape = len(which) // LANES, (height + 1) * plane * LANES
        if len(self._room) < shape[0] * shape[1]:
            self._room = aligned(shape[0] * shape[1], np.int16)
        tables, gains = self._room[: shape[0] * shape[1]].reshape(shape), np.empty((shape[0], LANES), np.float32)
        starts, chosen = np.arange(LANES, dtype=np.int32) * pairs, frozen(which, np.int64).reshape(-1, LANES)

        def fill(part: slice) -> None:
            rows, columns = (scratch(name, pairs * LANES, np.int16) for name in ("patch rows", "patch columns"))
            work = rows.view(np.uint8), rows, starts, columns
            _pack(frozen(patches), chosen[part], plane, work, tables[part], gains[part])

        parallel_map(fill, chunks(len(tables), 2048 // LANES))
        return Packs(frozen(tables), frozen(np.nan_to_num(gains.ravel(), posinf=0)))


@kernel
def _pack(patches: Array, which: Array, plane: int, work: tuple[Array, ...], tables: Array, gains: Array) -> None:
    """The pixels are transposed two at a time, and then integrated with a lane for each patch."""
    (height, width), (pixels, rows, starts, columns) = patches.shape[1:], work
    size, pairs = height * width, len(rows) // LANES
    for pack in range(len(tables)):
        for index in range(LANES):
            first = which[pack, index] * size
            for pixel in range(size):
                put(pixels, 2 * pairs * index + pixel, at(patches, first + pixel))
        pack_windows(rows, starts, 0, 0, columns, 0, (1, pairs))
        corner, sums, squares = pack * tables.shape[1], splat(0, np.int32, LANES), splat(0, np.int32, LANES)
        for x in range(width + 1):
            store(tables, corner + x * LANES, splat(0, np.int16, LANES))
        for y in range(height):
            above, running = corner + y * plane * LANES, splat(0, np.int16, LANES)
            store(tables, above + plane * LANES, running)
            for x in range(width):
                pixel, above = y * width + x, above + LANES
                values = load(columns, (pixel >> 1) * LANES, LANES) >> 8 * (pixel & 1) & 255
                running += values
                store(tables, above + plane * LANES, load(tables, above, LANES) + running)
                if 0 < y < height - 1 and 0 < x < width - 1:
                    sums += convert(values, np.int32)
                    squares += convert(reinterpret(values * values, np.uint16), np.int32)
        store(gains, pack * LANES, contrast_gains(sums, squares, (width - 2) * (height - 2)))
