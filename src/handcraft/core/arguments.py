"""Checks of the arguments that users give. Each error names the argument. NumPy is not imported, for a quick start."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from handcraft.core.errors import HandcraftError

Pair = tuple[int, int]


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise HandcraftError(fault)


def whole_number(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """`value` as an int in `low`..`high`. A whole float, such as 30.0, counts."""
    if type(value) is int and low <= value <= high:  # asking an abstract class takes longer than some kernels
        return value
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole or not low <= value <= high:
        raise HandcraftError(f"{name} must be a whole number {_span(low, high)}, not {value!r}")
    return int(value)


def real_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """`value` as a finite float in `low`..`high`."""
    if type(value) in (int, float) and low <= value <= high and abs(value) < 1e300:
        return float(value)
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (math.isfinite(value) and low <= float(value) <= high)
    ):
        raise HandcraftError(f"{name} must be a number {_span(low, high)}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise HandcraftError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def whole_pair(name: str, value: Any, low: int) -> Pair:
    """One whole number for both axes, or two."""
    pair = tuple(value) if isinstance(value, tuple | list) or getattr(value, "shape", None) else (value, value)
    if len(pair) != 2:
        raise HandcraftError(f"{name} must be one whole number or two, not {value!r}")
    return whole_number(name, pair[0], low, 1 << 20), whole_number(name, pair[1], low, 1 << 20)


def whole_numbers(name: str, values: Any, low: int, high: int) -> tuple[int, ...]:
    """One whole number or several, as a tuple."""
    listed = tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else (values,)
    if not listed:
        raise HandcraftError(f"{name} must hold at least one number")
    return tuple(whole_number(name, value, low, high) for value in listed)


def flag(name: str, value: Any) -> bool:
    if (not isinstance(value, bool) and getattr(value, "dtype", None) != "bool") or getattr(value, "ndim", 0):
        raise HandcraftError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def settle(settings: Any, **checked: Any) -> None:
    """Put checked values in the fields of a frozen dataclass."""
    for name, value in checked.items():
        object.__setattr__(settings, name, value)


def _span(low: float, high: float) -> str:
    return f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
