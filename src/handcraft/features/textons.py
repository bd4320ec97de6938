"""Small patches of pixels, normalised for light, whose clusters are textons."""

from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import real_number, settle, whole_number
from handcraft.features.local import Band, DenseFeature
from handcraft.kernels.buffers import Array, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, convert, load, multiply_add, put, ramp, select, splat, store, total


@dataclass(frozen=True)
class Textons(DenseFeature):
    """Patches of `size`×`size` every `step` pixels, less their mean, over their deviation plus `damping`.

    Invariant to brightness, and to contrast where that is well above `damping` grey levels, which keeps noise from
    being magnified. The cost: shade and colour are lost. A patch changes with any shift, turn or change of scale, so
    a vocabulary spends words on those.

    Args:
        size: a patch's side, in pixels.
        step: pixels between patches.
        damping: in grey levels.

    Example:
        >>> hc.Textons().extract(np.zeros((16, 16), np.uint8)).values.shape
        (16, 49)
    """

    size: int = 7
    step: int = 3
    damping: float = 5.0

    def __post_init__(self) -> None:
        settle(
            self,
            size=whole_number("size", self.size, 2, 32),
            step=whole_number("step", self.step, 1, 4096),
            damping=real_number("damping", self.damping, 0, 1e6),
        )

    @property
    def length(self) -> int:
        return self.size**2

    @property
    def sides(self) -> tuple[int, ...]:
        return (self.size,)

    def _fill(self, grey: Array, band: Band, values: Array) -> None:
        pixels = grey[band.rows.start * self.step : (band.rows.stop - 1) * self.step + self.size]
        padded = scratch("texton pixels", (len(pixels), grey.shape[1] + 8), np.uint8)  # whole vectors are read
        padded[:, :-8] = pixels
        _cut_patches(padded, self.size, self.step, band.columns, self.damping, values)


@kernel
def _cut_patches(pixels: Array, size: int, step: int, columns: int, damping: float, values: Array) -> None:
    line, area = pixels.shape[1], size * size
    for row in range(len(values) // columns):
        for column in range(columns):
            corner, target = (row * line + column) * step, (row * columns + column) * area
            sums = squares = splat(0, np.int32, 8)
            for x in range(0, size, 8):
                inside = ramp(np.int32, 8) < size - x
                for y in range(size):
                    run = select(inside, convert(load(pixels, corner + y * line + x, 8), np.int32), 0)
                    sums += run
                    squares += run * run
            mass = np.int64(total(sums))
            spread = np.sqrt(np.float32(np.int64(total(squares)) * area - mass * mass))
            scale = np.float32(1) / max(spread + np.float32(damping * area), np.float32(1e-6))
            roomy = target + area + 8 <= values.size
            for y in range(size):
                for x in range(0, size, 8):  # a run's spare lanes are overwritten by the next
                    source, place = corner + y * line + x, target + y * size + x
                    if roomy:
                        levels = convert(convert(load(pixels, source, 8), np.int32), np.float32)
                        store(values, place, multiply_add(levels, area, -mass) * scale)
                    else:
                        for offset in range(min(8, size - x)):
                            put(
                                values,
                                place + offset,
                                np.float32(np.int64(at(pixels, source + offset)) * area - mass) * scale,
                            )
