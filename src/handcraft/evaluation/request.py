"""What `evaluate` was asked, as each kind of model's own function gets it."""

from dataclasses import dataclass
from typing import Any

from handcraft.core.errors import HandcraftError


@dataclass(frozen=True)
class Request:
    data: Any
    labels: Any = None  # of images in memory
    iou: float = 0.5
    threshold: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    label: tuple[str, ...] = ()  # the only classes to score
    bits: int | None = None  # the model has been given it already

    def refuse(self, noun: str, *options: str) -> None:
        """Raise if any of these options, which mean nothing to that kind of model, was given."""
        for option in options:
            value = getattr(self, option)
            if value is not None and not (isinstance(value, tuple) and not value):
                raise HandcraftError(f"{option} does not apply to {noun}")
