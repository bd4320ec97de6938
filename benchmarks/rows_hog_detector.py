"""The `HOGDescriptor` drop-in, with OpenCV's own people weights on both sides."""

from functools import partial

import cv2

from benchmarks.harness import Row, photo
from benchmarks.rows_cascades import same_boxes
from benchmarks.rows_hog import within
from handcraft.compat.opencv import HOGDescriptor


def rows():
    both = HOGDescriptor(), cv2.HOGDescriptor()
    for hog in both:
        hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    grey, colour = photo(640, 480), photo(640, 480, colour=True)
    for job, image, options in [
        ("640×480", grey, {}),
        ("640×480, colour", colour, {}),
        ("640×480, colour, stride 4, padding 8", colour, {"winStride": (4, 4), "padding": (8, 8)}),
        ("1920×1080", photo(1920, 1080), {}),
    ]:
        ours, peer = (partial(hog.detectMultiScale, image, **options) for hog in both)
        yield Row(f"HOG `detectMultiScale`, {job}", ours, "OpenCV", peer, lambda a, b: same_boxes(a[0], b[0]))
    for job, image in [("64×128", photo(64, 128)), ("64×128, colour", photo(64, 128, colour=True))]:
        ours, peer = (partial(hog.compute, image) for hog in both)
        yield Row(f"HOG `compute`, {job}", ours, "OpenCV", peer, within(1e-4))
