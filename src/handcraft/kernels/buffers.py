"""Arrays in the one form that kernels are compiled for."""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
T = TypeVar("T")

_CACHE_LINE = 64
_LARGEST_KEPT = 32 << 20
_SETS, _MOST_SETS = "sets of buffers", 128
_kept = threading.local()


def frozen(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A read-only view in C order, copied only if need be. Numba compiles again for each layout and flag."""
    view = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line."""
    size = _bytes(shape, dtype)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def scratch(name: str, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """This thread's aligned work buffer of that name, holding whatever it last held. Reuse spares page faults."""
    try:
        return np.ndarray(shape, dtype, _kept.__dict__[name])
    except (KeyError, TypeError):  # there is none, or it is too small
        raw = aligned(_bytes(shape, dtype), np.uint8)
    _kept.__dict__.get(_SETS, {}).clear()  # they would keep the old buffer alive
    if len(raw) <= _LARGEST_KEPT:
        _kept.__dict__[name] = raw
    return np.ndarray(shape, dtype, raw)


def per_thread(make: Callable[..., T], *arguments: Any) -> T:
    """This thread's `make(*arguments)`: a set of scratch buffers in one step, kept until any buffer has to grow."""
    sets = _kept.__dict__.setdefault(_SETS, {})
    if (found := sets.get(key := (make, arguments))) is None:
        found = make(*arguments)
        if len(sets) >= _MOST_SETS:
            sets.clear()
        sets[key] = found
    return found


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _bytes(shape: int | tuple[int, ...], dtype: DTypeLike) -> int:
    return int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
