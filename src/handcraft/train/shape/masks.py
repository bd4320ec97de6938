"""What an example's transparency means: pixels to pass over, and perhaps also the part's outline."""

import numpy as np

from handcraft.core.arguments import require
from handcraft.kernels.buffers import Array, frozen
from handcraft.train.shape.edges import level_edges, noise_of

_CLEAR = 6  # grey levels a pixel
_LITTLE, _MUCH = 0.4, 1.2  # of the cut's length: clear edges that are too few to go by, and enough
_PLAIN = 8  # grey levels: the usual deviation along the cut of a part of one tone
_FRAMED = 0.25  # of the cut's length: an opaque stretch of the frame that shows the mask to be an erasure
_CONVEX = 0.8  # the share of its hull that a box, an ellipse or a loose loop fills
_ECHOED = 0.8  # the share of the cut that runs beside an edge if it keeps a margin round the part
_SAMPLES = 256
_BAND = 2  # pixels


def masked(grey: Array, allowed: Array, mask: Array) -> tuple[Array, Array]:
    """The example with nothing left of its masked pixels, and where its points may lie."""
    from scipy import ndimage

    opaque = mask if mask.dtype == bool else mask >= 128
    shown = opaque & allowed
    require(shown.any(), "the example is all transparent")
    if opaque.all():
        return grey, allowed
    # Half-transparent pixels were mixed with a backdrop, which is no edge of the part.
    solid = mask >= min(250, mask.max())
    nearest = ndimage.distance_transform_edt(~solid, return_distances=False, return_indices=True)
    filled, cut = frozen(grey[nearest[0], nearest[1]]), shown & ~ndimage.binary_erosion(opaque, border_value=1)
    if mask.dtype == bool or not cut.any() or not _is_cut_out(filled, mask, shown, cut):
        return filled, _less_bent_edges(filled, opaque, shown)
    backdrop, share = 255 * (filled[cut].mean() < 128), mask / np.float32(255)
    return np.rint(filled * share + backdrop * (1 - share)).astype(np.uint8), ndimage.binary_dilation(shown)


def _less_bent_edges(filled: Array, opaque: Array, shown: Array) -> Array:
    """`shown`, but not where an edge runs into the cut: there it goes on as the filling does, and not as in a copy."""
    from scipy import ndimage

    band = shown & ~ndimage.binary_erosion(opaque, iterations=_BAND, border_value=1)
    edges, inwards = (
        ndimage.sobel(image, 1, np.float32)[band] + 1j * ndimage.sobel(image, 0, np.float32)[band]
        for image in (filled.astype(np.float32), ndimage.uniform_filter(opaque.astype(np.float32), 2 * _BAND + 1))
    )
    kept, turns = shown.copy(), edges * inwards.conj()
    kept[band] = abs(turns.real) >= 2 * abs(turns.imag)
    return kept if kept.any() else shown


def _is_cut_out(filled: Array, alpha: Array, shown: Array, cut: Array) -> bool:
    """Whether the mask follows a plain part. In doubt it does not, since an edge that is not there hides every copy."""
    points, length = level_edges(filled, shown, noise_of(filled, shown))
    clear = points[points[:, 4] > _CLEAR]
    detail = length * len(clear) / max(len(points), 1) / cut.sum()
    if not _LITTLE <= detail < _MUCH:
        return bool(detail < _LITTLE)
    plain = np.median(abs(filled[cut] - np.median(filled[cut]))) <= _PLAIN
    return bool(plain and _has_a_shape(shown, cut) and not _keeps_a_margin(alpha, cut, clear))


def _has_a_shape(shown: Array, cut: Array) -> bool:
    from scipy import ndimage, spatial

    rim = shown & ~ndimage.binary_erosion(shown)
    corners = np.argwhere(rim)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    fullness = ndimage.binary_fill_holes(shown).sum() / spatial.ConvexHull(corners.reshape(-1, 2)).volume
    return bool((rim & ~cut).sum() <= _FRAMED * cut.sum() and fullness <= _CONVEX)


def _keeps_a_margin(alpha: Array, cut: Array, points: Array) -> bool:
    """Whether edges run beside the cut, on its inside."""
    from scipy import ndimage, spatial

    outline = level_edges(frozen(alpha), ndimage.binary_dilation(cut), 0)[0][:_SAMPLES]
    beside = points[spatial.KDTree(points[:, :2]).query(outline[:, :2])[1]]
    gaps, inwards = beside[:, :2] - outline[:, :2], outline[:, 2:4]
    parallel = abs((beside[:, 2:4] * inwards).sum(axis=1)) > 0.8
    ahead = (gaps * inwards).sum(axis=1) > 0.7 * np.hypot(*gaps.T)
    return bool((parallel & ahead).sum() >= _ECHOED * len(outline))
