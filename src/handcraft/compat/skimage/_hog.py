"""scikit-image's `hog`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.arguments import one_of, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.features.hog.grid import MAX_BINS, HardBins, hard_plan
from handcraft.features.hog.normalise import NORMS
from handcraft.features.hog.picture import draw_stars


def hog(
    image: ArrayLike,
    orientations: int = 9,
    pixels_per_cell: tuple[int, int] = (8, 8),
    cells_per_block: tuple[int, int] = (3, 3),
    block_norm: str = "L2-Hys",
    visualize: bool = False,
    transform_sqrt: bool = False,
    feature_vector: bool = True,
    *,
    channel_axis: int | None = None,
) -> Any:
    """A stand-in for `skimage.feature.hog`. Pairs are (rows, columns), and pixel values are not rescaled.

    Returns float32 for float16 and float32 images, else float64: a vector, or without `feature_vector` the array
    (block rows, block columns, cell rows, cell columns, orientations). `visualize` adds the star picture.
    NaN, infinity and the square root of a negative pixel raise ValueError.
    """
    pixels = np.atleast_2d(image)
    if pixels.dtype.kind not in "buif":
        raise HandcraftError(f"image must be an array of real numbers, not {'None' if image is None else pixels.dtype}")
    if pixels.ndim != (2 if channel_axis is None else 3):
        raise HandcraftError(
            f"image must have two spatial dimensions, and channels only if channel_axis names their axis; "
            f"its shape is {pixels.shape} and channel_axis is {channel_axis}"
        )
    if channel_axis is not None:
        pixels = np.moveaxis(pixels, whole_number("channel_axis", channel_axis, -3, 2), -1)
        whole_number("the number of channels", pixels.shape[2], 1)
    one_of("block_norm", block_norm, NORMS)
    cell = whole_pair("pixels_per_cell", pixels_per_cell, 1)[::-1]
    down, across = whole_pair("cells_per_block", cells_per_block, 1)
    bins = whole_number("orientations", orientations, 1, MAX_BINS)
    dtype = np.float32 if pixels.dtype.kind == "f" and pixels.itemsize <= 4 else np.float64
    if pixels.dtype != np.uint8:
        pixels = np.ascontiguousarray(pixels, dtype)

    plan = hard_plan(pixels.shape, HardBins(cell, (across, down), bins, block_norm, gamma=bool(transform_sqrt)))
    blocks = plan.blocks(pixels, dtype)
    if not feature_vector:
        blocks = blocks.reshape(plan.rows, plan.columns, down, across, bins)
    return (blocks, draw_stars(plan.cells(pixels), cell, pixels.shape, dtype, signed=False)) if visualize else blocks
