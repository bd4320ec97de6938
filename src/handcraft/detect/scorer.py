"""What every kind of window scorer has in common."""

from typing import Any, NamedTuple

from handcraft.checked import Checked, require
from handcraft.kernels.buffers import Array

MAX_WINDOW_SIDE = 512


class Hits(NamedTuple):
    """The windows that a scorer accepts, in order of level, row and column."""

    levels: Array
    x: Array  # of the window's corner in its level's pixels; negative in the padding
    y: Array
    scores: Array

    def take(self, which: Any) -> "Hits":
        return Hits(*(column[which] for column in self))


class Scorer(Checked):
    """Judges windows of one size."""

    method: str
    window: tuple[int, int]  # width, height
    colour = False

    def _check_window(self, smallest: int, largest_area: int) -> None:
        width, height = self.window
        require(isinstance(width, int) and isinstance(height, int), "its window is not two whole numbers")
        require(
            smallest <= min(width, height) and max(width, height) <= MAX_WINDOW_SIDE and width * height <= largest_area,
            f"its window is {width}×{height}; each side must be {smallest} to {MAX_WINDOW_SIDE} pixels, "
            f"and the area at most {largest_area:,}",
        )
        object.__setattr__(self, "window", (width, height))
