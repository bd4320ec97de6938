"""OpenCV's pyramid for HOG: every level is resized from the original, and the threads share the levels."""

import numpy as np

from handcraft.compat.opencv._hog_parameters import Svm
from handcraft.compat.opencv._hog_windows import Grid, grid_hits
from handcraft.core.arguments import Pair
from handcraft.core.errors import HandcraftError
from handcraft.image.resize import resize_parts
from handcraft.kernels.buffers import Array, frozen, scratch
from handcraft.kernels.compile import kernel
from handcraft.kernels.lanes import at, put
from handcraft.kernels.threads import parallel_map
from handcraft.opencv.scan_plan import MAX_SCALES


def pyramid_hits(
    pixels: Array, grid: Grid, svm: Svm, threshold: float, factor: float, limit: int
) -> tuple[Array, Array, Array]:
    """The int32 boxes that OpenCV would go on to group, their scores, and their levels' scales."""
    levels = _levels((pixels.shape[1], pixels.shape[0]), grid.window, factor, limit)
    planes = frozen(pixels[None] if pixels.ndim == 2 else np.moveaxis(pixels, 2, 0))

    def scan(level: tuple[float, Pair]) -> tuple[Array, Array]:
        return grid_hits(pixels if level[0] == 1 else _resized(planes, level[1]), grid, svm, threshold)

    corners, scores = zip(*parallel_map(scan, levels), strict=True)
    scales = np.repeat([scale for scale, _ in levels], list(map(len, scores)))
    windows = np.empty((len(scales), 4))
    windows[:, :2], windows[:, 2:] = np.concatenate(corners), grid.window
    return np.rint(windows * scales[:, None]).astype(np.int32), np.concatenate(scores), scales


def _levels(size: Pair, window: Pair, factor: float, limit: int) -> list[tuple[float, Pair]]:
    levels = [(1.0, size)]  # even if it is smaller than the window, since padding may make up for that
    while factor > 1 and len(levels) < limit:
        scale = levels[-1][0] * factor
        width, height = round(size[0] / scale), round(size[1] / scale)
        if width < window[0] or height < window[1]:
            break
        if len(levels) == MAX_SCALES:
            raise HandcraftError(f"scale {factor!r} would give more than {MAX_SCALES:,} levels")
        levels.append((scale, (width, height)))
    return levels


def _resized(planes: Array, size: Pair) -> Array:
    level = resize_parts(planes, np.array([[*size, 0, 0]]), size)[0]
    if len(level) == 1:
        return level[0]
    colour = scratch("hog level", (size[1], size[0], 3), np.uint8)
    _interleave(level[0], level[1], level[2], colour)
    return colour


@kernel
def _interleave(blue: Array, green: Array, red: Array, colour: Array) -> None:
    for index in range(blue.size):
        put(colour, 3 * index, at(blue, index))
        put(colour, 3 * index + 1, at(green, index))
        put(colour, 3 * index + 2, at(red, index))
