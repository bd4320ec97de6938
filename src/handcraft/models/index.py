"""A searchable collection of images."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from handcraft.cluster import workers
from handcraft.core.arguments import one_of, require, whole_number
from handcraft.core.errors import HandcraftError, HandcraftWarning, MissingFileError
from handcraft.core.file_kinds import INDEX
from handcraft.core.files import PathLike, is_path, real_path, relative_name, reserving
from handcraft.core.progress import Progress, checked_progress
from handcraft.encode.base import Encoder
from handcraft.features.base import Feature
from handcraft.io.images import ImageLike
from handcraft.kernels.buffers import Array
from handcraft.learn.ranking import best_first
from handcraft.models.base import Model
from handcraft.models.file import read_record, write_record
from handcraft.search.feature_table import FeatureTable
from handcraft.search.filling import SAMPLE, Described, Learned, describe_sources, learn_tables
from handcraft.search.keypoints import KeypointTable
from handcraft.search.methods import METHODS, Ranker, absolute_scores, confirmed
from handcraft.search.sources import (
    NO_FILE,
    Images,
    file_stamp,
    file_state,
    fingerprint,
    full_path,
    home_folder,
    list_sources,
    read_reduced,
    stored_names,
)
from handcraft.search.tables import Table

Reporter = Callable[[str], None]
_MOST_NAMED = 10


class Match(NamedTuple):
    """One result of `Index.search`.

    Attributes:
        image: a file's absolute path, or the id of an image that was given as pixels: how many came before it.
        score: from 0 to 1, which is the very same picture.

    Example:
        >>> image, score = hc.Index.build("photos/").search("query.jpg")[0]
    """

    image: str | int  # a file's absolute path, or the id of an image that was given as pixels: how many came before it
    score: float  # 0..1, where 1 is the very same picture


@dataclass(frozen=True, eq=False, repr=False)
class Index(Model):
    """Finds the images that look like a query or show the same thing. Make one with `build` or `load`.

    It is immutable, and can be pickled and shared between threads.

    Example:
        >>> index = hc.Index.build("photos/")
        >>> best = index.search("query.jpg")[0]
        >>> index.add("more/").save("photos.hci")
    """

    noun: ClassVar[str] = "an index"

    method: str
    seed: int
    learned_from: int  # images in the index when its vocabularies were learned
    folder: str  # a file holds none: it is the file's own
    names: tuple[str, ...]  # relative to `folder`; empty for an image that was given as pixels
    stamps: Array
    contents: Mapping[str, Mapping[str, Any]]  # of the method's tables
    bits: int | None = None  # in use in 16-bit images, if the user said so
    dropped: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # rising ids, which are never used again
    absolute: bool = False  # whether scores say how alike the images are, and not only their order

    def __post_init__(self) -> None:
        one_of("method", self.method, METHODS)
        whole_number("seed", self.seed, 0)
        whole_number("learned_from", self.learned_from, 0)
        require(isinstance(self.names, tuple) and self.names, "it lists no images")
        require(all(isinstance(name, str) for name in (self.folder, *self.names)), "its names are not all text")
        require(set(self.contents) == set(METHODS[self.method].tables), "its tables are not those of its method")
        require(isinstance(self.absolute, bool), "its scale of scores is damaged")
        whole_number("bits", 16 if self.bits is None else self.bits, 8, 16)
        self._freeze(stamps=(np.int64, (len(self), 3)), dropped=(np.int64, (len(self.dropped),)))
        require(len(self._ids) == len(self), "its ids are damaged")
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
        feature: Feature | Encoder | None = None,
        bits: int | None = None,
        cluster: str | None = None,
        progress: Progress | None = None,
        on_unreadable: Reporter | None = None,
    ) -> "Index":
        """Index a folder, or a list of folders, files and arrays.

        Args:
            images: a folder, or a list of folders, files and arrays.
            method: "auto", "vlad", "words", or a distance between colour histograms: "intersection", "chi-squared" or
                "bhattacharyya".
            seed: of the vocabularies.
            feature: any feature or encoder, in place of a method.
            bits: the depth in use in 16-bit images, later ones and queries too. By default each image shows its own.
            cluster: the address of a Dask scheduler, whose workers then describe the images.
            progress: is told how far it is.
            on_unreadable: gets the message of each image that is left out, in place of a warning.
        """
        one_of("method", method, METHODS)
        require(feature is None or method in ("auto", "feature"), "give a method or a feature, not both")
        method, settings = (method, {}) if feature is None else ("feature", {"feature": feature})
        bits = None if bits is None else whole_number("bits", bits, 8, 16)
        seed, sources, progress = whole_number("seed", seed, 0), list_sources(images), checked_progress(progress)
        require(sources, "there are no images to index")
        folder, no_stamps = full_path(), np.empty((0, 3), np.int64)
        with workers(cluster) as spread:
            progress.status("Learning what sets these images apart")
            files = list(map(file_stamp, sources))
            learned = learn_tables(METHODS[method].tables, sources, seed, bits, **settings)
            new = describe_sources(learned, sources, files, len(sources), seed, bits, spread, progress)
        rows = _merged((), no_stamps, sources, new, folder, on_unreadable)
        return cls(method, seed, len(rows["names"]), folder, **rows, bits=bits, absolute=True)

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
        stamps: dict[object, tuple[int, ...]]
        stamps = {path: tuple(stamp[:2]) for path, stamp in zip(self.images, self.stamps.tolist(), strict=True)}
        sources = [new for new in list_sources(images) if not is_path(new) or stamps.get(new) != file_stamp(new)]
        if not sources:
            return self
        total = len(self) + len(sources)
        outgrown = self.learned_from < SAMPLE and total >= 2 * self.learned_from
        if outgrown and all(is_path(path) and file_stamp(path) == stamp for path, stamp in stamps.items()):
            everything: list[Any] = [*self.images, *sources]
            return self._derived(
                self.build(
                    everything,
                    self.method,
                    self.seed,
                    feature=next((t.settings for t in self._tables.values() if isinstance(t, FeatureTable)), None),
                    bits=self.bits,
                    cluster=cluster,
                    progress=progress,
                    on_unreadable=on_unreadable,
                ),
                dropped=self.dropped,
            )
        with workers(cluster) as spread:
            new = describe_sources(
                Learned(self._tables, {}),
                sources,
                list(map(file_stamp, sources)),
                total,
                self.seed,
                self.bits,
                spread,
                checked_progress(progress),
            )
        return self._derived(self, **_merged(self.names, self.stamps, sources, new, self.folder, on_unreadable))

    def without(self, images: PathLike | int | Iterable[PathLike | int]) -> "Index":
        """An index that leaves out these files, or the images with these ids. The others keep their ids."""
        given = images if isinstance(images, Iterable) and not is_path(images) else [images]
        gone = {full_path(each) if is_path(each) else whole_number("an image's id", each, 0) for each in given}
        rows = np.flatnonzero([image not in gone for image in self.images])
        require(len(rows), "that would leave no images in the index")
        return self._derived(
            self,
            names=tuple(self.names[row] for row in rows),
            stamps=self.stamps[rows],
            contents={name: table.after([], rows).contents() for name, table in self._tables.items()},
            dropped=np.union1d(self.dropped, np.delete(self._ids, rows)),
        )

    def search(self, image: ImageLike, k: int = 5, *, same: bool = False, bits: int | None = None) -> list[Match]:
        """The `k` best matches, best first. A query that is in the index is its own first match.

        With `same`, only images that show the same object or place are matches, so there may be none.
        Without it they are the nearest, and an unrelated query shows in its low scores.
        Files that are gone or changed are left out, with a warning. An index that has none of its files at hand still
        names them, with a warning too. `bits` is the depth in use in a 16-bit query, if not the index's.
        """
        k, pixels = whole_number("k", k, 1), read_reduced(image, self.bits if bits is None else bits)
        described = {name: table.describe(pixels) for name, table in self._tables.items()}
        ranking = self._scorer(*described.values())
        scores = ranking.scores.clip(0, 1)
        path = full_path(image) if isinstance(image, str | os.PathLike) else None
        for copy in np.flatnonzero(self.stamps[:, 2] == fingerprint(pixels)).tolist():
            scores[copy] = 3 if self._image(copy) == path else 2  # above any that merely scores 1
        ranked: Iterable[int] = _ranked(scores, k)
        if same:
            table = self.check_confirms()
            sure = np.union1d(confirmed(described["keypoints"], table, scores, k), np.flatnonzero(scores > 1))
            ranked = sure[best_first(scores[sure], len(sure))].tolist()
        stale: list[str] = []
        rows = list(islice(self._current(ranked, stale), k))
        if self.is_apart:
            warnings.warn(
                f"all the index's files are gone from {self.folder}; matches are as they were",
                HandcraftWarning,
                stacklevel=2,
            )
        if stale:
            named = ", ".join(stale[:_MOST_NAMED]) + ", ..." * (len(stale) > _MOST_NAMED)
            warnings.warn(
                f"left out {len(stale):,} of the matches until the index is renewed: {named}",
                HandcraftWarning,
                stacklevel=2,
            )
        if self.absolute:
            others = [row for row in rows if scores[row] <= 1]
            scores[others] = absolute_scores(ranking, others)
        return [Match(self._image(row), min(float(scores[row]), 1.0)) for row in rows]

    def check_confirms(self) -> KeypointTable:
        """What `search` needs for `same`, or an error that says which methods have it."""
        if not isinstance(table := self._tables.get("keypoints"), KeypointTable):
            raise HandcraftError(
                f"only an index by auto or words can tell the same thing; this one is by {self.method}"
            )
        return table

    def save(self, path: PathLike) -> None:
        """Write the index, whole or not at all. It can be moved together with its images.

        If it came from that file, and another program has saved there since, it is refused: their images would be lost.
        """
        with reserving(path, INDEX):
            now = file_stamp(target := real_path(path))
            if now not in (NO_FILE, self._versions.get(target, now)):
                raise HandcraftError(f"{path}: has changed since it was loaded; load it again, and add to that")
            write_record(replace(self, folder="", names=stored_names(self.images, path)), path, INDEX)
            self._versions[target] = file_stamp(target)

    @classmethod
    def load(cls, path: PathLike) -> "Index":
        """Read an index that `save` wrote. Its images are sought from where the file now lies."""
        require(is_path(path), f"an index is loaded from a path, not from {type(path).__name__}")
        if not Path(path).is_file():
            raise MissingFileError(f"{path}: {'is a folder, not an index' if Path(path).is_dir() else 'no such file'}")
        loaded = read_record(path)
        require(isinstance(loaded, Index), f"{path}: holds a model, not an index")
        return loaded.found_at(path)

    def found_at(self, path: PathLike) -> "Index":
        """This index, just read from `path`, with its images sought from there."""
        found = replace(self, folder=home_folder(self.names, path))
        found._versions[real_path(path)] = file_stamp(path)
        return found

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

    @cached_property
    def is_apart(self) -> bool:
        """Whether it has files and none is there, as when it was copied alone or their disk is not mounted."""
        return any(self.names) and all(
            file_stamp(self._image(row)) == NO_FILE for row in range(len(self)) if self.names[row]
        )

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{self.describe()[0]}, method {self.method}>"

    def __reduce__(self) -> Any:
        contents = {name: dict(table) for name, table in self.contents.items()}
        rows = self.names, self.stamps, contents, self.bits, self.dropped, self.absolute
        return Index, (self.method, self.seed, self.learned_from, self.folder, *rows)

    def _derived(self, index: "Index", **changes: object) -> "Index":
        """`index` with those changes, as a later version of this one."""
        made = replace(index, **changes)  # type: ignore[arg-type]
        vars(made)["_versions"] = self._versions
        return made

    def _image(self, row: int) -> str | int:
        return full_path(self.folder, self.names[row]) if self.names[row] else int(self._ids[row])

    def _current(self, rows: Iterable[int], stale: list[str]) -> Iterator[int]:
        for row in rows:
            image = self._image(row)
            checked = isinstance(image, str) and not self.is_apart
            if checked and (state := file_state(str(image), self.stamps[row].tolist(), self.bits)):
                stale.append(f"{image} is {state}")
            else:
                yield row

    @cached_property
    def _ids(self) -> Array:
        return np.setdiff1d(np.arange(len(self) + len(self.dropped)), self.dropped, assume_unique=True)

    @cached_property
    def _versions(self) -> dict[Path, tuple[int, int]]:
        """The stamps of the files that this index, or one that it grew from, was last loaded from or saved to."""
        return {}

    @cached_property
    def _tables(self) -> dict[str, Table]:
        return {name: kind(**self.contents[name]) for name, kind in METHODS[self.method].tables.items()}

    @cached_property
    def _scorer(self) -> Ranker:
        return METHODS[self.method].scorer(*self._tables.values())


def _ranked(scores: Array, k: int) -> Iterator[int]:
    """All rows, best first. Those after the first `k` are sorted only if they are needed."""
    yield from best_first(scores, k).tolist()
    yield from best_first(scores, len(scores))[k:].tolist()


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
