"""What every evaluation has, so that it can be printed or shown as a page."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from handcraft.core.files import PathLike
from handcraft.core.registry import dispatch
from handcraft.datasets.copies.sources import NEAR_COPIES, TOO_ALIKE
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.notes import first_few
from handcraft.kernels.buffers import Array
from handcraft.models.base import Predictor


class Figures(NamedTuple):
    """A table of text. Its first column holds names."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reportable(ABC):
    """The base of what `evaluate` returns."""

    model: Predictor | None = field(default=None, repr=False)
    data: str = ""  # the name of the set
    split: str = ""  # which of its own splits was scored
    notes: tuple[str, ...] = ()
    seconds: float | None = None  # the median for one image, without reading its file
    near_copies: tuple[str, ...] = field(default=(), repr=False)  # images that were trained on, or nearly
    without_near_copies: Self | None = field(default=None, repr=False)  # if there are some, and others too

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """This kind's own part of `summary`."""

    @abstractmethod
    def headline(self) -> str:
        """The main figure, and the number of images."""

    @abstractmethod
    def details(self) -> Iterator[str | Figures]:
        """The paragraphs and tables that the command prints under the headline."""

    def summary(self) -> dict[str, Any]:
        """The figures as plain values, as `--json` prints them."""
        return self.figures() | {
            "split": self.split,
            "near_copies": len(self.near_copies),
            "without_near_copies": self.without_near_copies and self.without_near_copies.figures(),
            "notes": list(self.notes),
        }

    def text(self) -> Iterator[str | Figures]:
        """All that the command prints."""
        lines = [self.headline() + (f" of the {self.split} split" if self.split else "")]
        if self.without_near_copies:
            lines.append(f"{self.without_near_copies.headline()}, without the near-copies of training images")
        yield "\n".join(lines)
        yield from self.details()

    def save_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: the figures, the worst mistakes, and what to try next."""
        dispatch("save_report", self, path)

    def _repr_html_(self) -> str:
        return str(dispatch("html", self))


def scored_twice(
    score: Callable[[list[int]], Reportable],
    samples: Sequence[Sample],
    seen: Array,
    *,
    model: Predictor,
    dataset: Dataset,
    notes: Sequence[str],
    seconds: Sequence[float],
) -> Reportable:
    """The `score` of all the samples, by their indices. It holds that of the ones not `seen` in training."""
    copies = [samples[index].name for index in np.flatnonzero(seen).tolist()]
    rest = score(np.flatnonzero(~seen).tolist()) if 0 < len(copies) < len(samples) else None
    told = [note for note in dataset.notes if not note.startswith((NEAR_COPIES, TOO_ALIKE))] + list(notes)
    if copies:
        told.append(
            f"The model was trained on {len(copies)} of these {len(samples)} images or on near-copies of them, so the "
            f"figures may be too good{f' (without them: {rest.headline()})' if rest else ''}: {first_few(copies)}"
        )
    return replace(
        score(list(range(len(samples)))),
        model=model,
        data=dataset.name,
        split=dataset.split,
        notes=tuple(told),
        seconds=float(np.median(seconds)),
        near_copies=tuple(copies),
        without_near_copies=rest,
    )
