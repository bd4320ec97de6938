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
_kept = threading.local()


def frozen(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A read-only view in C order, copied only if need be. Numba compiles again for each layout and flag."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line."""
    size = _bytes(shape, dtype)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def scratch(name: str, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """This thread's aligned work buffer of that name, holding whatever it last held. Reuse spares page faults."""
    size = _bytes(shape, dtype)
    raw = _kept.__dict__.get(name)
    if raw is None or len(raw) < size:
        raw = aligned(size, np.uint8)
        if size <= _LARGEST_KEPT:
            _kept.__dict__[name] = raw
    return np.ndarray(shape, dtype, raw)


def per_thread(make: Callable[..., T], *arguments: Any) -> T:
    """This thread's last `make(*arguments)`, if the arguments are the same: a set of scratch buffers in one step."""
    last = _kept.__dict__.get(make.__module__)
    if last is None or last[0] != arguments:
        last = _kept.__dict__[make.__module__] = arguments, make(*arguments)
    return last[1]


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _bytes(shape: int | tuple[int, ...], dtype: DTypeLike) -> int:
    return int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
