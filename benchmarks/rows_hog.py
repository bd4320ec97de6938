"""HOG against scikit-image and OpenCV."""

from functools import partial

import cv2
import numpy as np
from skimage import color, feature

import handcraft as hc
from benchmarks.harness import Row, photo
from handcraft.compat.skimage._hog import hog


def within(tolerance):
    return lambda ours, peer: ours.shape == peer.shape and np.abs(ours - peer).max() <= tolerance


def against_scikit_image(job, image, bins=9, cell=8, block=2, norm="L2-Hys", gamma=False):
    arguments = (image, bins, (cell, cell), (block, block), norm, False, gamma)
    axis = -1 if image.ndim == 3 else None
    peer = partial(feature.hog, *arguments, channel_axis=axis)
    yield Row(
        f"HOG, {job}", partial(hc.HOG(bins, cell, block, norm, gamma=gamma), image), "scikit-image", peer, within(1e-5)
    )
    yield Row(f"hog drop-in, {job}", partial(hog, *arguments, channel_axis=axis), "scikit-image", peer, within(1e-5))


def against_opencv(job, image, bins=9, cell=8, block=2, signed=False):
    sizes = image.shape[1::-1], (cell * block,) * 2, (cell, cell), (cell, cell)
    peer = cv2.HOGDescriptor(*sizes, bins, 1, -1, 0, 0.2, True, 64, signed)
    ours = hc.HOG(bins, cell, block, convention="dalal-triggs", signed=signed)
    return Row(f"Dalal-Triggs HOG, {job}", partial(ours, image), "OpenCV", partial(peer.compute, image), within(1e-4))


def rows():
    grey, colour, window, large = photo(640, 480), photo(640, 480, colour=True), photo(64, 128), photo(4000, 3000)
    yield from against_scikit_image("640×480", grey)
    yield from against_scikit_image("64×128", window)
    yield from against_scikit_image("3×3 blocks", grey, block=3)
    yield from against_scikit_image("12 bins, 6-pixel cells, L1-sqrt", grey, 12, 6, norm="L1-sqrt")
    yield from against_scikit_image("8 bins, 16-pixel cells, 1×1 blocks", grey, 8, 16, 1)
    yield from against_scikit_image("square root", grey, gamma=True)
    yield from against_scikit_image("float64", color.rgb2gray(colour))
    yield from against_scikit_image("float32", grey / np.float32(255))
    yield from against_scikit_image("colour", colour)
    yield from against_scikit_image("colour float64", colour / 255)
    yield from against_scikit_image("12 megapixels", large)
    ours, peer = (partial(function, grey, visualize=True) for function in (hog, feature.hog))
    yield Row("hog drop-in, visualize", ours, "scikit-image", peer, lambda a, b: within(1e-3)(a[1], b[1]))
    yield against_opencv("640×480", grey)
    yield against_opencv("64×128", window)
    yield against_opencv("colour", colour)
    yield against_opencv("18 signed bins", grey, 18, signed=True)
    yield against_opencv("5-pixel cells, 3×3 blocks", grey, cell=5, block=3)
    yield against_opencv("12 megapixels", large)
