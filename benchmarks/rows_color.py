"""Colour histograms and their distances against OpenCV."""

from functools import partial

import cv2
import numpy as np

import handcraft as hc
from benchmarks.harness import Row, photo

CODES = {"hs": cv2.COLOR_RGB2HSV, "hsv": cv2.COLOR_RGB2HSV, "lab": cv2.COLOR_RGB2Lab}


def histogram_row(job, image, space="hs", bins=(30, 32), mask=None):
    ranges = [0, 180 if space[0] == "h" else 256, 0, 256, 0, 256][: 2 * len(bins)]

    def peer():
        pixels = image if image.dtype == np.uint8 else cv2.convertScaleAbs(image, alpha=255)
        converted = cv2.cvtColor(pixels, CODES[space]) if space in CODES else pixels
        counts = cv2.calcHist([converted], list(range(len(bins))), mask, list(bins), ranges).ravel()
        return counts / counts.sum()

    return Row(job, partial(hc.ColorHistogram(space, bins), image, mask), "OpenCV", peer, np.array_equal)


def compare_all(histograms, method, factor):
    return factor * np.array([[cv2.compareHist(a, b, method) for b in histograms] for a in histograms])


def rows():
    image = photo(640, 480, colour=True)
    yield histogram_row("Hue-saturation histogram, 640×480", image)
    yield histogram_row("Hue-saturation histogram, masked", image, mask=(image[..., 0] > 100).astype(np.uint8))
    yield histogram_row("Hue-saturation histogram, 26×50 bins", image, bins=(26, 50))
    yield histogram_row("Hue-saturation histogram, float32", image / np.float32(255))
    yield histogram_row("Hue-saturation histogram, 12 megapixels", photo(4000, 3000, colour=True))
    for space, name in {"hsv": "HSV", "rgb": "RGB", "lab": "Lab"}.items():
        yield histogram_row(f"{name} histogram, 8×8×8", image, space, (8, 8, 8))
    histograms = hc.ColorHistogram(grid=(20, 15))(image).reshape(300, -1)
    for ours, method, factor in [
        (hc.intersection, cv2.HISTCMP_INTERSECT, 1),
        (hc.chi_squared, cv2.HISTCMP_CHISQR_ALT, 0.25),
        (hc.bhattacharyya, cv2.HISTCMP_BHATTACHARYYA, 1),
    ]:
        peer = partial(compare_all, histograms, method, factor)
        agree = partial(np.allclose, atol=1e-3 if ours is hc.bhattacharyya else 1e-5)  # OpenCV's is coarse near 0
        yield Row(f"{ours.__name__}, 300×300 pairs", partial(ours, histograms), "OpenCV", peer, agree)
