"""Copying the stock cascades out of OpenCV 4's wheel, or a folder, into the user's cache."""

import hashlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from handcraft.compat.opencv._stock import STOCK_HASHES, WHEEL, stock_folder
from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.file_kinds import CACHED
from handcraft.core.files import write_together

_MAX_BYTES = 8 << 20  # the largest stock file has under 3 MB
_BY_HAND = f"Get the wheel of {WHEEL} in another way, and give it with --from"


def missing_cascades() -> list[str]:
    """The stock files that the cache lacks, or holds damaged."""
    paths = [stock_folder() / name for name in STOCK_HASHES]
    return [path.name for path in paths if not (path.is_file() and _is_genuine(path.name, _read(path)))]


def download_cascades() -> list[str]:
    """As `copy_cascades`, from a wheel that pip downloads with the user's own settings."""
    pip = [sys.executable, "-m", "pip"] if importlib.util.find_spec("pip") else [shutil.which("pip") or ""]
    if not pip[0]:
        raise HandcraftError(f"pip is not installed. {_BY_HAND}")
    with tempfile.TemporaryDirectory() as folder:
        command = [*pip, "download", "--no-deps", "--only-binary=:all:", "--disable-pip-version-check"]
        done = subprocess.run([*command, "--dest", folder, WHEEL], capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or ["it gave no reason"])[-1]
            raise HandcraftError(f"pip could not download OpenCV 4 ({cause}). {_BY_HAND}")
        return copy_cascades(Path(folder))


def copy_cascades(source: Path) -> list[str]:
    """Keep the stock files of a wheel or folder, and name them. If one of them is not genuine, none is kept."""
    if not source.exists():
        raise MissingFileError(f"{source}: no such file or folder")
    found = {}
    for name, content in _in_folder(source) if source.is_dir() else _in_wheel(source):
        if not _is_genuine(name, content):
            raise HandcraftError(f"{source}: {name} does not have the hash of the file in {WHEEL}; nothing was kept")
        found[name] = content
    if not found:
        raise HandcraftError(f"{source}: holds none of OpenCV's stock cascades. OpenCV 4 has them; OpenCV 5 does not")
    write_together({stock_folder() / name: content for name, content in found.items()}, CACHED)
    return sorted(found)


def _is_genuine(name: str, content: bytes) -> bool:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() == STOCK_HASHES[name]  # Windows' wheel has CRLF


def _read(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_MAX_BYTES)


def _in_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    paths = [path for path in sorted(folder.rglob("haarcascade_*.xml")) if path.name in STOCK_HASHES and path.is_file()]
    # OpenCV's source tree has other cascades of the same names for CUDA.
    yield from ((path.name, _read(path)) for path in paths if path.parent.name != "haarcascades_cuda")
    if not paths:
        for wheel in sorted(folder.glob("opencv*.whl")):
            yield from _in_wheel(wheel)


def _in_wheel(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(path) as wheel:
            for member in wheel.infolist():
                if (name := PurePosixPath(member.filename).name) in STOCK_HASHES:
                    with wheel.open(member) as stream:
                        yield name, stream.read(_MAX_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise HandcraftError(f"{path}: cannot read it as a wheel: {error}") from None
