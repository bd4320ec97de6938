"""`local_binary_pattern` and `multiblock_lbp`."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from handcraft.compat.skimage._arrays import as_plane
from handcraft.core.arguments import one_of, real_number, whole_number
from handcraft.core.errors import HandcraftError, HandcraftWarning
from handcraft.features.lbp.labels import METHODS, VAR
from handcraft.features.lbp.maps import LARGEST_RADIUS, MOST_POINTS, code_image
from handcraft.kernels.buffers import Array, frozen

# It starts as scikit-image's does, so that users' warning filters still match.
_FLOAT_WARNING = "Applying `local_binary_pattern` to floating-point images lets rounding set bits; prefer integers"
_BLOCK_BITS = np.array([(128, 64, 32), (1, 0, 16), (2, 4, 8)])


def local_binary_pattern(image: ArrayLike, P: int, R: float, method: str = "default") -> Array:
    """Each pixel's label as float64, for `P` samples (up to 32) at radius `R`. Values are compared unscaled.

    A sample that equals the centre always gives 1. `var` gives NaN where the variance is 0.
    """
    plane = as_plane("image", image)
    points, radius = whole_number("P", P, 1, MOST_POINTS), real_number("R", R, 0, LARGEST_RADIUS)
    name = str(method).lower()
    one_of("method", name, METHODS)
    if plane.dtype.kind == "f":
        if not np.isfinite(plane).all():
            raise HandcraftError("the image holds NaN or infinite values")
        warnings.warn(_FLOAT_WARNING, HandcraftWarning, stacklevel=2)
    elif plane.dtype == np.uint8 or (plane.min() >= 0 and plane.max() <= 255):
        plane = frozen(plane, np.uint8)
    labels = code_image(plane, points, radius, METHODS.index(name), np.float64)
    if name == METHODS[VAR]:
        labels[labels == 0] = np.nan
    return labels


def multiblock_lbp(int_image: ArrayLike, r: int, c: int, width: int, height: int) -> int:
    """The pattern of 3×3 blocks of `width` × `height` from row `r` and column `c` of an integral image.

    The top left block has the highest bit, and the others follow clockwise. Sums are in float32.
    """
    table = as_plane("int_image", int_image)
    r, c = whole_number("r", r, 0), whole_number("c", c, 0)
    width, height = whole_number("width", width, 1), whole_number("height", height, 1)
    if r + 3 * height > table.shape[0] or c + 3 * width > table.shape[1]:
        raise HandcraftError(f"3x3 blocks of {width}x{height} from row {r}, column {c} leave the image")
    corners = np.zeros((4, 4), np.float32)
    known = table[r - 1 if r else height - 1 :: height, c - 1 if c else width - 1 :: width]
    corners[int(r == 0) :, int(c == 0) :] = known[: 4 - (r == 0), : 4 - (c == 0)]
    sums = corners[1:, 1:] + corners[:-1, :-1] - corners[:-1, 1:] - corners[1:, :-1]
    return int(_BLOCK_BITS[sums >= sums[1, 1]].sum())
