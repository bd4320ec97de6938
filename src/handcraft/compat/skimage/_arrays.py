"""The check that the functions on planes share."""

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array


def as_plane(name: str, values: ArrayLike) -> Array:
    plane = np.asarray(values)
    if plane.ndim != 2 or not plane.size or plane.dtype.kind not in "buif":
        found = "None" if values is None else f"{plane.dtype} of shape {plane.shape}"
        raise HandcraftError(f"{name} must be a 2-dimensional array of real numbers that is not empty, not {found}")
    return plane
