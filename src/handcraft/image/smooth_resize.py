"""Resizing by any factor without aliasing, for bringing users' images to one size."""

import numpy as np
from PIL import Image

from handcraft.kernels.buffers import Array


def smooth_resize(pixels: Array, size: tuple[int, int]) -> Array:
    """Grey or colour bytes at (width, height). When shrinking, the bilinear filter widens to cover every pixel."""
    if pixels.shape[1::-1] == size:
        return pixels
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
