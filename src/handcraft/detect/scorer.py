"""What every kind of window scorer has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

from handcraft.core.arguments import require
from handcraft.detect.pyramid import Hits, Level, Pyramid
from handcraft.kernels.checked import Checked

MAX_WINDOW_SIDE = 512
Scan = Callable[[Pyramid], list[Hits]]


class WindowScorer(Checked, ABC):
    """Judges windows of one size."""

    method: str
    window: tuple[int, int]  # width, height
    scale_ratio: ClassVar[float]  # between one level and the next

    @property
    def needs_colour(self) -> bool:
        return False

    @property
    @abstractmethod
    def floor(self) -> float:
        """The least score of a hit."""

    @abstractmethod
    def describe(self) -> str:
        """Its make-up, in a few words."""

    @classmethod
    @abstractmethod
    def plan(cls, levels: tuple[Level, ...], scorers: Sequence[Self], spans: Sequence[range]) -> Scan:
        """The scan that gives each scorer's hits on its span of the levels, and computes once what they share."""

    def _check_window(self, smallest: int, largest_area: int) -> None:
        width, height = self.window
        require(isinstance(width, int) and isinstance(height, int), "its window is not two whole numbers")
        require(
            smallest <= min(width, height) and max(width, height) <= MAX_WINDOW_SIDE and width * height <= largest_area,
            f"its window is {width}×{height}; each side must be {smallest} to {MAX_WINDOW_SIDE} pixels, "
            f"and the area at most {largest_area:,}",
        )
        object.__setattr__(self, "window", (width, height))
