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
import platformdirs
from numba.core import caching, event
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
        compiled = numba.njit(**_OPTIONS)(function)
        with suppress(RuntimeError):  # there is nowhere to write
            compiled._cache = _Cache(function)
        return cast(F, compiled)
    finally:
        numba.config.CACHE_DIR = saved


class _Cache(caching.FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own loading first imports all that it would need to compile, which is a third of a short run."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            self._save_overload(signature, result)


class _Files(caching.IndexDataCacheFile):
    """One checksummed file for each signature and processor.

    Numba's own files are numbered in a shared index, so two first runs can give one number to different code, and it
    would run a damaged file.
    """

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        if content[:4] != self._checksum(memoryview(content)[4:]):
            return None
        stored_key, code = pickle.loads(content[4:])
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        content = self._dump((key, code))
        with self._open_for_write(self._path(key)) as stream:
            stream.write(self._checksum(content) + content)

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr((self._version, key)).encode()).hexdigest()[:16]
        return Path(self._index_path).with_suffix(f".{digest}.nbc")

    def _checksum(self, content: bytes | memoryview) -> bytes:
        """It covers the source's stamp, so a stale file counts as a damaged one."""
        return zlib.crc32(content, zlib.crc32(repr(self._source_stamp).encode())).to_bytes(4)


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
            with suppress(OSError):
                print("handcraft: compiling for this processor; later runs start at once", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
