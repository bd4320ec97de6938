"""Each job on a tiny, a usual and a huge image, with settings that nothing was tuned to."""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import feature, transform

import handcraft as hc
from benchmarks.harness import DATA, Row, photo
from benchmarks.rows_cascades import STOCK, same_boxes
from benchmarks.rows_color import histogram_row
from benchmarks.rows_hog import against_opencv, against_scikit_image
from benchmarks.rows_lbp import equal_but_for_ties
from benchmarks.rows_sift import dense_row, keypoint_row
from handcraft.compat import opencv, skimage

SIZES = {"64×64": (64, 64), "640×480": (640, 480), "24 megapixels": (6000, 4000)}


def features(name, grey, colour):
    yield from against_scikit_image(f"7 bins, 10-pixel cells, {name}", grey, 7, 10)
    yield against_opencv(f"12 bins, {name}", grey, 12)
    settings = grey, 10, 1.5, "uniform"
    against = "scikit-image", partial(feature.local_binary_pattern, *settings)
    against += (partial(equal_but_for_ties, *settings[:3]),)
    yield Row(f"LBP (10, 1.5) uniform, {name}", partial(hc.LBP(*settings[1:]).codes, grey), *against)
    yield Row(f"LBP (10, 1.5) uniform, {name}, drop-in", partial(skimage.local_binary_pattern, *settings), *against)
    yield histogram_row(f"Hue-saturation histogram, 18×25 bins, {name}", colour, bins=(18, 25))
    yield histogram_row(f"RGB histogram, 6×7×6, {name}", colour, "rgb", (6, 7, 6))
    yield histogram_row(f"Lab histogram, 4×12×12, {name}", colour, "lab", (4, 12, 12))
    peer = "OpenCV, float64", partial(cv2.integral, grey, sdepth=cv2.CV_64F)
    yield Row(f"Integral image, {name}", partial(hc.integral, grey), *peer, np.array_equal)
    peer = "scikit-image", partial(transform.integral_image, grey)
    yield Row(f"Integral image, {name}, drop-in", partial(skimage.integral_image, grey), *peer, np.array_equal)
    yield dense_row(*grey.shape[::-1], (6,), 12)
    yield keypoint_row(*grey.shape[::-1], contrast=0.06)


def detectors(name, colour):
    options = {"scaleFactor": 1.25, "minNeighbors": 4, "minSize": (36, 36)}
    for path in STOCK / "haarcascade_profileface.xml", DATA / "opencv/lbpcascade_frontalface.xml":
        if path.exists():
            ours, theirs = (each.CascadeClassifier(str(path)).detectMultiScale for each in (opencv, cv2))
            calls = partial(ours, colour, **options), "OpenCV", partial(theirs, colour, **options)
            yield Row(f"`{path.stem}`, scale 1.25 from 36 pixels, {name}", *calls, same_boxes)
    yield Row(f"`face` from 36 pixels, {name}", partial(hc.load("face").detect, colour, min_size=36), "OpenCV's LBP",
              partial(theirs, colour, minSize=(36, 36)))  # fmt: skip
    if len(colour) >= 128:
        both = opencv.HOGDescriptor(), cv2.HOGDescriptor()
        for hog in both:
            hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
        ours, peer = (partial(hog.detectMultiScale, colour, padding=(16, 16), scale=1.3) for hog in both)
        yield Row(
            f"HOG `detectMultiScale`, scale 1.3, {name}", ours, "OpenCV", peer, lambda a, b: same_boxes(a[0], b[0])
        )


def mean_shift(frames, box):
    hsv, window = cv2.cvtColor(frames[0], cv2.COLOR_RGB2HSV), (*box[:2], box[2] - box[0], box[3] - box[1])
    hues = cv2.calcHist([hsv[box[1] : box[3], box[0] : box[2]]], [0], None, [30], [0, 180])
    hues = cv2.normalize(hues, None, 0, 255, cv2.NORM_MINMAX)
    for frame in frames[1:]:
        likely = cv2.calcBackProject([cv2.cvtColor(frame, cv2.COLOR_RGB2HSV)], [0], hues, [0, 180], 1)
        _, window = cv2.meanShift(likely, window, (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 10, 1))
    return window


def others(name, colour, folder):
    side = len(colour) // 4
    frames, box = [np.roll(colour, at * side // 16, 1) for at in range(10)], (side, side // 2, 2 * side, 3 * side // 2)
    ours = partial(lambda: list(hc.track(frames, box)))
    yield Row(f"Track through 10 frames, {name}", ours, "OpenCV", partial(mean_shift, frames, box))
    for suffix in "jpg", "png":
        Image.fromarray(colour).save(path := folder / f"photo.{suffix}", compress_level=1)
        peer = partial(cv2.imread, str(path), cv2.IMREAD_COLOR_RGB)
        yield Row(f"Read a {suffix.upper()}, {name}", partial(hc.read_image, path), "OpenCV", peer, np.array_equal)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for name, size in SIZES.items():
            colour = photo(*size, colour=True)
            yield from features(name, photo(*size), colour)
            yield from detectors(name, colour)
            yield from others(name, colour, Path(folder))
