"""Grouping the images that are copies of each other: re-saved, resized, relit, turned, mirrored or cropped."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from handcraft.core.progress import Progress
from handcraft.datasets.copies.signatures import near_copies, signatures_of
from handcraft.datasets.survey import Survey, survey_images
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_stream
from handcraft.models.index import Index
from handcraft.search.crops import is_crop
from handcraft.search.sources import full_path, read_reduced

_CANDIDATES = 3  # for the image that another was cut from


class Copy(NamedTuple):
    image: Path
    size: tuple[int, int]
    identical: bool  # its pixels are those of the first of its group


def group_copies(files: Sequence[Path], on_unreadable: Callable[[str], None], progress: Progress) -> list[list[Copy]]:
    """Groups of two or more, each with its largest image first."""
    read: list[tuple[Path, Survey]] = []
    for file, survey in zip(files, survey_images(files), strict=True):
        if isinstance(survey, str):
            on_unreadable(survey)
        else:
            read.append((file, survey))
    if not read:
        return []
    thumbnails = np.array([survey.thumbnail for _, survey in read])
    links = near_copies(thumbnails, signatures_of(thumbnails), own=True)
    _, firsts, kinds = np.unique([survey.fingerprint for _, survey in read], return_index=True, return_inverse=True)
    alike = np.column_stack([links.images, links.copies])[links.distinct]  # parts in one fixture are merely alike
    pairs = np.concatenate([alike, np.column_stack([np.arange(len(read)), firsts[kinds]])])
    # Crops take far longer to find, so only the largest of each group takes part.
    by_size = np.argsort([-math.prod(survey.header.size) for _, survey in read], kind="stable")
    leaders = by_size[np.unique(_components(pairs, len(read))[by_size], return_index=True)[1]]
    crops = leaders[np.array(_crops([read[leader][0] for leader in leaders], progress), int).reshape(-1, 2)]
    numbers = _components(np.concatenate([pairs, crops]), len(read))
    groups: dict[int, list[tuple[Path, Survey]]] = {}
    for number, member in zip(numbers.tolist(), read, strict=True):
        groups.setdefault(number, []).append(member)
    return [_largest_first(group) for group in groups.values() if len(group) > 1]


def _components(pairs: Array, count: int) -> Array:
    return connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count)), directed=False)[1]


def _crops(files: Sequence[Path], progress: Progress) -> list[tuple[int, int]]:
    """Pairs of the numbers of a crop and of the image that it was cut from."""
    index = Index.build(files, "words", progress=progress)
    numbers, pairs = {full_path(file): number for number, file in enumerate(files)}, []

    def wholes(file: Path) -> list[int]:
        others = [str(image) for image, _ in index.search(file, 1 + _CANDIDATES, same=True)[1:]]
        return [numbers[other] for other in others if is_crop(read_reduced(file), read_reduced(other))]

    for number, found in enumerate(parallel_stream(wholes, files)):
        progress.status(f"Sought crops among {number + 1:,} of {len(files):,} images")
        pairs += [(number, whole) for whole in found]
    return pairs


def _largest_first(group: list[tuple[Path, Survey]]) -> list[Copy]:
    group.sort(key=lambda member: -math.prod(member[1].header.size))
    return [Copy(file, survey.header.size, survey.fingerprint == group[0][1].fingerprint) for file, survey in group]
