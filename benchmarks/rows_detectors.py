"""The bundled detectors against OpenCV's for the same job. Their boxes differ by design."""

from functools import partial

import cv2

import handcraft as hc
from benchmarks.harness import Row, photo


def rows():
    face, person = hc.load("face"), hc.load("person")
    haar = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    hog = cv2.HOGDescriptor()
    hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    for width, height in [(640, 480), (160, 128), (1920, 1080)]:
        image = photo(width, height)
        ours = partial(face.detect, image, min_size=30)
        yield Row(
            f"`face` from 30 pixels, {width}×{height}", ours, "OpenCV's Haar", partial(haar.detectMultiScale, image)
        )
        yield Row(
            f"`person`, {width}×{height}",
            partial(person.detect, image),
            "OpenCV's HOG",
            partial(hog.detectMultiScale, image),
        )
