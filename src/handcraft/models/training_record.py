"""What a detector remembers of its training."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from handcraft.core.arguments import require, settle, whole_number
from handcraft.kernels.buffers import Array

STAGE_FEATURES, STAGE_RATE = "features", "false positive rate"  # columns of a cascade's log


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """The figures of each round or stage of one template, or of any other part that learns in rounds."""

    columns: Sequence[str]
    rows: Sequence[Sequence[float]]  # counts are ints
    stopped: str = ""  # why; nothing if it was interrupted
    mean: Array | None = None  # of the positives, in grey bytes

    def __post_init__(self) -> None:
        settle(self, columns=tuple(self.columns), rows=tuple(map(tuple, self.rows)))
        grey = isinstance(self.mean, np.ndarray) and self.mean.dtype == np.uint8 and self.mean.ndim == 2
        require(self.mean is None or (grey and self.mean.size), "its mean positive is no picture")

    def describe(self) -> Iterator[str]:
        for row in (self.columns, *map(row_cells, self.rows)):
            yield "  ".join(cell.rjust(max(len(name), 11)) for cell, name in zip(row, self.columns, strict=True))
        yield f"Stopped: {self.stopped or 'it was interrupted'}."
        if STAGE_RATE in self.columns and self.rows:
            # A stage costs its features for the share of windows that passed all the stages before it.
            features, rates = (np.array(self.rows)[:, self.columns.index(n)] for n in (STAGE_FEATURES, STAGE_RATE))
            yield f"Features evaluated per background window, on average: {features @ np.cumprod([1, *rates[:-1]]):.1f}"


def row_cells(row: Sequence[float]) -> list[str]:
    return [f"{n:,}" if isinstance(n, int | np.integer) else f"{n:.2e}" if 0 < n < 0.01 else f"{n:.4f}" for n in row]


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRecord(Mapping[str, Any]):
    """A detector's `training`. `record.validation` and `record["validation"]` are the same."""

    data: str = ""  # the name of the set; nothing for a model from elsewhere
    images: int = 0
    objects: int = 0
    backgrounds: int = 0
    seed: int = 0
    validation: Mapping[str, Any] | None = None  # an evaluation's `summary()`, if images could be held out
    verdict: str = ""  # what validation showed, in words
    notice: str = ""  # such as a licence
    rounds: Sequence[TrainingLog] = field(default=(), repr=False)  # one for each template, or none

    def __post_init__(self) -> None:
        for name in ("images", "objects", "backgrounds", "seed"):
            whole_number(name, self[name], 0)
        settle(self, rounds=tuple(self.rounds))
        texts = all(isinstance(text, str) for text in (self.data, self.verdict, self.notice))
        logs = all(isinstance(log, TrainingLog) for log in self.rounds)
        require(texts and logs and isinstance(self.validation, Mapping | None), "its training record is damaged")

    def describe(self) -> Iterator[str]:
        if self.images:
            yield (
                f"Trained on {self.data}: {self.objects:,} objects in {self.images:,} images, "
                f"and {self.backgrounds:,} backgrounds; seed {self.seed}"
            )
        yield from (*self.verdict.splitlines(), *self.notice.splitlines())

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        """Only what is set, so that two records can be merged as dictionaries."""
        return (each.name for each in fields(self) if self[each.name])

    def __len__(self) -> int:
        return sum(1 for _ in self)
