"""OpenCV 4's detectors under their own names and conventions: BGR images, and boxes as x, y, width, height."""

from handcraft.compat.opencv._cascade import CascadeClassifier

__all__ = ["CascadeClassifier"]
