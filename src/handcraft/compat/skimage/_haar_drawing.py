"""`draw_haar_like_feature`."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.kernels.buffers import Array


def draw_haar_like_feature(
    image: ArrayLike,
    r: int,
    c: int,
    width: int,
    height: int,
    feature_coord: Any,
    color_positive_block: ArrayLike = (1.0, 0.0, 0.0),
    color_negative_block: ArrayLike = (0.0, 1.0, 0.0),
    alpha: float = 0.5,
    max_n_features: int | None = None,
    rng: Any = None,
) -> Array:
    """A float RGB copy of the image with the features laid over it, or a random `max_n_features` of them.

    Their coordinates count from row `r` and column `c`. `width` and `height` have no effect.
    """
    picture = _as_float_colour(np.asarray(image))
    r, c = whole_number("r", r, 0), whole_number("c", c, 0)
    tints = [alpha * np.asarray(colour, np.float64) for colour in (color_negative_block, color_positive_block)]
    if any(tint.shape not in ((), picture.shape[2:]) for tint in tints):
        raise HandcraftError(f"each colour must have {picture.shape[2]} values, as the image's pixels do")
    chosen: Any = range(len(feature_coord))
    if max_n_features is not None:
        count = whole_number("max_n_features", max_n_features, 0, len(chosen))
        chosen = np.random.default_rng(rng).choice(len(chosen), count, replace=False)
    for index in chosen:
        for place, (top, left, bottom, right) in enumerate(_rectangles(feature_coord[index])):
            if min(top, left) < 0 or r + bottom >= picture.shape[0] or c + right >= picture.shape[1]:
                raise HandcraftError(f"feature {index} leaves the image")
            cell = picture[r + top : r + bottom + 1, c + left : c + right + 1]
            cell[:] = (1 - alpha) * cell + tints[place % 2]
    return picture


def _rectangles(feature: Any) -> list[tuple[int, ...]]:
    try:
        return [tuple(map(operator.index, (top, left, bottom, right))) for (top, left), (bottom, right) in feature]
    except (TypeError, ValueError):
        raise HandcraftError("feature_coord must be the first of haar_like_feature_coord's two results") from None


def _as_float_colour(image: Array) -> Array:
    """Integers are scaled so that their type's largest value is 1."""
    if image.ndim not in (2, 3) or image.dtype.kind not in "buif":
        raise HandcraftError(f"image must be a grey or colour array, not {image.dtype} of shape {image.shape}")
    image = np.dstack([image] * 3) if image.ndim == 2 else image.copy()
    if image.dtype.kind in "bf":
        return image.astype(np.float64) if image.dtype.kind == "b" else image
    return np.maximum(image * (1 / np.iinfo(image.dtype).max), -1)
