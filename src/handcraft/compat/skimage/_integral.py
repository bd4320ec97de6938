"""`integral_image`."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from handcraft.core.errors import HandcraftError
from handcraft.features.integral import sum_upright
from handcraft.kernels.buffers import Array, frozen


def integral_image(image: ArrayLike, *, dtype: DTypeLike | None = None) -> Array:
    """Running sums along every axis, in the image's own shape. By default they have at least 64 bits."""
    sums = np.asarray(image)
    if sums.dtype.kind not in "buifc":
        raise HandcraftError(f"image must hold numbers, not {'None' if image is None else sums.dtype}")
    if dtype is None and sums.dtype == np.uint8 and sums.ndim == 2:
        table = np.empty(sums.shape, np.int64)
        sum_upright(frozen(sums), False, table)
        return table.view(np.uint64)
    if dtype is None and sums.dtype.kind in "fc":
        dtype = np.result_type(sums.dtype, np.float64)
    for axis in range(sums.ndim):
        sums = np.cumsum(sums, axis, dtype)
    return sums
