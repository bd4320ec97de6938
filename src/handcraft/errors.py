"""The errors and warnings that users see, and checks of the arguments that they give."""

import importlib
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class HandcraftError(ValueError):
    """Bad input. The message names the file or argument, and the cause."""


class MissingFileError(HandcraftError, FileNotFoundError):
    """A file or folder that does not exist."""


class HandcraftWarning(UserWarning):
    """Something was repaired, left out or looks wrong, and the work went on."""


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


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A library that only one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HandcraftError(f'{purpose} needs the extra `{extra}`: pip install ".[{extra}]" ({error})') from None


def _span(low: float, high: float) -> str:
    return f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
