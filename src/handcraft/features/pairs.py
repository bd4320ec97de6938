"""Settings that have a width and a height."""

from typing import Any

import numpy as np

from handcraft.errors import HandcraftError, whole_number

Pair = tuple[int, int]


def whole_pair(name: str, value: Any, low: int) -> Pair:
    """One whole number for both axes, or two."""
    pair = tuple(value) if isinstance(value, tuple | list) or np.ndim(value) else (value, value)
    if len(pair) != 2:
        raise HandcraftError(f"{name} must be one whole number or two, not {value!r}")
    return whole_number(name, pair[0], low, 1 << 20), whole_number(name, pair[1], low, 1 << 20)
