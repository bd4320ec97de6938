"""Patches as packs of sixteen, so that training computes features just as the scanner does."""

from typing import NamedTuple

import numpy as np

from handcraft.detect.cascade.corners import Layout
from handcraft.detect.cascade.program import pack_layout, rim_corners
from handcraft.detect.cascade.tables import integrate_row, pack_windows
from handcraft.detect.cascade.values import LANES, contrast_gains, sum_pieces, swap_quarters
from handcraft.kernels.buffers import Array, aligned, frozen, round_up
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import load, store
from handcraft.kernels.threads import chunks, parallel_map


class Packs(NamedTuple):
    tables: Array  # (packs, cells × 16)
    gains: Array  # for each sample; 0 where it is flat


def packed_offsets(corners: Array, window: tuple[int, int]) -> Array:
    return frozen(pack_layout(window, 1, 1).offsets(corners) * LANES, np.int32)


def pack_patches(patches: Array, which: Array) -> Packs:
    """Pack `patches[which]`, grey and of the window's size. Their number must be a multiple of sixteen."""
    height, width = patches.shape[1:]
    layout, packed = Layout(1, round_up(width + 1, LANES), 1), pack_layout((width, height), 1, 1)
    tables = aligned((len(which) // LANES, (height + 1) * packed.stride * LANES), np.int16)
    gains = np.empty((len(tables), LANES), np.float32)
    rim = packed_offsets(rim_corners((width, height)), (width, height))
    starts = np.arange(LANES, dtype=np.int32) * (height + 1) * layout.stride

    def fill(part: slice) -> None:
        chosen = patches[which[part.start * LANES : part.stop * LANES]]
        inner = chosen[:, 1:-1, 1:-1]
        squares = np.einsum("nyx,nyx->n", inner, inner, dtype=np.int32)
        pixels = np.append(chosen, np.zeros(layout.plane, np.uint8))
        table = np.zeros(LANES * (height + 1) * layout.stride, np.int16)
        _pack(pixels, (width, height), layout, table, starts, packed.plane, rim, squares, tables[part], gains[part])

    parallel_map(fill, chunks(len(tables), 128))
    return Packs(frozen(tables), frozen(np.nan_to_num(gains.ravel(), posinf=0)))


@kernel
def _pack(
    pixels: Array,
    window: tuple[int, int],
    layout: Layout,
    table: Array,
    starts: Array,
    length: int,
    rim: Array,
    squares: Array,
    tables: Array,
    gains: Array,
) -> None:
    width, height = window
    for pack in range(len(tables)):
        for index in range(LANES):
            for y in range(height):
                source = ((pack * LANES + index) * height + y) * width
                integrate_row(pixels, source, width, table, starts[index] + (y + 1) * layout.plane, layout)
        pack_windows(table, starts, 0, layout.plane, tables[pack], 0, (height + 1, length))
        sums = sum_pieces(tables, pack * tables.shape[1], rim, 0, len(rim) // 4)
        store(
            gains,
            pack * LANES,
            contrast_gains(swap_quarters(sums), load(squares, pack * LANES, LANES), (width - 2) * (height - 2)),
        )
