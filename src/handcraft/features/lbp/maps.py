"""Code images and counts of whole images, in bands that fit the cache and can go to different threads."""

import numpy as np
from numpy.typing import DTypeLike

from handcraft.features.lbp.bytes import BLOCK, byte_codes, mean_contrast, workspace
from handcraft.features.lbp.circle import Circle, circle
from handcraft.features.lbp.labels import DEFAULT, VAR, VARIANCE_BINS, count_labels, label_count, write_labels
from handcraft.features.lbp.real import padded_rows, real_codes, variances
from handcraft.kernels.buffers import Array, scratch
from handcraft.kernels.threads import chunks, parallel_map, thread_count

MOST_POINTS = 32
LARGEST_RADIUS = 1000
_SIGNS_ONLY = -1.0
_BAND_ROWS = 50  # a tile's planes then take about 250 kB
_PIXELS_PER_THREAD = 100_000  # less is not worth waking one


class _Bands:
    """One thread's buffers for bands of an image of some width."""

    def __init__(self, width: int, reach: int) -> None:
        self.rows = max(_BAND_ROWS, 2 * reach)
        self.work = workspace(self.rows, reach)
        self.codes = scratch("lbp codes", (2, self.rows * width + BLOCK), np.uint32)
        self.labels = scratch("lbp labels", (3, self.rows * width + BLOCK), np.uint16)

    def code(self, grey: Array, region: tuple[int, int, int, int], ring: Circle, threshold: float) -> None:
        byte_codes(grey, region, ring.places, ring.slopes, ring.bits, ring.reach, threshold, self.work, self.codes)

    def of(self, rows: slice) -> list[slice]:
        return [slice(top, min(top + self.rows, rows.stop)) for top in range(rows.start, rows.stop, self.rows)]


def _shares(height: int, width: int) -> list[slice]:
    """The rows of each thread."""
    threads = height * width // _PIXELS_PER_THREAD
    return chunks(height, -(-height // min(threads, thread_count()))) if threads > 1 else [slice(0, height)]


def _band_variances(image: Array, rows: slice, ring: Circle) -> Array:
    count = (rows.stop - rows.start) * image.shape[1]
    results = scratch("lbp variances", count + BLOCK, np.float64)
    variances(padded_rows(image, rows, ring.reach), ring.places, ring.weights, ring.reach, results)
    return results[:count].reshape(-1, image.shape[1])


def code_image(
    image: Array, points: int, radius: float, method: int, dtype: DTypeLike, *, sizes: bool = False
) -> Array:
    """The label of each pixel of a 2-D image, which must be `frozen` if it is uint8, as it must be for `sizes`."""
    height, width = image.shape
    ring = circle(points, radius)
    flat = np.empty(image.size + BLOCK, dtype)
    result = flat[: image.size].reshape(height, width)
    threshold = _threshold(image, radius) if sizes else _SIGNS_ONLY

    def fill(share: slice) -> None:
        bands = _Bands(width, ring.reach)
        for rows in bands.of(share):
            if method == VAR:
                result[rows] = _band_variances(image, rows, ring)
                continue
            if image.dtype == np.uint8:
                region = (0, rows.start, width, rows.stop)
                bands.code(image, region, ring, threshold)
            else:
                padded = padded_rows(image, rows, ring.reach)
                real_codes(padded, ring.places, ring.weights, ring.bits, ring.reach, bands.codes)
            source, count = sizes * bands.codes.shape[1], (rows.stop - rows.start) * width
            # A band shorter than a block would spill into rows that another thread may have written.
            room = flat if count >= BLOCK else np.empty(BLOCK, dtype)
            write_labels(bands.codes, source, count, points, method, room, rows.start * width if room is flat else 0)
            if room is not flat:
                result[rows] = room[:count].reshape(-1, width)

    if image.size:
        parallel_map(fill, _shares(height, width))
    return result


def _threshold(grey: Array, radius: float) -> float:
    return mean_contrast(grey, max(round(radius), 1))


class Counter:
    """Counts the labels of grey images no wider than `width`, sharing buffers between scales. For one thread."""

    def __init__(self, width: int, reach: int, method: int, *, completed: bool, skip_border: bool) -> None:
        self.method, self.completed, self.skip_border = method, completed, skip_border
        self.bands = _Bands(width, reach)

    def add(self, grey: Array, points: int, radius: float, counts: Array) -> None:
        """Add to `counts`, which is int64 (grid rows, grid columns, values)."""
        ring = circle(points, radius)
        margin = ring.reach * self.skip_border
        height, width = grey.shape[0] - 2 * margin, grey.shape[1] - 2 * margin
        if height <= 0 or width <= 0:
            return
        threshold = _threshold(grey, radius) if self.completed else _SIGNS_ONLY
        bins, method = label_count(points, self.method), DEFAULT if self.method == VAR else self.method

        def count(share: slice, bands: _Bands, counts: Array) -> Array:
            for rows in bands.of(share):
                top, bottom = rows.start + margin, rows.stop + margin
                if self.method == VAR:
                    values = _band_variances(grey, slice(top, bottom), ring)[:, margin : margin + width]
                    bands.codes[0, : values.size] = octaves(values).ravel()
                else:
                    region = (margin, top, margin + width, bottom)
                    bands.code(grey, region, ring, threshold)
                band = (rows.start, rows.stop, width, height)
                count_labels(bands.codes, band, points, method, bins, bands.labels, counts)
            return counts

        shares = _shares(height, width)
        if len(shares) == 1:
            count(shares[0], self.bands, counts)
        else:
            counts += sum(parallel_map(lambda s: count(s, _Bands(width, ring.reach), np.zeros_like(counts)), shares))


def octaves(variance: Array) -> Array:
    """floor(log2(1 + variance)), read from the exponent's bits."""
    return np.minimum(((variance + 1).view(np.int64) >> 52) - 1023, VARIANCE_BINS - 1)
