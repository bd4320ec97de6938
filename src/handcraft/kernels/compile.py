"""The decorators that turn Python into machine code.

Kernels are serial and release the GIL; `threads` spreads them over cores. They run without Numba's reference
counting, which would cost atomic operations in hot loops, so they cannot allocate: callers pass buffers in.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from handcraft.kernels.cache import KernelStore
from handcraft.kernels.internals import compile_callee, compile_entry, on_compilation

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` at its first call from Python, and cache it on disk."""
    return cast(F, compile_entry(function, KernelStore(function)))


def inline(function: F) -> F:
    """A piece of a kernel, merged into its callers. Only compiled code can call it; it may take and return vectors."""
    return cast(F, compile_callee(function, forceinline=True))


def routine(function: F) -> F:
    """Like `inline`, but left as a call: for large pieces, whose loops want the registers to themselves."""
    return cast(F, compile_callee(function, forceinline=False))


@cache
def _explain_the_wait() -> None:
    with suppress(OSError):
        print("handcraft: compiling for this processor; later runs start at once", file=sys.stderr)


on_compilation(lambda function: _explain_the_wait() if str(function.__module__).startswith("handcraft.") else None)
