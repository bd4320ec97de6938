"""Learning how to align a part: its mean look, and its shape if that is the same in all images."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import numpy as np

from handcraft.anomaly.alignment import MOST_LOOK, SURE_MATCH, Alignment, window_maps
from handcraft.anomaly.framing import Size
from handcraft.core.errors import HandcraftError
from handcraft.detect.shape.match import Levels, match
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array
from handcraft.train.shape.template import make_template

_LOOK = MOST_LOOK // 2


def fit_alignment(
    greys: Sequence[Array], typical: int, home: Array, window: Size, *, swing: int, stands_out: bool
) -> Alignment:
    """`home` is the pose of the window in the typical one of the resized images."""
    level = max(min(math.ceil(math.log(math.prod(window) / _LOOK, 4)), int(math.log2(min(window) / 4))), 0)

    def cut(grey: Array, pose: Array) -> Array:
        return np.asarray(warp(grey[None], window_maps(pose[None], window), window)[0, 0])

    example = cut(greys[typical], home)
    alignment = Alignment(Levels(example)[level], level, home, swing, stands_out)
    with suppress(HandcraftError):  # it has no edges that fix a pose
        rim = np.multiply(window, 0.04 if stands_out else 0.1)
        angles = (-180, 180) if swing == 180 else (home[2] - swing, home[2] + swing)
        template = make_template(example, box=(*rim, *(window - rim)), angles=angles)
        if _mostly((len(match([template], grey, SURE_MATCH + 0.1).scores) == 1 for grey in greys), len(greys)):
            alignment = replace(alignment, template=template)
    for _ in range(1 if alignment.template else 2):
        looks = [Levels(cut(grey, alignment.pose(grey)))[level] for grey in greys]
        alignment = replace(alignment, look=np.median(looks, axis=0).round())
    return alignment


def _mostly(outcomes: Iterable[bool], count: int) -> bool:
    """Stops at the first failure too many."""
    return all(failures <= 0.15 * count for failures in accumulate(int(not outcome) for outcome in outcomes))
