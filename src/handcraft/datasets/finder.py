"""Finding the image that an annotation means, although its path may be stale or from another computer."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import chain, takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from handcraft.core.errors import HandcraftError
from handcraft.datasets.records import RawSample
from handcraft.datasets.splits import split_of_file, split_of_folder, split_of_folders
from handcraft.io.listing import is_hidden, is_image, list_images

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages", "pngimages", "photos")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


class ImageFinder:
    """Looks where the path says, then by name in and around the annotation's folder. It lists each folder once."""

    def __init__(self) -> None:
        self._stems: dict[tuple[Path, bool], dict[str, list[Path]]] = {}
        self._around, self._sets_in = cache(self._places_around), cache(_image_and_split_folders)

    def record(self, format: str, place: str, file: Path, name: object, *, own_stem: bool = False) -> RawSample:
        """An empty record for the image that `file` calls `name`. `own_stem` is for files of one image each."""
        written = str(name or "").encode(errors="replace").decode().strip().replace("\\", "/")
        record = RawSample(format, place, None, file=file, origin=file.parent if own_stem else file)
        try:
            record.image = (self._by_own_stem(file, written) if own_stem else None) or self._by_name(file, written)
        except HandcraftError as error:
            record.fault = f"{place}: {error}"
        return record

    def _by_own_stem(self, file: Path, written: str) -> Path | None:
        # Files are renamed in pairs, which leaves the name inside stale, or even that of another image.
        stem = Path(file.stem).stem if is_image(Path(file.stem)) else file.stem
        for found in self._with_stem(file.parent, stem):
            named = [path for path in found if _key(path.name) == _key(PurePosixPath(written).name)]
            return _only(named or found, file.parent / file.stem, split_of_folder(file.parent.name))
        return None

    def _by_name(self, file: Path, written: str) -> Path:
        if not written:
            raise HandcraftError("no image of that name, and it names no other")
        for path in (file.parent / written, Path(written)):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
                return path
        for name in map(Path, _spellings(written)):
            stem = name.stem if is_image(name) else name.name
            # Every video's folder has a frame 0001, so those in a folder of the written name are sought first.
            near = list(self._with_stem(file.parent, f"{name.parent.name}/{stem}"))
            near = near or list(self._with_stem(file.parent, stem))
            if not near and (uploaded := without_upload_prefix(stem)) != stem:
                near = list(self._with_stem(file.parent, f"/{as_uploaded(uploaded)}"))
            found = list({path.absolute(): path for path in chain(*near)}.values())
            own = file.parent / name.parent
            if name.parent.parts and os.path.isdir(own):  # noqa: PTH112
                # The path is not stale, so a namesake in another folder is another photo.
                found = [path for path in found if path.resolve().is_relative_to(own.resolve())]
            if found:
                named = [path for path in found if _key(path.name) == _key(name.name)]
                return _only(named or found, name, split_of_file(file) or split_of_folder(file.parent.name))
        raise HandcraftError(f"cannot find the image {written}")

    def _with_stem(self, folder: Path, stem: str) -> Iterator[list[Path]]:
        """The images of that stem, or `folder/stem`, in each place that has any, nearest first."""
        for place in self._around(folder):
            if place not in self._stems:
                stems = self._stems[place] = {}
                for path in list_images(place[0]) if place[1] else filter(is_image, children(place[0])):
                    for name in (path.stem, f"{path.parent.name}/{path.stem}", f"/{as_uploaded(path.stem)}"):
                        stems.setdefault(_key(name), []).append(path)
            if found := self._stems[place].get(_key(stem)):
                yield found

    def _places_around(self, folder: Path) -> list[tuple[Path, bool]]:
        """Folders to search, each with whether to search below it. A whole parent could be a whole disk."""
        parent = above(folder)
        images, splits = self._sets_in(parent)
        places = [(folder, False), (folder, True), *((path, True) for path in images)]
        places += [(path / folder.name, True) for path in self._sets_in(above(parent))[0]]
        places.append((parent, False))
        if not split_of_folder(folder.name):  # annotations/instances_val2017.json beside val2017/
            places += [(path, True) for path in splits]
        return places


def without_upload_prefix(stem: str) -> str:
    """Label Studio puts eight hexadecimal digits before the name of an upload."""
    return _UPLOAD_PREFIX.sub("", stem)


def as_uploaded(stem: str) -> str:
    """It also replaces the spaces in it, and drops most punctuation."""
    return re.sub(r"[^-\w.]", "", _key(stem).strip().replace(" ", "_"))


def _spellings(written: str) -> list[str]:
    """As a path, and as a URL, whose path may be in its query."""
    path, _, query = written.partition("?")
    return list(dict.fromkeys((written, unquote(written), unquote(query[2:] if query.startswith("d=") else path))))


def children(folder: Path) -> list[Path]:
    """What a folder holds, sorted, without hidden names. Nothing, if it cannot be listed."""
    try:
        return sorted(path for path in folder.iterdir() if not is_hidden(path.name))
    except OSError:
        return []


def above(folder: Path) -> Path:
    """The parent, also of `.` and `..`."""
    return folder.parent if folder.name not in ("", "..") else folder.resolve().parent


def _image_and_split_folders(folder: Path) -> tuple[list[Path], list[Path]]:
    inside = children(folder)
    images = [path for path in inside if path.name.lower() in IMAGE_FOLDERS]
    return images, [path for path in inside if split_of_folder(path.name)]


def _only(found: list[Path], name: Path, split: str) -> Path:
    """The candidate whose folders agree best with the written path, and then with the annotation's split."""

    def agreement(path: Path) -> tuple[int, bool]:
        pairs = zip(reversed(path.parent.parts), reversed(name.parent.parts), strict=False)
        shared = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
        return len(shared), bool(split) and split_of_folders(path.parent.parts[-2:]) == split

    best, *others = sorted(found, key=agreement, reverse=True)
    if others and agreement(others[0]) == agreement(best):
        raise HandcraftError(f"the image could be {best} or {others[0]}")
    return best


def _key(name: str) -> str:
    """An ASCII locale lists other letters as escaped bytes, macOS decomposes accents, and Windows ignores case."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace")).casefold()
