"""Finding the files that a user means."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from handcraft.core.addresses import ADDRESS, public_address
from handcraft.core.errors import HandcraftError, HandcraftWarning
from handcraft.core.files import PathLike

IMAGE_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif",
    "PNG": ".png",
    "PPM": ".pgm .ppm .pbm .pnm",
    "BMP": ".bmp",
    "GIF": ".gif",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
    "JPEG2000": ".jp2",
    "AVIF": ".avif",
    "HEIC": ".heic .heif .hif",
}
TIFF_STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
IMAGE_SUFFIXES = frozenset(" ".join(IMAGE_FORMATS.values()).split())
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".mpg", ".mpeg", ".ts", ".mts"}
    | {".m2ts", ".mxf", ".dv", ".y4m", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
DRAWN_MARK = ".handcraft-pictures"  # in a sub-folder of pictures that were drawn from the images around it
_VIDEO_ENDINGS = tuple(VIDEO_SUFFIXES)
_TIFF_ENDINGS = tuple(IMAGE_FORMATS["TIFF"].split())
# Labels, notes and our own files, which lie beside images and which nobody takes for one.
_COMPANIONS = frozenset(
    {".txt", ".json", ".jsonl", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".md", ".html", ".log", ".ini", ".db", ".dat"}
    | {".names", ".labels", ".cache", ".xmp", ".aae", ".py", ".npy", ".npz", ".hcm", ".hci", ".lock"}
)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video(path: Path) -> bool:
    return path.name.lower().endswith(_VIDEO_ENDINGS)


def has_frames(path: Path) -> bool:
    """Whether it is a video, or a TIFF of several pages."""
    return is_video(path) or is_stack(path)


def is_stack(path: Path) -> bool:
    if not path.name.lower().endswith(_TIFF_ENDINGS) or not path.is_file():
        return False
    from handcraft.io.image_file import opened
    from handcraft.io.tiff import open_tiff

    try:
        with opened(path) as stream, open_tiff(stream) as tiff:
            return tiff.count() > 1
    except HandcraftError:  # reading it as an image will say why
        return False


def warn_of_left_out(folder: PathLike, names: Iterable[str]) -> None:
    """Count by their suffixes the files that are passed over, other than labels and notes."""
    if left_out := _left_out(Counter(map(_suffix, names))):
        warnings.warn(f"{folder}: {left_out}", HandcraftWarning, stacklevel=1)


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path for each of a million names is slow)


def _left_out(suffixes: Counter[str]) -> str:
    counts = Counter({suffix: count for suffix, count in suffixes.items() if suffix not in _COMPANIONS})
    kinds = [f"{count:,} {suffix or 'without a suffix'}" for suffix, count in counts.most_common(5)]
    listed = ", ".join(kinds + ["..."] * (len(counts) > 5))
    return listed and f"left out files that are not images of a known kind ({counts.total():,}): {listed}"


def walk(folder: PathLike) -> Iterator[tuple[Path, list[str]]]:
    """`folder` and each one below it with its files' names, sorted, without hidden ones."""
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=_warn_of_folder, followlinks=True):
        real = os.path.realpath(parent)
        passed_over = real in seen or (DRAWN_MARK in names and bool(seen))  # a link may lead back up
        folders[:] = [] if passed_over else sorted(name for name in folders if not is_hidden(name))
        if not passed_over:
            yield Path(parent), sorted(name for name in names if not is_hidden(name))
        seen.add(real)


def _warn_of_folder(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        warnings.warn(f"left out the folder {error.filename}: {error.strerror}", HandcraftWarning, stacklevel=1)


def list_files(folder: PathLike) -> list[Path]:
    return [parent / name for parent, names in walk(folder) for name in names]


def list_images(folder: PathLike) -> list[Path]:
    """The image files in and below `folder`, sorted, without hidden ones."""
    return list(filter(is_image, list_files(folder)))


def expand_inputs(inputs: Iterable[PathLike]) -> list[Path]:
    return list(Listing(inputs))


class Listing:
    """Files as they are, and folders as the images that they hold now. It takes no more memory than their names."""

    def __init__(self, inputs: Iterable[PathLike], *, videos: bool = False) -> None:
        self._groups: list[tuple[Path, str]] = []  # a folder, and its files' names with / between them
        self.inputs = list(map(Path, inputs))
        self.videos = self.longest = self._count = 0  # stacks count as videos, where those are wanted
        self._stacks = videos
        wanted = tuple(IMAGE_SUFFIXES | VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES)
        known = (*wanted, *_COMPANIONS)
        for path in self.inputs:
            if ADDRESS.match(address := path.as_posix()) and not path.exists():
                raise HandcraftError(f"{public_address(address)}: is an address, where a file or folder is needed")
            if not path.is_dir():
                self._add(path.parent, [path.name])
                continue
            before, others = len(self), list[str]()
            for parent, names in walk(path):
                self._add(parent, [name for name in names if name.lower().endswith(wanted)])
                others += (name for name in names if not name.lower().endswith(known))
            if len(self) == before:
                left_out = _left_out(Counter(map(_suffix, others)))
                raise HandcraftError(
                    f"{path}: no images{' or videos' * videos} in this folder; {left_out}".rstrip("; ")
                )
            warn_of_left_out(path, others)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Path]:
        return (folder / name[0] for folder, names in self._groups for name in re.finditer("[^/]+", names))

    @cached_property
    def _root(self) -> str:
        try:
            return os.path.commonpath({_absolute(path if path.is_dir() else path.parent) for path in self.inputs})
        except ValueError:  # they are on several of Windows' drives
            return ""

    def below_root(self, path: Path) -> Path:
        """One of the files, from the folder that holds all the inputs. Links keep their own names."""
        if self._root:
            return Path(os.path.relpath(path, self._root))
        whole = Path(_absolute(path))
        return Path(re.sub(r"\W", "", whole.drive), *whole.parts[1:])

    def encloses(self, folder: Path) -> bool:
        """Whether one of the inputs is a folder above it."""
        above = set(folder.resolve().parents)
        return any(path.is_dir() and path.resolve() in above for path in self.inputs)

    def _add(self, folder: Path, names: list[str]) -> None:
        if names:
            self._groups.append((folder, "/".join(names)))
            self._count += len(names)
            self.videos += sum(name.lower().endswith(_VIDEO_ENDINGS) for name in names)
            if self._stacks:
                self.videos += sum(is_stack(folder / name) for name in names if name.lower().endswith(_TIFF_ENDINGS))
            self.longest = max(self.longest, len(str(folder / max(names, key=len))))


def _absolute(path: Path) -> str:
    return os.path.normpath(path.absolute())
