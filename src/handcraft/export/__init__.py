"""Writing models for OpenCV, and as C for devices without Python."""

from handcraft.export.api import Exported, export

__all__ = ["Exported", "export"]
