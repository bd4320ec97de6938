"""Machine code on disk: one checksummed file for each version of the sources, signature and processor.

Numba's own cache misses a change in a callee's file, can give one number to different code in two first runs, and
would run a damaged file. This one may be unwritable, which costs only the next run's time.
"""

import hashlib
import os
import re
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_dir

_PACKAGE = Path(__file__).parents[1]
_WITHOUT_KERNELS = "handcraft.core.", "handcraft.io."  # nothing in them is compiled into a kernel
_IMPORT = re.compile(rb"\nfrom (handcraft[\w.]*) import (\([^)]*|.*)")


class KernelStore:
    def __init__(self, function: Any) -> None:
        self._function = function
        # Hashed on import: after an upgrade under a running program, the files are no longer what it compiles.
        self._sources = _fingerprint(function.__code__.co_filename)

    def read(self, key: str) -> bytes | None:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:4] == zlib.crc32(code := content[4:]).to_bytes(4) and code:
                return code
        return None

    def write(self, key: str, content: bytes) -> None:
        if not self._sources:
            return
        path = self._path(key)
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        function, root = self._function, numba.config.CACHE_DIR or user_cache_dir("handcraft", appauthor=False)
        whole = function.__module__, function.__qualname__, function.__code__.co_firstlineno, sys.version, key
        digest = hashlib.sha256(repr(whole).encode()).hexdigest()[:16]
        return Path(root, "kernels", self._sources, f"{function.__name__}-{digest}.nbc")


@cache
def _read(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


@cache
def _source(module: str) -> bytes:
    return _read(f"{_PACKAGE.joinpath(*module.split('.')[1:])}.py")


@cache
def _imports(source: bytes) -> frozenset[str]:
    found = set()
    for parent, names in _IMPORT.findall(b"\n" + source):
        module = parent.decode()
        found |= {module} if _source(module) else {f"{module}.{name}" for name in re.findall(r"\w+", names.decode())}
    return frozenset(name for name in found if not name.startswith(_WITHOUT_KERNELS))


@cache
def _fingerprint(file: str) -> str:
    """A hash of a module and all of ours that it imports. Empty without its source, when no cache can be trusted."""
    if not (own := _read(file)):
        return ""
    reached = {"handcraft.kernels.vector", *_imports(own)}
    while more := set().union(*(_imports(_source(name)) for name in reached)) - reached:
        reached |= more
    return hashlib.sha256(b"".join(map(_digest, (own, *map(_source, sorted(reached)))))).hexdigest()[:16]


@cache
def _digest(source: bytes) -> bytes:
    return hashlib.sha256(source).digest()
