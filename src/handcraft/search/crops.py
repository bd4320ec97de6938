"""Whether one picture was cut from another. Shared keypoints are not enough: a second shot has them too."""

import numpy as np
from scipy.ndimage import gaussian_filter

from handcraft.features.sift.keypoints import SIFT
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array
from handcraft.search.pictures import SIDE, at_side

_DETECTOR = SIFT(contrast=0.01, limit=512, upsample=False)
_PROPOSALS, _FEWEST_INLIERS, _SLACK = 48, 12, 3.0  # the slack is in pixels
_MOST_AREA = 0.97  # of the whole; parts in one fixture have the same frame, and are no crops of each other
_OVERHANG = 0.02
_BLOCKS, _BLOCK = 6, 16  # the two are compared in this many blocks a side, of this many pixels
_NOISE = 2.0  # the variance of detail below which a block counts as blank
_ALIKE, _MOST_UNLIKE = 0.8, 0.06  # a block's correlation, and the share of blocks that may fall short of it


def is_crop(part: Array, whole: Array) -> bool:
    """Whether `part` lies inside `whole`, at any scale and angle, and looks the same nearly everywhere."""
    part, whole = at_side(to_grey(part), SIDE), at_side(to_grey(whole), SIDE)
    if (fit := _similarity(part, whole)) is None:
        return False
    (factor, shift), (height, width), side = fit, part.shape, _BLOCKS * _BLOCK
    corners = factor * np.array([0, width, height * 1j, width + height * 1j]) + shift
    places = np.column_stack([corners.imag, corners.real]) / whole.shape
    if abs(factor) ** 2 * part.size > _MOST_AREA * whole.size or abs(places - 0.5).max() > 0.5 + _OVERHANG:
        return False
    to_whole = [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    cut = warp(whole[None], np.array([to_whole]), (width, height))[0, 0]
    first, second = (_detail(smooth_resize(each, (side, side))) for each in (part, cut))
    shared, one, other = (
        (a * b).mean(axis=(1, 3)) + _NOISE for a, b in ((first, second), (first, first), (second, second))
    )
    return bool(np.mean(shared < _ALIKE * np.sqrt(one * other)) <= _MOST_UNLIKE)


def _similarity(part: Array, whole: Array) -> tuple[complex, complex] | None:
    """The factor and shift that take a place x + iy in `part` to `whole`. Pairs of the best matches propose them."""
    here, there = _DETECTOR.extract(part), _DETECTOR.extract(whole)
    if min(len(here), len(there)) < _FEWEST_INLIERS:
        return None
    likeness = np.einsum("ad,bd->ab", here.values, there.values)
    order = np.argsort(-likeness.max(axis=1), kind="stable")
    sources, targets = (
        (positions + 0.5) @ (1, 1j)
        for positions in (here.positions[order], there.positions[likeness.argmax(axis=1)[order]])
    )
    first, second = np.triu_indices(min(_PROPOSALS, len(order)), 1)
    spans = sources[second] - sources[first]
    factors = (targets[second] - targets[first]) / np.where(spans == 0, 1e-9, spans)
    errors = abs(factors[:, None] * (sources - sources[first, None]) + targets[first, None] - targets)
    agreeing = (errors < _SLACK) & (abs(factors[:, None]) > 0.1)
    if (inliers := agreeing[agreeing.sum(axis=1).argmax()]).sum() < _FEWEST_INLIERS:
        return None
    factor, shift = np.linalg.lstsq(np.column_stack([sources, np.ones(len(sources))])[inliers], targets[inliers])[0]
    return complex(factor), complex(shift)


def _detail(grey: Array) -> Array:
    """Without its lighting, as (row of blocks, row, column of blocks, column)."""
    values = grey.astype(np.float32)
    return (gaussian_filter(values, 0.6) - gaussian_filter(values, 3)).reshape(_BLOCKS, _BLOCK, _BLOCKS, _BLOCK)
