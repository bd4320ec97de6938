"""The one rule for writing files.

A file is replaced only if its content shows that it is our own earlier output of the same kind, and only once the new
content is whole on disk. One writer at a time holds a lock beside it. Links are followed, and stay links.
"""

import os
import shutil
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeGuard

from handcraft.core.errors import HandcraftError

PathLike = str | os.PathLike[str]
_DESCRIPTOR_FOLDERS = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")
_held: set[tuple[int, int, Path]] = set()  # process, thread and file


class FileKind(NamedTuple):
    """A kind of output, and how to tell an earlier one by its content."""

    name: str  # completes "exists and is not ..."
    recognises: Callable[[BinaryIO], object]
    suffixes: tuple[str, ...] = ()  # those that its name may have, if that matters


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def is_stream(path: Path) -> bool:
    """A device or a pipe, which must stay what it is. So must a file that /dev/stdout leads to."""
    return path.exists() and (not path.is_file() or path.absolute().parent in _DESCRIPTOR_FOLDERS)


def real_path(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def relative_name(path: PathLike, folder: PathLike) -> str:
    """With forward slashes, so that it holds on any system. No relative path leads to another Windows drive."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return os.path.abspath(path).replace(os.sep, "/")  # noqa: PTH100 (links stay)


def check_output(path: PathLike, kind: FileKind, inputs: Iterable[object] = ()) -> None:
    """Refuse, before long work, an output that could not be written after it, or that is a file among `inputs`."""
    if not is_path(path):
        raise HandcraftError(f"the output must be a path, not {path!r}")
    given = Path(path)
    with _explained(path):
        if given.is_dir():
            raise HandcraftError(f"{path}: is a folder; give a file name")
        if kind.suffixes and given.suffix.lower() not in kind.suffixes:
            raise HandcraftError(f"{path}: name a {kind.suffixes[0]} file (it may end in {', '.join(kind.suffixes)})")
        if is_stream(given):
            return
        folder = next(parent for parent in real_path(path).parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise HandcraftError(f"{path}: cannot write in {folder}")
        if not os.path.lexists(real_path(path)) or not given.stat().st_size:
            return
        files = (Path(each) for each in inputs if is_path(each))
        if any(file.exists() and given.samefile(file) for file in files):
            raise HandcraftError(f"{path}: is one of the inputs; write to another file")
        with given.open("rb") as earlier:
            if not kind.recognises(earlier):
                raise HandcraftError(f"{path}: exists and is not {kind.name}; delete it, or give another name")


@contextmanager
def reserving(path: PathLike, kind: FileKind, inputs: Iterable[object] = ()) -> Iterator[None]:
    """Check an output, and refuse all other writers of it until the block ends. This thread may write it meanwhile."""
    check_output(path, kind, inputs)
    with locked(path):
        yield


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Refuse all other writers. The system frees the lock of a killed run, and the next one clears up after it."""
    import filelock

    target = real_path(path)
    if (holder := (os.getpid(), threading.get_ident(), target)) in _held or is_stream(Path(path)):
        yield
        return
    with ExitStack() as stack:
        with _explained(path):
            stack.callback(_remove_if_empty, list(takewhile(lambda folder: not folder.exists(), target.parents)))
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(lock := beside(target, "lock"), blocking=False))
            except filelock.Timeout:
                raise HandcraftError(f"{path}: another run is writing it") from None
        stack.callback(_discard, beside(target, "part"), lock)
        stack.callback(_held.discard, holder)
        _held.add(holder)
        yield


def beside(target: Path, suffix: str) -> Path:
    """A hidden file that belongs to `target`. Its name is short, however long the target's is."""
    return target.with_name(f".handcraft-{zlib.crc32(os.fsencode(target.name.casefold())):08x}.{suffix}")


@contextmanager
def writing(path: PathLike, kind: FileKind) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path`, and its permissions, only once all of it is on disk."""
    with reserving(path, kind), _explained(path):
        with _draft(path) as stream:
            yield stream
        if not is_stream(Path(path)):
            check_output(path, kind)  # the work may have taken hours
            beside(target := real_path(path), "part").replace(target)


def write_file(path: PathLike, kind: FileKind, content: bytes) -> None:
    with writing(path, kind) as stream:
        stream.write(content)


def write_together(contents: Mapping[Path, bytes], kind: FileKind) -> None:
    """All of the files or none. Even a kill never leaves an old one beside a new one."""
    if len(contents) == 1:
        [(path, content)] = contents.items()
        return write_file(path, kind, content)
    targets = [real_path(path) for path in contents if not is_stream(path)]
    if len(set(targets)) < len(targets):
        raise HandcraftError(f"{', '.join(map(str, contents))}: two of these are links to one file")
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(reserving(path, kind))
            with _explained(path), _draft(path) as stream:
                stream.write(content)
        moves = [(target, beside(target, "old")) for target in targets if target.exists()]
        moves += [(beside(target, "part"), target) for target in targets]
        with ExitStack() as undo:
            for source, destination in moves:
                with _explained(destination):
                    source.replace(destination)
                undo.callback(destination.replace, source)
            undo.pop_all()
        _discard(*(beside(target, "old") for target in targets))


@contextmanager
def _draft(path: PathLike) -> Iterator[BinaryIO]:
    if is_stream(Path(path)):
        with Path(path).open("ab") as stream:
            yield stream
        return
    _discard(draft := beside(real_path(path), "part"))
    with draft.open("x+b") as stream:
        with suppress(OSError):  # there is no old file, or its file system has no permissions
            shutil.copymode(path, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (BrokenPipeError, HandcraftError):
        raise
    except OSError as error:
        raise HandcraftError(f"{path}: cannot write: {error.strerror or error}") from error


def _discard(*files: Path) -> None:
    for file in files:
        with suppress(OSError):  # Windows keeps a lock's file while it is open, and filelock then removes it
            file.unlink()


def _remove_if_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
