"""A searchable collection of images."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from handcraft.cluster import workers
from handcraft.core.arguments import one_of, require, whole_number
from handcraft.core.errors import HandcraftError, HandcraftWarning, MissingFileError
from handcraft.core.files import PathLike, is_path
from handcraft.core.progress import Progress, checked_progress
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked
from handcraft.models.file import read_record, write_record
from handcraft.search.filling import SAMPLE, Described, describe_sources, learn_tables
from handcraft.search.methods import METHODS, Ranker, best
from handcraft.search.sources import (
    Images,
    file_stamp,
    fingerprint,
    full_path,
    list_sources,
    read_reduced,
    relative_name,
)
from handcraft.search.tables import Table

Reporter = Callable[[str], None]


class Match(NamedTuple):
    image: str | int  # a file's absolute path, or the position in the index of an image that was given as pixels
    score: float  # 0..1, where 1 is the very same picture


@dataclass(frozen=True, eq=False, repr=False)
class Index(Checked):
    """Finds the images that look like a query or show the same thing. Make one with `build` or `load`.

    It is immutable, and can be pickled and shared between threads.
    """

    method: str
    seed: int
    learned_from: int  # images in the index when its vocabularies were learned
    folder: str
    names: tuple[str, ...]  # relative to `folder`; empty for an image that was given as pixels
    stamps: Array
    contents: Mapping[str, Mapping[str, Any]]  # of the method's tables

    def __post_init__(self) -> None:
        one_of("method", self.method, METHODS)
        whole_number("seed", self.seed, 0)
        whole_number("learned_from", self.learned_from, 0)
        require(isinstance(self.names, tuple) and self.names, "it lists no images")
        require(all(isinstance(name, str) for name in (self.folder, *self.names)), "its names are not all text")
        require(set(self.contents) == set(METHODS[self.method].tables), "its tables are not those of its method")
        self._freeze(stamps=(np.int64, (len(self), 3)))
        require(all(len(table) == len(self) for table in self._tables.values()), "its tables differ in length")
        contents = {name: MappingProxyType(table.contents()) for name, table in self._tables.items()}
        object.__setattr__(self, "contents", MappingProxyType(contents))

    @classmethod
    def build(
        cls,
        images: Images,
        method: str = "auto",
        seed: int = 0,
        *,
        cluster: str | None = None,
        progress: Progress | None = None,
        on_unreadable: Reporter | None = None,
    ) -> "Index":
        """Index a folder, or a list of folders, files and arrays.

        `method` is "auto", "vlad", "words", or a distance between colour histograms: "intersection", "chi-squared" or
        "bhattacharyya". An unreadable image is left out, with a warning or a call of `on_unreadable`.
        `cluster` is the address of a Dask scheduler, whose workers then describe the images.
        """
        one_of("method", method, METHODS)
        seed, sources, progress = whole_number("seed", seed, 0), list_sources(images), checked_progress(progress)
        require(sources, "there are no images to index")
        folder, no_stamps = full_path(), np.empty((0, 3), np.int64)
        with workers(cluster) as spread:
            progress.status("Learning what sets these images apart")
            tables = learn_tables(METHODS[method].tables, sources, seed)
            new = describe_sources(tables, sources, len(sources), seed, spread, progress)
        rows = _merged((), no_stamps, sources, new, folder, on_unreadable)
        return cls(method, seed, len(rows["names"]), folder, **rows)

    def add(
        self,
        images: Images,
        *,
        cluster: str | None = None,
        progress: Progress | None = None,
        on_unreadable: Reporter | None = None,
    ) -> "Index":
        """An index with these images too. A file that is already here is read again only if it has changed.

        A small index that doubles learns its vocabularies afresh, provided that its files are all as they were.
        """
        stamps = {path: tuple(stamp[:2]) for path, stamp in zip(self.images, self.stamps.tolist(), strict=True)}
        sources = [new for new in list_sources(images) if not is_path(new) or stamps.get(new) != file_stamp(new)]
        if not sources:
            return self
        total = len(self) + len(sources)
        outgrown = self.learned_from < SAMPLE and total >= 2 * self.learned_from
        if outgrown and all(is_path(path) and file_stamp(path) == stamp for path, stamp in stamps.items()):
            everything: list[Any] = [*self.images, *sources]
            return self.build(
                everything, self.method, self.seed, cluster=cluster, progress=progress, on_unreadable=on_unreadable
            )
        with workers(cluster) as spread:
            new = describe_sources(self._tables, sources, total, self.seed, spread, checked_progress(progress))
        return replace(self, **_merged(self.names, self.stamps, sources, new, self.folder, on_unreadable))

    def without(self, images: PathLike | Iterable[PathLike]) -> "Index":
        """An index that leaves out these files."""
        gone = set(map(full_path, [images] if isinstance(images, str | os.PathLike) else images))
        rows = np.flatnonzero([image not in gone for image in self.images])
        require(len(rows), "that would leave no images in the index")
        contents = {name: table.after([], rows).contents() for name, table in self._tables.items()}
        return replace(self, names=tuple(self.names[row] for row in rows), stamps=self.stamps[rows], contents=contents)

    def search(self, image: ImageLike, k: int = 5) -> list[Match]:
        """The `k` best matches, best first. A query that is in the index is its own first match."""
        k, pixels = whole_number("k", k, 1), read_reduced(image)
        scores = self._scorer(*(table.describe(pixels) for table in self._tables.values())).clip(0, 1)
        path = full_path(image) if isinstance(image, str | os.PathLike) else None
        for copy in np.flatnonzero(self.stamps[:, 2] == fingerprint(pixels)).tolist():
            scores[copy] = 3 if self._image(copy) == path else 2  # above any that merely scores 1
        return [Match(self._image(row), min(float(scores[row]), 1.0)) for row in best(scores, k).tolist()]

    def save(self, path: PathLike) -> None:
        """Write the index, whole or not at all. It can be moved together with its images."""
        folder = full_path(path, "..")
        names = tuple(relative_name(image, folder) if isinstance(image, str) else "" for image in self.images)
        write_record(replace(self, folder=folder, names=names), path)

    @classmethod
    def load(cls, path: PathLike) -> "Index":
        require(is_path(path), f"an index is loaded from a path, not from {type(path).__name__}")
        if not Path(path).is_file():
            raise MissingFileError(f"{path}: {'is a folder, not an index' if Path(path).is_dir() else 'no such file'}")
        loaded = read_record(path)
        require(isinstance(loaded, Index), f"{path}: holds a {type(loaded).__name__}, not an index")
        return loaded.found_at(path)

    def found_at(self, path: PathLike) -> "Index":
        """This index, just read from `path`, with its images sought from there."""
        folder = full_path(path, "..")
        return self if folder == self.folder else replace(self, folder=folder)

    def describe(self) -> list[str]:
        """Lines that sum up the index."""
        arrays = [
            value for table in self.contents.values() for value in table.values() if isinstance(value, np.ndarray)
        ]
        return [
            f"Index of {len(self):,} image{'s' * (len(self) > 1)}",
            f"Method: {self.method} ({METHODS[self.method].summary})",
            f"Descriptions: {sum(array.nbytes for array in arrays) / 1e6:.1f} MB",
            f"Seed: {self.seed}",
        ]

    @cached_property
    def images(self) -> tuple[str | int, ...]:
        """Every image, as a `Match` would name it."""
        return tuple(map(self._image, range(len(self))))

    def __len__(self) -> int:
        return len(self.names)

    def _repr_html_(self) -> str:
        from handcraft.report.notebook import model_html

        return model_html(self)

    def __repr__(self) -> str:
        return f"<{self.describe()[0]}, method {self.method}>"

    def __reduce__(self) -> Any:
        contents = {name: dict(table) for name, table in self.contents.items()}
        return Index, (self.method, self.seed, self.learned_from, self.folder, self.names, self.stamps, contents)

    def _image(self, row: int) -> str | int:
        return full_path(self.folder, self.names[row]) if self.names[row] else row

    @cached_property
    def _tables(self) -> dict[str, Table]:
        return {name: kind(**self.contents[name]) for name, kind in METHODS[self.method].tables.items()}

    @cached_property
    def _scorer(self) -> Ranker:
        return METHODS[self.method].scorer(*self._tables.values())


def _merged(
    names: Sequence[str],
    stamps: Array,
    sources: Sequence[Any],
    new: Described,
    folder: str,
    on_unreadable: Reporter | None,
) -> dict[str, Any]:
    """The names, stamps and contents with the sources added in their order. A known file keeps its position."""
    for fault in new.faults:
        if on_unreadable:
            on_unreadable(fault)
        elif names or new.places:
            warnings.warn(f"left out {fault}", HandcraftWarning, stacklevel=3)
    if not names and not new.places:
        raise HandcraftError(f"none of the images could be read; the first: {new.faults[0]}")
    rows: dict[str | int, int] = {name or row: row for row, name in enumerate(names)}
    for row, place in sorted(enumerate(new.places, len(names)), key=lambda pair: pair[1]):
        rows[relative_name(sources[place], folder) if is_path(sources[place]) else row] = row
    kept = np.array(list(rows.values()))
    return {
        "names": tuple(name if isinstance(name, str) else "" for name in rows),
        "stamps": np.concatenate([stamps, new.stamps])[kept],
        "contents": {name: parts[-1].after(parts[:-1], kept).contents() for name, parts in new.batches.items()},
    }
