"""`cv2.CascadeClassifier`."""

from pathlib import Path
from typing import Any

import numpy as np

from handcraft.detect.cascade.model import Cascade
from handcraft.detect.grouping import clip_groups, group_boxes, ungrouped
from handcraft.detect.opencv_plan import opencv_hits
from handcraft.detect.pyramid import Pyramid
from handcraft.errors import HandcraftError, real_number, whole_number
from handcraft.files import PathLike
from handcraft.image.arrays import as_pixels
from handcraft.image.grey import to_grey
from handcraft.models.opencv_cascade import read_cascade


class CascadeClassifier:
    """Runs OpenCV's Haar and LBP cascade files, and gives OpenCV's boxes."""

    def __init__(self, filename: PathLike | None = None) -> None:
        self._cascade: Cascade | None = None
        self._tried = filename
        if filename is not None:
            self.load(filename)

    def load(self, filename: PathLike) -> bool:
        self._cascade, self._tried = read_cascade(filename) if Path(filename).is_file() else None, filename
        return not self.empty()

    def empty(self) -> bool:
        return self._cascade is None

    def detectMultiScale(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> Any:
        if self._cascade is None:
            raise HandcraftError(f"the classifier is empty: {self._tried}: no such file")
        if real_number("scaleFactor", scaleFactor, 1) == 1:
            raise HandcraftError("scaleFactor must be greater than 1")
        neighbours = whole_number("minNeighbors", minNeighbors, -(2**31), 2**31)
        pixels = as_pixels(image[..., :3] if isinstance(image, np.ndarray) and image.shape[2:] == (4,) else image)
        pyramid = Pyramid(to_grey(pixels, bgr=True)[None])
        hits = opencv_hits(
            pyramid, self._cascade, float(scaleFactor), _size("minSize", minSize), _size("maxSize", maxSize)
        )
        if not len(hits[0]):
            return ()
        boxes = clip_groups(group_boxes(*hits, neighbours) if neighbours > 0 else ungrouped(*hits), pyramid.size).boxes
        return boxes if len(boxes) else ()


def _size(name: str, value: Any) -> tuple[int, int]:
    if value is None:
        return 0, 0
    if np.shape(value) != (2,):
        raise HandcraftError(f"{name} must be (width, height), not {value!r}")
    return whole_number(name, value[0], -(2**31), 2**31), whole_number(name, value[1], -(2**31), 2**31)
