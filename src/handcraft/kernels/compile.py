"""The decorators that turn Python into machine code, and the cache that keeps it.

Kernels are serial and release the GIL; `threads` spreads them over cores. They run without Numba's reference
counting, which would cost atomic operations in hot loops, so they cannot allocate: callers pass buffers in.
"""

import hashlib
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, compiler, event, serialize
from numba.core.runtime import rtsys
from platformdirs import user_cache_dir

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_WITHOUT_KERNELS = "handcraft.core", "handcraft.io"  # nothing in them is compiled into a kernel
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile `function` at its first call from Python, and cache it on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


class _Cache(caching.NullCache):
    """One checksummed file for each version of the sources, signature and processor. It may be unwritable.

    Numba's own cache misses a change in a callee's file, can give one number to different code in two first runs, and
    would run a damaged file.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own loading first imports all that it would need to compile, which is a third of a short run."""
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        if content[:4] != zlib.crc32(memoryview(content)[4:]).to_bytes(4):
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(content[4:]))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return
        path, content = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        with suppress(OSError):  # a full disk costs only the next run's time
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function, root = self._function, numba.config.CACHE_DIR or user_cache_dir("handcraft", appauthor=False)
        closure = [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        versions = numba.__version__, sys.version, numba.config.BOUNDSCHECK
        key = function.__module__, function.__qualname__, function.__code__.co_code, closure, signature, versions
        digest = hashlib.sha256(repr((key, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return Path(root, "kernels", _fingerprint(function.__module__), f"{function.__name__}-{digest}.nbc")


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
    return {name for name in found if not name.startswith(_WITHOUT_KERNELS)}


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
            with suppress(OSError):
                print("handcraft: compiling for this processor; later runs start at once", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
