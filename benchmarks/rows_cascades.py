"""OpenCV's cascades through the drop-in: the whole call, with OpenCV's defaults."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import DATA, Row, photo
from handcraft.compat.opencv import CascadeClassifier

STOCK = Path(cv2.data.haarcascades)
MAIN = [
    STOCK / "haarcascade_frontalface_default.xml",
    STOCK / "haarcascade_frontalface_alt2.xml",
    DATA / "opencv/lbpcascade_frontalface.xml",
]


def same_boxes(ours, theirs):
    return sorted(np.reshape(ours, (-1, 4)).tolist()) == sorted(np.reshape(theirs, (-1, 4)).tolist())


def rows():
    for path in [*MAIN, *sorted({*STOCK.glob("*.xml"), *DATA.glob("opencv/*.xml")} - {*MAIN})]:
        if not path.exists() or "hog" in path.name:
            continue
        ours, theirs = CascadeClassifier(path), cv2.CascadeClassifier(str(path))
        for width, height in [(640, 480), (1920, 1080), (160, 120)] if path in MAIN else [(640, 480)]:
            image = photo(width, height)
            job = f"`{path.stem.removeprefix('haarcascade_')}`, {width}×{height}"
            yield Row(
                job,
                partial(ours.detectMultiScale, image),
                "OpenCV",
                partial(theirs.detectMultiScale, image),
                same_boxes,
            )
