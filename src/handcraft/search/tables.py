"""What the tables of an index share. Each holds what was learned for one kind of description, and a row per image."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from handcraft.core.arguments import require
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.checked import Checked


class Table(Checked, ABC):
    """A base for frozen dataclasses.

    A table stores the settings that it was made with. Their defaults are those of files that lack them, and never
    change: to retune one, let `learn` pass another value.
    """

    @classmethod
    @abstractmethod
    def learn(cls, pictures: Sequence[Array], seed: int) -> tuple["Table", list[Any]]:
        """A table without rows, ready to describe images like these; and their descriptions, which come cheaply."""

    @abstractmethod
    def describe(self, pixels: Array) -> Any:
        """One image's description, to store or to search with."""

    @abstractmethod
    def holding(self, descriptions: Sequence[Any], total: int) -> "Table":
        """A table of these descriptions alone, as compact as an index of `total` images needs."""

    @abstractmethod
    def after(self, earlier: Sequence[Any], rows: Array) -> "Table":
        """Some rows of the `earlier` tables and this one laid end to end, in this one's form."""

    @abstractmethod
    def __len__(self) -> int: ...

    def contents(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _adopt(self, **forms: tuple[Any, tuple[int, ...]]) -> None:
        """Check each named array against its (dtype, shape), and keep a read-only view: rows are too many to copy."""
        for name, (dtype, shape) in forms.items():
            array = np.asarray(getattr(self, name))
            require(
                (array.dtype, array.shape) == (dtype, shape),
                f"its {name} are {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}",
            )
            object.__setattr__(self, name, frozen(array))
