"""Grouping the images that are copies of each other: re-saved, resized, relit, turned, mirrored or slightly cropped."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from handcraft.datasets.copies.signatures import near_copies, signatures_of
from handcraft.datasets.survey import Survey, survey_images


class Copy(NamedTuple):
    image: Path
    size: tuple[int, int]
    identical: bool  # its pixels are those of the first of its group


def group_copies(files: Sequence[Path], on_unreadable: Callable[[str], None]) -> list[list[Copy]]:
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
    pairs = np.r_[links.images, np.arange(len(read))], np.r_[links.copies, firsts[kinds]]
    _, numbers = connected_components(coo_array((np.ones(len(pairs[0])), pairs), (len(read),) * 2), directed=False)
    groups: dict[int, list[tuple[Path, Survey]]] = {}
    for number, member in zip(numbers.tolist(), read, strict=True):
        groups.setdefault(number, []).append(member)
    return [_largest_first(group) for group in groups.values() if len(group) > 1]


def _largest_first(group: list[tuple[Path, Survey]]) -> list[Copy]:
    group.sort(key=lambda member: -math.prod(member[1].header.size))
    return [Copy(file, survey.header.size, survey.fingerprint == group[0][1].fingerprint) for file, survey in group]
