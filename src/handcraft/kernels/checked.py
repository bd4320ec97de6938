"""Immutable records of flat arrays. They may come from a file and kernels trust them, so they check themselves."""

import dataclasses
from functools import partial
from typing import Any, ClassVar

import numpy as np

from handcraft.core.arguments import require
from handcraft.kernels.buffers import frozen


class Checked:
    """A base for frozen dataclasses."""

    _LARGEST: ClassVar[float] = 1e12  # far above any learned value, and low enough that sums stay finite in float32

    def _freeze(self: Any, **forms: tuple[Any, tuple[int, ...]]) -> None:
        """Check each named array against its (dtype, shape), and keep a read-only copy."""
        for name, (dtype, shape) in forms.items():
            array = np.asarray(getattr(self, name))
            require(array.shape == shape, f"its {name} have the shape {array.shape}, not {shape}")
            require(array.dtype.kind in "biuf", f"its {name} are not real numbers")
            with np.errstate(all="ignore"):
                copy = array.astype(dtype)
            exact = abs(copy) < self._LARGEST if copy.dtype.kind == "f" else copy == array
            require(exact.all(), f"its {name} hold a value that is out of range")
            object.__setattr__(self, name, frozen(copy))

    def __reduce__(self: Any) -> Any:
        kind: Any = type(self)
        return partial(kind, **{field.name: getattr(self, field.name) for field in dataclasses.fields(self)}), ()
