"""`cv2.CascadeClassifier`."""

import os
import warnings
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from handcraft.compat.opencv._arguments import byte_image, file_name, integer, size
from handcraft.compat.opencv._groups import grouped, or_empty
from handcraft.compat.opencv._native import native_groups
from handcraft.compat.opencv._stock import fetched_in_place_of, stock_advice
from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError, HandcraftWarning, MissingFileError
from handcraft.core.files import PathLike
from handcraft.detect.cascade.model import Cascade
from handcraft.detect.pyramid import Pyramid
from handcraft.image.grey import to_grey
from handcraft.models.detector import Detector
from handcraft.models.load import load
from handcraft.models.opencv_detector import OpenCVDetector
from handcraft.models.window_detector import WindowDetector
from handcraft.opencv.cascade_reader import cascade_of
from handcraft.opencv.grouping import NO_GROUPS, Groups, clip_groups
from handcraft.opencv.scan_plan import opencv_hits

_FEATURE_TYPES = {"haar": 0, "lbp": 1, "hog": 2}


class CascadeClassifier:
    """Runs OpenCV's Haar and LBP cascade files with OpenCV's boxes, or any handcraft detector, such as "face"."""

    def __init__(self, filename: PathLike | Detector | None = None) -> None:
        # One attribute, so that other threads never see half a load. Text is the reason for having no model.
        self._model: Cascade | Detector | str = "no file has been loaded"
        if filename is not None:
            self._load(filename)

    def load(self, filename: PathLike | Detector) -> bool:
        """False if there is no such file. A damaged file raises an error."""
        return self._load(filename)

    def read(self, node: Any) -> bool:
        """Load from a `cv2.FileNode`, as programs do that keep a cascade in memory. False if the node is empty."""
        self._model = "its last node could not be read"
        try:
            if not node.isMap():
                return False
            element = _element("cascade", node)
        except AttributeError:
            raise HandcraftError(f"read takes a cv2.FileNode, not {type(node).__name__}") from None
        self._model = cascade_of(element)
        return True

    def _load(self, filename: PathLike | Detector) -> bool:
        self._model = "its last file could not be read"
        if not isinstance(filename, Detector):
            name = file_name(filename)
            try:
                filename = load(fetched_in_place_of(name), Detector)
            except MissingFileError as error:
                advice = stock_advice(os.fspath(name))
                self._model = f"{name}: no such file{advice}" if advice else str(error)
                if advice:  # many programs test `empty()` and stop, and so would never see the error
                    warnings.warn(self._model, HandcraftWarning, stacklevel=3)
                return False
        scorer = filename.templates[0].scorer if isinstance(filename, OpenCVDetector) else None
        self._model = scorer if isinstance(scorer, Cascade) else filename
        return True

    def empty(self) -> bool:
        return isinstance(self._model, str)

    def getOriginalWindowSize(self) -> tuple[int, int]:
        model = self._loaded()
        if isinstance(model, WindowDetector):
            return model.templates[0].frame.window
        if not isinstance(model, Cascade):
            raise HandcraftError(f"a detector by {model.method} has no window")
        return model.window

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

    def _loaded(self) -> Cascade | Detector:
        if isinstance(model := self._model, str):
            raise HandcraftError(f"the classifier is empty: {model}")
        return model


def _element(tag: str, node: Any) -> Element:
    """A `cv2.FileNode` as the XML that it could have been read from."""
    element = Element(tag)
    if node.isMap():
        element.extend([_element(key, node.getNode(key)) for key in node.keys()])  # noqa: SIM118 (it is no dict)
    elif node.isSeq():
        element.extend([_element("_", node.at(index)) for index in range(node.size())])
    elif not node.isNone():
        element.text = node.string() if node.isString() else repr(node.real())
    return element


def _detect(model: Cascade | Detector, image: Any, factor: Any, neighbours: Any, smallest: Any, largest: Any) -> Groups:
    if not (factor := real_number("scaleFactor", factor, 1)) > 1:
        raise HandcraftError("scaleFactor must be greater than 1")
    pixels, neighbours = byte_image(image), integer("minNeighbors", neighbours)
    limits = size("minSize", smallest), size("maxSize", largest)
    if not pixels.size:
        return NO_GROUPS
    if not isinstance(model, Cascade):
        return native_groups(model, pixels, neighbours, *limits)
    pyramid = Pyramid((pixels if pixels.ndim == 2 else to_grey(pixels, bgr=True))[None])
    boxes, scores = opencv_hits(pyramid, model, factor, *limits)
    return clip_groups(grouped(boxes, scores, neighbours), pyramid.size) if len(boxes) else NO_GROUPS
