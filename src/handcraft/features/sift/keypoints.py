"""SIFT at difference-of-Gaussian keypoints, after Lowe, "Distinctive image features from scale-invariant keypoints".

Each octave is worked on in bands, whose margins are wide enough that a keypoint never feels where they end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from handcraft.core.arguments import flag, real_number, settle, whole_number
from handcraft.features.local import Descriptors, LocalFeature
from handcraft.features.sift.histograms import LENGTH
from handcraft.features.sift.patches import BIN_BLURS, HISTOGRAM, MOST_ANGLES, SAMPLES, describe_points, orient
from handcraft.features.sift.scale_space import (
    BORDER,
    FIRST_BLUR,
    LEVELS,
    LINE_MARGIN,
    STEPS,
    UNIT,
    blur,
    blur_taps,
    enlarge,
    find_extrema,
    padded_width,
)
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array, scratch
from handcraft.kernels.threads import chunks, parallel_map, thread_count

_CAMERA_BLUR = 0.5
_BLURS = [FIRST_BLUR * 2 ** (level / STEPS) for level in range(LEVELS)]
_MARGIN = 72  # rows: the blurs below a keypoint's level, its drift, and its patch
_BAND_ROWS = (256, 1024)
_FIRST_CAPACITY = 4096


@dataclass(frozen=True)
class SIFT(LocalFeature):
    """Blobs with a position, scale and orientation of their own, described in that frame, strongest first.

    Invariant to shift, rotation, scale, brightness and, for blobs that stay above `contrast`, to contrast. The cost:
    smooth images have few keypoints, and which way is up is lost, so `DenseSIFT` is better for telling scenes apart.

    Called on an image it gives the mean descriptor; `extract` gives them all.

    Args:
        contrast: the least strength of a blob.
        edge: its greatest ratio of curvatures.
        limit: the most keypoints to keep.
        upsample: double the image first, which finds the smallest blobs for four times the work.
        root: give RootSIFT.

    Example:
        >>> hc.SIFT(limit=500).extract(np.zeros((32, 32), np.uint8)).positions.shape  # x and y of each
        (0, 2)
    """

    contrast: float = 0.04
    edge: float = 10.0
    limit: int | None = None
    upsample: bool = True
    root: bool = True

    def __post_init__(self) -> None:
        settle(
            self,
            contrast=real_number("contrast", self.contrast, 0, 1),
            edge=real_number("edge", self.edge, 1, 1e6),
            limit=None if self.limit is None else whole_number("limit", self.limit, 1),
            upsample=flag("upsample", self.upsample),
            root=flag("root", self.root),
        )

    @property
    def length(self) -> int:
        return LENGTH

    def describe(self, pixels: Array) -> Array:
        found = self.extract(pixels)
        return found.values.sum(axis=0) / max(len(found), 1)

    def pieces(self, grey: Array) -> list[Callable[[], Descriptors]]:
        return [partial(self.extract, grey)]

    def extract(self, image: ImageLike) -> Descriptors:
        base = self.read(image)
        spacing = 0.5 if self.upsample else 1.0
        height, width = (int(extent / spacing) for extent in base.shape)
        parts = [(np.empty((0, 5)), np.empty((0, LENGTH), np.float32))]
        while min(height, width) > 2 * BORDER:
            following = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint16)
            count = max(-(-height // _BAND_ROWS[1]), min(thread_count(), height // _BAND_ROWS[0]))
            bands = chunks(height, 2 * -(-height // (2 * count)))
            weakest = self._weakest(np.concatenate([points[:, 3] for points, _ in parts]))
            parts += parallel_map(partial(self._search_band, base, (height, width), spacing, weakest, following), bands)
            base, (height, width), spacing = following, following.shape, 2 * spacing
        points, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        points = points.astype(np.float32)
        order = np.lexsort((points[:, 4], points[:, 0], points[:, 1], -points[:, 3]))
        fresh = np.ones(len(order), bool)  # two extrema may be refined to one point
        fresh[1:] = np.diff(points[order], axis=0).any(axis=1)
        order = order[fresh][: self.limit]
        return Descriptors(values[order], points[order, :2], points[order, 2], points[order, 4])

    def _weakest(self, strengths: Array) -> float:
        """The least strength that can still be within the limit. Equal ones may be duplicates, and count as one."""
        if self.limit is None or len(strengths) <= self.limit:
            return 0.0
        ranked = np.sort(strengths.astype(np.float32))
        distinct = ranked[np.diff(ranked, prepend=-1) > 0]
        return float(np.nextafter(distinct[-self.limit], np.float32(0))) if len(distinct) > self.limit else 0.0

    def _search_band(
        self, base: Array, shape: tuple[int, int], spacing: float, weakest: float, following: Array, rows: slice
    ) -> tuple[Array, Array]:
        """Points (x, y, size, strength, angle) and descriptors of some rows. Writes their share of the next octave."""
        height, width = shape
        top = max(rows.start - _MARGIN, 0)
        levels = _blur_levels(base, slice(top, min(rows.stop + _MARGIN, height)), width, spacing)
        first, last = rows.start - top, rows.stop - top
        following[rows.start // 2 : (rows.stop + 1) // 2] = levels[STEPS, first:last:2, :width:2]

        found, contrast = np.empty((_FIRST_CAPACITY, 4)), self.contrast * 255 * UNIT / STEPS
        while (count := find_extrema(levels, width, first, last, contrast, self.edge, found)) > len(found):
            found = np.empty((count, 4))
        found = found[:count][found[:count, 3] >= max(weakest, self._weakest(found[:count, 3]))]

        work = scratch("keypoint samples", SAMPLES, np.float32), scratch("keypoint histogram", HISTOGRAM, np.float32)
        points = np.empty((MOST_ANGLES * len(found), 5))
        points = points[: orient(levels, width, found, *work, points)]
        values = np.empty((len(points), LENGTH), np.float32)
        describe_points(levels, width, points, self.root, *work, values)
        points[:, 1] += top
        points[:, 2] = 4 * BIN_BLURS * FIRST_BLUR * 2 ** (points[:, 2] / STEPS)
        points[:, :3] *= spacing
        return points, values


def _blur_levels(base: Array, rows: slice, width: int, spacing: float) -> Array:
    """The levels of some rows of an octave. `base` is the image itself, or the octave's first level."""
    levels = scratch("keypoint levels", (LEVELS, rows.stop - rows.start, padded_width(width)), np.uint16)
    line = scratch("keypoint line", padded_width(width) + 2 * LINE_MARGIN, np.uint16)
    if base.dtype == np.uint16:
        levels[0, :, :width] = base[rows]
    else:
        if spacing < 1:
            enlarge(base, rows.start, levels[1])
        else:
            np.multiply(base[rows], np.uint16(UNIT), out=levels[1, :, :width])
        blur(levels[1], width, blur_taps(_CAMERA_BLUR / spacing, FIRST_BLUR), line, levels[0])
    for level in range(1, LEVELS):
        blur(levels[level - 1], width, blur_taps(_BLURS[level - 1], _BLURS[level]), line, levels[level])
    return levels
