"""`cv2.data`: `haarcascades` is the folder that `handcraft fetch opencv-cascades` fills, with its final slash."""

import os

from handcraft.compat.opencv._stock import stock_folder


def __getattr__(name: str) -> str:
    if name != "haarcascades":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return f"{stock_folder()}{os.sep}"
