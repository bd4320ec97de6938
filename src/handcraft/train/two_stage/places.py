"""The places in labelled photos that look like objects, boxed or not, in a form in which they can be compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handcraft.detect.channels.compute import MARGIN
from handcraft.detect.geometry import rectangle_overlaps
from handcraft.detect.suppression import suppress_rectangles
from handcraft.detect.two_stage.namer import log_sizes, naming_rows
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.detect.two_stage.proposer import Proposer
from handcraft.detect.two_stage.surface import SURFACE_VALUES
from handcraft.image.resize import halve
from handcraft.kernels.buffers import Array
from handcraft.train.detect.scenes import Scenes
from handcraft.train.two_stage.photos import OpenPhoto, Photo, visit

_WEAK = 150  # proposals in each photo
_SIDE = 24
_SURFACE_WEIGHT, _SIZE_WEIGHT = 4, 400  # beside the cells


class Places(NamedTuple):
    photos: Array  # each one's index
    rectangles: Array
    scores: Array
    labelled: Array
    rows: Array  # (n, ways round, values) of bytes: the cells, and then the surface
    pixels: Array  # (n, ways round, values)

    def take(self, which: Array) -> "Places":
        return Places(*(column[which] for column in self))

    @property
    def details(self) -> Array:
        """(n, values): all that could tell two kinds of object apart, whichever way round they lie."""
        cells, surface = np.split(self.rows.mean(axis=1, dtype=np.float32), [-SURFACE_VALUES], axis=1)
        return np.column_stack([cells, _SURFACE_WEIGHT * surface, _SIZE_WEIGHT * log_sizes(self.rectangles)])

    def compare(self, others: "Places") -> tuple[Array, Array]:
        """To each of the others: the squared distance of the cells, and the pixels' correlation, in either sign."""
        own, theirs = (each.rows[..., :-SURFACE_VALUES].astype(np.float32) for each in (self, others))
        squares = (theirs**2).sum(axis=2) - 2 * np.tensordot(own[:, 0], theirs, (1, 2))
        correlations = np.tensordot(_standardised(self.pixels[:, 0]), _standardised(others.pixels), (1, 2))
        return squares.min(axis=2) + (own[:, 0] ** 2).sum(axis=1, keepdims=True), np.abs(correlations).max(axis=2)


def find_places(proposer: Proposer, photos: Sequence[Photo], scenes: Scenes, random: np.random.Generator) -> Places:
    """The proposals that lie on a labelled object or clear of all boxes, one to a place."""
    layout, ways = PatchLayout((_SIDE, _SIDE), 0.25, scenes.colour), (0, 180) if len(proposer.angles) > 1 else (0,)

    def look(photo: OpenPhoto, _: np.random.Generator) -> tuple[Array, ...]:
        low, high = np.divide(proposer.scales, photo.shrink).tolist()
        rectangles, scores = proposer.propose(photo.pyramid, (low, high), _WEAK)
        kept = suppress_rectangles(rectangles, 0.2, 0.5)
        labelled = rectangle_overlaps(rectangles[kept], photo.rectangles).max(axis=1, initial=0) > 0.4
        wanted = labelled | ~photo._replace(doubtful=photo.sample.boxes / photo.shrink).is_doubtful(rectangles[kept])
        rectangles, scores, shape = rectangles[kept[wanted]], scores[kept[wanted]], (wanted.sum(), len(ways))
        turned = (rectangles[:, None] + np.outer(ways, [0, 0, 0, 0, 1])).reshape(-1, 5)
        patches = layout.cut(photo.pyramid, turned)
        rows = naming_rows(layout, patches, turned).reshape(*shape, layout.length + SURFACE_VALUES)
        pixels = halve(patches[:, 0, MARGIN:-MARGIN, MARGIN:-MARGIN]).reshape(*shape, _SIDE**2 // 4)
        return rectangles * [*[photo.shrink] * 4, 1], scores, labelled[wanted], rows, pixels

    found = visit(look, photos, scenes, random)
    owners = np.arange(len(photos)).repeat([len(each[0]) for each in found])
    return Places(owners, *map(np.concatenate, zip(*found, strict=True)))


def _standardised(pixels: Array) -> Array:
    centred = pixels - pixels.mean(axis=-1, keepdims=True, dtype=np.float32)
    return np.asarray(centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-6))
