"""Which images are near-copies or of one group, and so must stay on one side of a split."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.copies.signatures import Links
from handcraft.datasets.dataset import Sample
from handcraft.datasets.notes import Notes
from handcraft.kernels.buffers import Array

_ROBOFLOW_COPY = re.compile(r"([^/\\]+)\.rf\.[0-9A-Za-z]{16,}\.\w+$")
NEAR_COPIES = "Near-duplicates, kept on one side of each split"
TOO_ALIKE = "Images too alike to keep all near-copies together, so validation may flatter"
_MOST = 0.8  # of a class: a larger group leaves nothing to validate with
_PIECES = 3  # into which such a group is cut, at least


class _Groups:
    """Disjoint sets of images, each led by its first."""

    def __init__(self, count: int) -> None:
        self._leaders, self._sizes = list(range(count)), [1] * count

    def leader(self, index: int) -> int:
        leaders = self._leaders
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    def leaders(self) -> Array:
        return np.array([self.leader(index) for index in range(len(self._leaders))])

    def join(self, one: int, other: int, most: float = np.inf) -> None:
        first, second = sorted((self.leader(one), self.leader(other)))
        if first != second and self._sizes[first] + self._sizes[second] <= most:
            self._leaders[second] = first
            self._sizes[first] += self._sizes[second]


def find_sources(samples: Sequence[Sample], links: Links, notes: Notes) -> tuple[Array, Array]:
    """The first image of each one's source, and which images cannot be told from most of their class."""
    groups = _certain_groups(samples)
    certain, everything = groups.leaders(), _certain_groups(samples)
    for image, copy in zip(links.images.tolist(), links.copies.tolist(), strict=True):
        everything.join(image, copy)
    joined, labels = everything.leaders().tolist(), [sample.label for sample in samples]
    totals = Counter(labels)
    # The likeness of most of a class is that of a fixture, or of one long video. Only its closest links are kept.
    shares = Counter(zip(joined, labels, strict=True))
    large = {leader for (leader, label), count in shares.items() if count > max(_MOST * totals[label], 1)}
    crowded = np.isin(joined, list(large))
    order = links.distances.argsort(kind="stable")
    for image, copy, distinct in zip(
        *(each[order].tolist() for each in (links.images, links.copies, links.distinct)), strict=True
    ):
        if not crowded[image]:
            groups.join(image, copy)
        elif distinct:
            groups.join(image, copy, min(totals[labels[image]], totals[labels[copy]]) / _PIECES)
    sources = groups.leaders()
    for index in np.flatnonzero(crowded & (certain != joined)).tolist():
        notes.add(TOO_ALIKE, samples[index].name)
    for index in np.flatnonzero(sources != _certain_groups(samples, copies=False).leaders()).tolist():
        notes.add(NEAR_COPIES, f"{samples[index].name} and {samples[sources[index]].name}")
    crowded[links.images[links.distinct]] = False
    return sources, crowded


def _certain_groups(samples: Sequence[Sample], *, copies: bool = True) -> _Groups:
    groups, firsts = _Groups(len(samples)), dict[tuple[int, str], int]()
    for index, sample in enumerate(samples):
        photo = _ROBOFLOW_COPY.search(sample.name) if ".rf." in sample.name else None
        # Class folders often number their photos alike.
        keys = sample.group, sample.fingerprint, f"{sample.label}/{photo[1]}" if photo else ""
        for key in enumerate(keys if copies else keys[:1]):
            if key[1]:
                groups.join(firsts.setdefault(key, index), index)
    return groups


def named_groups(files: Sequence[str], groups: Any, notes: Notes) -> list[str]:
    """Each image's group: from a regular expression for file names, or from one value for each."""
    if isinstance(groups, str | re.Pattern):
        try:
            matches = [re.search(groups, Path(file).name) for file in files]
        except re.error as error:
            raise HandcraftError(f"groups must be a regular expression, such as '^(.+)_': {error}") from None
        names = ["/".join(filter(None, match.groups() or [match[0]])) if match else "" for match in matches]
        if not any(names):
            raise HandcraftError(f"groups: {groups!r} matches no file name, such as {Path(files[0]).name}")
    else:
        names = list(map(_group_name, groups)) if isinstance(groups, Iterable) else []
        if len(names) != len(files):
            raise HandcraftError(f"groups must be a pattern, or one value for each of the {len(files)} images")
    for file in (file for file, name in zip(files, names, strict=True) if not name):
        notes.add("Images in no group, each taken as its own source", file)
    return names


def _group_name(group: Any) -> str:
    """A table's empty cell arrives as None or NaN. Such images are in no group, rather than all in one."""
    return "" if group is None or (isinstance(group, float | np.floating) and np.isnan(group)) else str(group)
