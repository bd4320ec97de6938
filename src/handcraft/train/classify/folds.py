"""Splitting for validation, so that no image is judged by a model that has seen its twin."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.datasets.label_table import Example
from handcraft.datasets.notes import Notes, first_few
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.train.classify.photos import Photos

FOLDS = 5
_SIDE = 36
_LIKENESSES = (0.75, 0.85, 0.93, 0.98, 0.998)  # correlations that make twins, from the loosest
_MOST_SHIFTED = 4000  # images: more are compared only in place


def with_groups(examples: list[Example], groups: Any, notes: Notes) -> list[Example]:
    """The examples with their sources: from a regular expression for file names, or from one value for each."""
    if groups is None:
        return examples
    if isinstance(groups, str | re.Pattern):
        try:
            matches = [re.search(groups, Path(example.name).name) for example in examples]
        except re.error as error:
            raise HandcraftError(f"groups must be a regular expression, such as '^(.+)_': {error}") from None
        names = ["/".join(filter(None, match.groups() or [match[0]])) if match else "" for match in matches]
        if not any(names):
            raise HandcraftError(f"groups: {groups!r} matches no file name, such as {Path(examples[0].name).name}")
    else:
        names = list(map(_group_name, groups)) if isinstance(groups, Iterable) else []
        if len(names) != len(examples):
            raise HandcraftError(f"groups must be a pattern, or one value for each of the {len(examples)} images")
    for example in (example for example, name in zip(examples, names, strict=True) if not name):
        notes.add("Images in no group, each taken as its own source", example.name)
    return [example._replace(group=name) for example, name in zip(examples, names, strict=True)]


def _group_name(group: Any) -> str:
    """A table's empty cell arrives as None or NaN. Such images are in no group, rather than all in one."""
    return "" if group is None or (isinstance(group, float | np.floating) and np.isnan(group)) else str(group)


def find_sources(photos: Photos, notes: Notes) -> Array:
    """A number for each image, which it shares with its group, its copies and its near-duplicates."""
    count = len(photos.pixels)
    named = _joined(count, _equal_pairs([example.group for example in photos.examples]))
    certain = [*enumerate(named.tolist()), *_equal_pairs(photos.fingerprints.tolist())]
    sources = _joined(count, certain)
    if few := [label for label, sizes in zip(photos.labels, _sizes(sources, photos), strict=True) if len(sizes) < 2]:
        raise notes.error(
            f"all images of {first_few(few)} are of one group or copies of one photo; validation needs two sources"
        )
    # Parts in a fixture all look alike. A likeness that merges most of a class is of the class, not of one photo.
    limits = [max(sizes.max(), 0.6 * sizes.sum()) for sizes in _sizes(sources, photos)]
    pairs, likenesses = _alike(photos.pixels)
    for least in _LIKENESSES:
        merged = _joined(count, [*certain, *pairs[likenesses >= least].tolist()])
        if all(sizes.max() <= limit for sizes, limit in zip(_sizes(merged, photos), limits, strict=True)):
            sources = merged
            break
    else:
        notes.add("Images too alike to tell duplicates from other photos, so validation may flatter", f"all {count}")
    for index in np.flatnonzero(sources != named):
        twins = f"{photos.examples[index].name} and {photos.examples[sources[index]].name}"
        notes.add("Near-duplicates, kept on one side of each split", twins)
    return sources


def assign_folds(sources: Array, classes: Array, seed: int) -> Array:
    """Each image's fold. Large sources are placed first, each where its classes are scarcest."""
    owners = np.unique(sources, return_inverse=True)[1]
    counts = np.zeros((owners.max() + 1, classes.max() + 1))
    np.add.at(counts, (owners, classes), 1)
    shares = counts / counts.sum(axis=0)
    filled, folds = np.zeros((FOLDS, counts.shape[1])), np.zeros(len(counts), int)
    order = np.random.default_rng(seed).permutation(len(counts))
    for source in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        lone = ((filled + shares[source] > 1 - 1e-9) & (shares[source] > 0)).any(axis=1)  # would hold a whole class
        folds[source] = np.lexsort((filled.sum(axis=1), (filled @ shares[source]).round(12), lone))[0]
        filled[folds[source]] += shares[source]
    if (filled > 1 - 1e-9).any():
        raise HandcraftError("the groups cannot be split so that every class is always trained on; use smaller groups")
    return np.unique(folds, return_inverse=True)[1][owners]


def _sizes(sources: Array, photos: Photos) -> list[Array]:
    return [np.unique(sources[photos.classes == c], return_counts=True)[1] for c in range(len(photos.labels))]


def _equal_pairs(keys: Sequence[Any]) -> list[tuple[int, int]]:
    firsts: dict[Any, int] = {}
    return [(firsts.setdefault(key, index), index) for index, key in enumerate(keys) if key]


def _joined(count: int, pairs: Sequence[Any]) -> Array:
    """The lowest index that each is linked to."""
    leaders, (first, second) = np.arange(count), np.array(pairs, int).reshape(-1, 2).T
    while not np.array_equal(leaders[first], leaders[second]):
        np.minimum.at(leaders, first, leaders[second])
        np.minimum.at(leaders, second, leaders[first])
        leaders = leaders[leaders]
    return leaders


def _alike(images: list[Array]) -> tuple[Array, Array]:
    """Pairs whose detail correlates, in place, mirrored or slightly shifted, and how well."""
    small = np.array(parallel_map(lambda image: smooth_resize(to_grey(image), (_SIDE, _SIDE)), images), np.float32)
    near, wide = _smoothed(small, 1), _smoothed(small, 4)
    detail = near - wide  # free of the lighting
    if len(images) >= 20:
        detail -= detail.mean(axis=0)  # and of what all images share

    def window(maps: Array, down: int = 0, across: int = 0) -> Array:
        flat = maps[:, 2 + down : _SIDE - 2 + down, 2 + across : _SIDE - 2 + across].reshape(len(maps), -1)
        return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1)

    shifts = [(0, 1), (1, -1), (1, 0), (1, 1)] if len(images) <= _MOST_SHIFTED else []  # either image may be first
    still = window(detail)
    moved = [still, window(detail[:, :, ::-1]), *(window(detail, *shift) for shift in shifts)]

    def compare(rows: slice) -> tuple[Array, Array]:
        best = np.max([still[rows] @ others.T for others in moved], axis=0)
        first, second = np.nonzero(best >= _LIKENESSES[0])
        return np.stack([first + rows.start, second], axis=1), best[first, second]

    pairs, likenesses = zip(*parallel_map(compare, chunks(len(images), 128)), strict=True)
    return np.concatenate(pairs), np.concatenate(likenesses)


def _smoothed(maps: Array, width: float) -> Array:
    places = np.arange(_SIDE, dtype=np.float32)
    weights = np.exp(-np.square((places[:, None] - places) / width))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ maps @ weights.T
