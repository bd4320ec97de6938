"""The decorators that turn Python into machine code, and the cache that keeps it.

Kernels are serial and release the GIL; `threads` spreads them over cores. They run without Numba's reference
counting, which would cost atomic operations in hot loops, so they cannot allocate: callers pass buffers in.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile `function` at its first call from Python, and cache it on disk."""
    saved = numba.config.CACHE_DIR
    root = saved or platformdirs.user_cache_dir("handcraft", appauthor=False)
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    numba.config.CACHE_DIR = os.fspath(Path(root, "kernels", _fingerprint(function.__module__) + checked))
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
        compiled._cache.load_overload = partial(_load_cached, compiled._cache)
        return cast(F, compiled)
    except RuntimeError:  # there is nowhere to write
        return cast(F, numba.njit(**_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = saved


def _load_cached(store: Any, signature: Any, context: Any) -> Any:
    """Numba's own loading first imports all that it would need to compile, which is a third of a short run."""
    rtsys.initialize(context)
    with store._guard_against_spurious_io_errors():
        return store._load_overload(signature, context)


def inline(function: F) -> F:
    """A piece of a kernel, merged into its callers. Only compiled code can call it; it may take and return vectors."""
    return _callee(function, forceinline=True)


def routine(function: F) -> F:
    """Like `inline`, but left as a call: for large pieces, whose loops want the registers to themselves."""
    return _callee(function, forceinline=False)


def _callee(function: F, *, forceinline: bool) -> F:
    compiled = numba.njit(forceinline=forceinline, no_cpython_wrapper=True, **_OPTIONS)(function)
    # Numba would compile it again for each constant that it is called with; LLVM folds those in anyway.
    template = compiled.get_call_template
    compiled.get_call_template = lambda given, keywords: template(tuple(map(numba.types.unliteral, given)), keywords)
    return cast(F, compiled)


@cache
def _source(module: str) -> bytes:
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def _imports(module: str) -> set[str]:
    found = set()
    for parent, names in re.findall(r"^from (handcraft[\w.]*) import ([\w, ]*)", _source(module).decode(), re.M):
        found |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names) if not _source(parent))}
    return found


@cache
def _fingerprint(module: str) -> str:
    """A hash of a module and all of ours that it imports: Numba's own cache misses a change in a callee's file."""
    reached = {module, "handcraft.kernels.vector"}
    while more := set().union(*map(_imports, reached)) - reached:
        reached |= more
    return hashlib.sha256(b"".join(map(_source, sorted(reached)))).hexdigest()[:16]


class _Announcer(event.Listener):
    """Explains the wait, once per process."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("handcraft."):
            self.said = True
            print("handcraft: compiling for this processor; later runs start at once", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
