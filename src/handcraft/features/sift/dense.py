"""Dense SIFT: 4×4 cells of eight orientations, on a grid.

Gradients are central differences, with the edge pixels repeated. Each is shared between the two nearest orientations,
and between cells by a triangle that falls to zero one bin from a cell's centre. Cell j of a square that starts at
pixel p is centred on pixel p + bin // 2 + j × bin. Lowe's Gaussian window is taken as constant within a cell.

A triangle is the second difference of a twice-repeated running sum, so the work per pixel does not grow with the bin.
The sums are integers that may wrap around: their differences are exact, wherever a band starts. The larger
the bin, the coarser the votes must be to fit: in a clear sky a value is off by up to 0.001 at 16 pixels, 0.005 at 32.
"""

import math
from dataclasses import dataclass

import numpy as np

from handcraft.core.arguments import flag, settle, whole_number, whole_numbers
from handcraft.features.local import Band, DenseFeature
from handcraft.features.sift.histograms import LENGTH, normalise, polar, shares
from handcraft.kernels.buffers import Array, frozen, round_up, scratch
from handcraft.kernels.compile import inline, kernel, routine
from handcraft.kernels.lanes import Lanes, at, convert, load, multiply_add, put, reinterpret, splat, store

_LONGEST_GRADIENT = 362
_FALLOFF = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
_WINDOW = frozen(np.outer(_FALLOFF, _FALLOFF), np.float32)


