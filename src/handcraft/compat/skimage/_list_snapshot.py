"""Telling quickly that thousands of plain lists still hold the very same objects.

Python's own comparison makes several calls for each list. This reads each list's length and items where CPython keeps
them. The snapshot holds every list and item, so no address in it can be freed or reused.
"""

import ctypes
import sysconfig
from collections.abc import Iterator, Sequence
from itertools import chain, starmap
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.compile import kernel

_WORD = np.dtype(np.intp).itemsize


class _Layout(ctypes.Structure):
    """CPython's `PyListObject`."""

    _fields_ = (
        ("header", ctypes.c_byte * object.__basicsize__),
        ("length", ctypes.c_ssize_t),
        ("items", ctypes.c_void_p),
        ("room", ctypes.c_ssize_t),
    )


# On any other layout, or with no GIL to hold, lists always count as changed.
_READABLE = ctypes.sizeof(_Layout) == list.__basicsize__ and not sysconfig.get_config_var("Py_GIL_DISABLED")


class ListSnapshot:
    def __init__(self, lists: Sequence[list[Any]]) -> None:
        self._held = [(each, tuple(each)) for each in lists]
        words = chain.from_iterable(starmap(_words, self._held)) if _READABLE else ()
        self._words = frozen(np.fromiter(words, np.intp).reshape(-1, 2))

    def unchanged(self) -> bool:
        return _READABLE and _unchanged(self._words)


def _words(listed: list[Any], items: tuple[Any, ...]) -> Iterator[int]:
    """Addresses, each followed by its word. The length and the pointer come first: they vouch for the items' memory."""
    pointer = _Layout.from_address(id(listed)).items or 0
    yield from (id(listed) + _Layout.length.offset, len(items), id(listed) + _Layout.items.offset, pointer)
    for index, item in enumerate(items):
        yield from (pointer + index * _WORD, id(item))


@intrinsic
def _word_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(8 * _WORD)
        return builder.load(builder.inttoptr(arguments[0], word.as_pointer()))

    return types.intp(types.intp), generate


@kernel
def _unchanged(words: Array) -> bool:
    for index in range(len(words)):  # noqa: SIM110 (Numba has no generators)
        if _word_at(words[index, 0]) != words[index, 1]:
            return False
    return True


# With the GIL held, no other thread can free a list's memory in between.
_unchanged.targetoptions["nogil"] = False  # type: ignore[attr-defined]
