"""OpenCV 4's detectors under their own names and conventions: BGR images, and boxes as x, y, width, height."""

from handcraft.compat.opencv import data
from handcraft.compat.opencv._cascade import CascadeClassifier
from handcraft.compat.opencv._groups import groupRectangles
from handcraft.compat.opencv._hog import HOGDescriptor
from handcraft.compat.opencv._install import install

# OpenCV 4 accepts these flags and ignores them, and so do we.
CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

HOGDescriptor_L2Hys = HOGDESCRIPTOR_L2HYS = 0
HOGDescriptor_DEFAULT_NLEVELS = HOGDESCRIPTOR_DEFAULT_NLEVELS = 64
HOGDescriptor_DESCR_FORMAT_COL_BY_COL = HOGDESCRIPTOR_DESCR_FORMAT_COL_BY_COL = 0
HOGDescriptor_DESCR_FORMAT_ROW_BY_ROW = HOGDESCRIPTOR_DESCR_FORMAT_ROW_BY_ROW = 1
HOGDescriptor_getDefaultPeopleDetector = HOGDescriptor.getDefaultPeopleDetector
HOGDescriptor_getDaimlerPeopleDetector = HOGDescriptor.getDaimlerPeopleDetector

__all__ = ["CascadeClassifier", "HOGDescriptor", "data", "groupRectangles", "install"]
__all__ += [name for name in dir() if name.startswith(("CASCADE_", "HOGDescriptor_", "HOGDESCRIPTOR_"))]