@dataclass(frozen=True)
class DenseSIFT(DenseFeature):
    """Upright SIFT descriptors every `step` pixels, for each of `bin_sizes`: a descriptor is four bins wide.

    Invariant to brightness and contrast, and tolerant of shifts below a bin. The cost: faint noise on a flat wall
    counts as much as a strong edge, and colour is lost. Not invariant to rotation, nor to scale beyond the sizes given.
    A flat patch gives zeros.

    Args:
        bin_sizes: in pixels.
        step: pixels between descriptors.
        root: give RootSIFT, whose Euclidean distances are Hellinger distances.

    Example:
        >>> hc.DenseSIFT().extract(np.zeros((32, 32), np.uint8)).values.shape
        (25, 128)
    """

    bin_sizes: tuple[int, ...] = (4,)
    step: int = 4
    root: bool = True

    def __post_init__(self) -> None:
        settle(
            self,
            bin_sizes=whole_numbers("bin_sizes", self.bin_sizes, 1, 32),
            step=whole_number("step", self.step, 1, 4096),
            root=flag("root", self.root),
        )

    @property
    def length(self) -> int:
        return LENGTH

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(4 * size for size in self.bin_sizes)

    def _centre(self, side: int) -> float:
        return side // 8 + 3 * side / 8

    def _fill(self, grey: Array, band: Band, values: Array) -> None:
        size = band.side // 4
        pitch = math.gcd(size, self.step)  # every cell's centre lies on a lattice this fine
        rows = band.rows.stop - band.rows.start
        shape = [((count - 1) * self.step + 5 * size) // pitch + 1 for count in (rows, band.columns)]
        lattice = scratch("sift lattice", (shape[0], shape[1], 8), np.int32)
        span = round_up(grey.shape[1] + 2 * size + 8, 16)
        lines, sums = scratch("sift lines", (5, span), np.float32), scratch("sift sums", (3, span, 8), np.int32)
        _integrate(grey, band.rows.start * self.step, size, pitch, lines, sums, lattice)
        _assemble(lattice, size // pitch, self.step // pitch, band.columns, _WINDOW, self.root, values)


@routine
def _read_row(grey: Array, y: int, lines: Array) -> None:
    """Put row `y` in its turn among the first three lines, with one repeated pixel at each end."""
    height, width = grey.shape
    source, target = min(max(y, 0), height - 1) * width, (y + 3) % 3 * lines.shape[1] + 1
    for x in range(0, width - 7, 8):
        store(lines, target + x, convert(convert(load(grey, source + x, 8), np.int32), np.float32))
    for x in range(width & -8, width + 8):
        put(lines, target + x, at(grey, source + min(x, width - 1)))
    put(lines, target - 1, at(grey, source))


@routine
def _sum_row(y: int, width: int, size: int, lines: Array, sums: Array) -> None:
    """Fill `sums[0]` with the twice-summed votes of row `y`. Entry p + size holds those left of pixel p."""
    span = lines.shape[1]
    above, here, below = (y + 2) % 3 * span + 1, y % 3 * span + 1, (y + 1) % 3 * span + 1
    unit = np.float32(min(2.0**31 / (_LONGEST_GRADIENT * size**4), 2.0**16))  # the finest at which a cell fits int32
    for x in range(0, width, 8):
        across = load(lines, here + x + 1, 8) - load(lines, here + x - 1, 8)
        length, direction = polar(across, load(lines, below + x, 8) - load(lines, above + x, 8))
        store(lines, 3 * span + x, length * unit)
        store(lines, 4 * span + x, direction)
    once = twice = splat(0, np.int32, 8)
    for x in range(width):
        once += convert(multiply_add(shares(at(lines, 4 * span + x)), at(lines, 3 * span + x), 0.5), np.int32)
        twice += once
        store(sums, 8 * (x + size + 1), twice)
    for x in range(width, width + size):
        twice += once
        store(sums, 8 * (x + size + 1), twice)


@kernel
def _integrate(grey: Array, top: int, size: int, pitch: int, lines: Array, sums: Array, lattice: Array) -> None:
    """Sum the votes twice along each axis, and keep the sums at the points of the lattice."""
    height, width = grey.shape
    rows, columns = lattice.shape[:2]
    once, twice, zeros = 8 * sums.shape[1], 16 * sums.shape[1], splat(0, np.int32, 8)
    for x in range(size + 1):
        store(sums, 8 * x, zeros)
    for x in range(0, 8 * columns, 8):
        store(sums, once + x, zeros)
        store(sums, twice + x, zeros)
        store(lattice, x, zeros)
    first = top + size // 2 - size
    _read_row(grey, max(first, 0) - 1, lines)
    _read_row(grey, max(first, 0), lines)
    for row in range(1, rows):
        for y in range(first + (row - 1) * pitch, first + row * pitch):
            inside = 0 <= y < height
            if inside:
                _read_row(grey, y + 1, lines)
                _sum_row(y, width, size, lines, sums)
            for column in range(columns):
                running = load(sums, once + 8 * column, 8)
                if inside:
                    running += load(sums, 8 * (size // 2 + column * pitch), 8)
                store(sums, once + 8 * column, running)
                store(sums, twice + 8 * column, load(sums, twice + 8 * column, 8) + running)
        for x in range(0, 8 * columns, 8):
            store(lattice, 8 * row * columns + x, load(sums, twice + x, 8))


@inline
def _bend(lattice: Array, index: int, gap: int) -> Lanes:
    return load(lattice, index, 8) + load(lattice, index + 2 * gap, 8) - (load(lattice, index + gap, 8) << 1)


@kernel
def _assemble(lattice: Array, size: int, step: int, columns: int, window: Array, root: bool, values: Array) -> None:
    """Turn the lattice into cells, in place, and those into descriptors. Size and step count lattice points."""
    line = 8 * lattice.shape[1]
    right, down = 8 * size, line * size
    for row in range(lattice.shape[0] - 2 * size):
        for index in range(row * line, (row + 1) * line - 2 * right, 8):
            outer = _bend(lattice, index, right) + _bend(lattice, index + 2 * down, right)
            cell = convert(outer - (_bend(lattice, index + down, right) << 1), np.float32)
            store(lattice, index, reinterpret(cell, np.int32))
    for row in range(len(values) // columns):
        for group in range(0, columns, 8):
            members = min(8, columns - group)
            for column in range(group, group + members):
                corner, target = (row * line + 8 * column) * step, (row * columns + column) * LENGTH
                for number in range(16):
                    cell = reinterpret(
                        load(lattice, corner + (number >> 2) * down + (number & 3) * right, 8), np.float32
                    )
                    store(values, target + 8 * number, cell * at(window, number))
            normalise(values, row * columns + group, members, root)
