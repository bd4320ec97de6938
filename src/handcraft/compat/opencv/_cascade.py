"""`cv2.CascadeClassifier`."""

import os
import warnings
from typing import Any

import numpy as np

from handcraft.compat.opencv._arguments import byte_image, file_name, integer, size
from handcraft.compat.opencv._groups import grouped, or_empty
from handcraft.compat.opencv._native import native_groups
from handcraft.compat.opencv._stock import stock_advice
from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError, HandcraftWarning, MissingFileError
from handcraft.core.files import PathLike
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.pyramid import Pyramid
from handcraft.image.grey import to_grey
from handcraft.models.load import load_detector
from handcraft.models.opencv_detector import OpenCVDetector
from handcraft.models.window_detector import WindowDetector
from handcraft.opencv.grouping import Groups, clip_groups, ungrouped
from handcraft.opencv.scan_plan import opencv_hits

_FEATURE_TYPES = {"haar": 0, "lbp": 1, "hog": 2}
_NOTHING = ungrouped(np.zeros((0, 4), np.int32), np.zeros(0))


class CascadeClassifier:
    """Runs OpenCV's Haar and LBP cascade files with OpenCV's boxes, or any handcraft detector, such as "face"."""

    def __init__(self, filename: PathLike | WindowDetector | None = None) -> None:
        # One attribute, so that other threads never see half a load. Text is the reason for having no model.
        self._model: Cascade | WindowDetector | str = "no file has been loaded"
        if filename is not None:
            self._load(filename)

    def load(self, filename: PathLike | WindowDetector) -> bool:
        """False if there is no such file. A damaged file raises an error."""
        return self._load(filename)

    def _load(self, filename: PathLike | WindowDetector) -> bool:
        self._model = "its last file could not be read"
        try:
            model = filename if isinstance(filename, WindowDetector) else load_detector(file_name(filename))
        except MissingFileError as error:
            advice = stock_advice(os.fspath(filename))  # type: ignore[arg-type]
            self._model = f"{filename}: no such file{advice}" if advice else str(error)
            if advice:  # many programs test `empty()` and stop, and so would never see the error
                warnings.warn(self._model, HandcraftWarning, stacklevel=3)
            return False
        scorer = model.templates[0].scorer
        self._model = scorer if isinstance(model, OpenCVDetector) and isinstance(scorer, Cascade) else model
        return True

    def empty(self) -> bool:
        return isinstance(self._model, str)

    def getOriginalWindowSize(self) -> tuple[int, int]:
        model = self._loaded()
        return model.window if isinstance(model, Cascade) else model.templates[0].frame.window

    def getFeatureType(self) -> int:
        """0 for Haar, 1 for LBP, 2 for HOG, and -1 for features that OpenCV does not have."""
        return _FEATURE_TYPES.get(self._loaded().method, -1)

    def isOldFormatCascade(self) -> bool:
        """Never: as in OpenCV 4, old files are converted as they load."""
        return False

    def detectMultiScale(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> Any:
        """int32 (n, 4) boxes, or () if there are none."""
        boxes = _detect(self._loaded(), image, scaleFactor, minNeighbors, minSize, maxSize).boxes
        return boxes if len(boxes) else ()

    def detectMultiScale2(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
    ) -> tuple[Any, Any]:
        """The boxes, and the number of windows behind each."""
        return or_empty(*_detect(self._loaded(), image, scaleFactor, minNeighbors, minSize, maxSize)[:2])

    def detectMultiScale3(
        self,
        image: Any,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Any = None,
        maxSize: Any = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Any, Any, Any]:
        """The boxes, the stages that each passed, and its best window's sum in the last stage."""
        model = self._loaded()
        boxes, _, scores = _detect(model, image, scaleFactor, minNeighbors, minSize, maxSize)
        if len(boxes) and not outputRejectLevels:
            raise HandcraftError("detectMultiScale3 needs outputRejectLevels=True, as it does in OpenCV")
        stages = len(model.stage_ends) if isinstance(model, Cascade) else 1
        return or_empty(boxes, np.full(len(boxes), stages, np.int32), scores)

    def _loaded(self) -> Cascade | WindowDetector:
        if isinstance(model := self._model, str):
            raise HandcraftError(f"the classifier is empty: {model}")
        return model


def _detect(
    model: Cascade | WindowDetector, image: Any, factor: Any, neighbours: Any, smallest: Any, largest: Any
) -> Groups:
    if not (factor := real_number("scaleFactor", factor, 1)) > 1:
        raise HandcraftError("scaleFactor must be greater than 1")
    pixels, neighbours = byte_image(image), integer("minNeighbors", neighbours)
    limits = size("minSize", smallest), size("maxSize", largest)
    if not pixels.size:
        return _NOTHING
    if not isinstance(model, Cascade):
        return native_groups(model, pixels, neighbours, *limits)
    pyramid = Pyramid(to_grey(pixels, bgr=True)[None])
    groups = grouped(*opencv_hits(pyramid, model, factor, *limits), neighbours)
    return clip_groups(groups, pyramid.size) if len(groups.boxes) else groups
