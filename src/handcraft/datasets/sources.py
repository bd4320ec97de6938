"""Which images are copies of one photo, and so must stay on one side of a split."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from handcraft.datasets.survey import THUMBNAIL_SIDE, Survey

_ROBOFLOW_COPY = re.compile(r"([^/\\]+)\.rf\.[0-9A-Za-z]{16,}\.\w+$")
_MIRROR_ERROR = 0.02  # the mean difference that saving again causes, as a share of the image's own contrast
_MAX_NEIGHBOURS = 400  # bounds the search when all images have been given the same brightness
_MAX_MIRRORS = 8  # blank images all mirror one another, and a few links join them as well as all would


def find_sources(names: Sequence[str], surveys: Sequence[Survey]) -> list[str]:
    """For each image, the name of the first among its duplicates, mirror images and Roboflow copies."""
    leaders = list(range(len(names)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for pair in chain(_copies(names, surveys), _mirrored_pairs(surveys)):
        first, second = sorted(map(leader, pair))
        leaders[second] = first
    return [names[leader(index)] for index in range(len(names))]


def _copies(names: Sequence[str], surveys: Sequence[Survey]) -> Iterator[tuple[int, int]]:
    firsts: dict[str, int] = {}
    for index, (name, survey) in enumerate(zip(names, surveys, strict=True)):
        yield firsts.setdefault(survey.fingerprint, index), index
        if ".rf." in name and (copy := _ROBOFLOW_COPY.search(name)):
            yield firsts.setdefault(f"photo {copy[1]}", index), index


def _mirrored_pairs(surveys: Sequence[Survey]) -> Iterator[tuple[int, int]]:
    """Mirroring keeps the mean brightness, so only neighbours in that order need comparing."""
    pixels = np.frombuffer(b"".join(survey.thumbnail for survey in surveys), np.uint8)
    thumbnails = pixels.reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE).astype(np.int16)
    means, allowed = thumbnails.mean((1, 2)), _MIRROR_ERROR * thumbnails.std((1, 2))
    mirrors, rows = np.ascontiguousarray(thumbnails[:, :, ::-1]), thumbnails.mean(2)
    order, links = np.argsort(means, kind="stable"), np.zeros(len(means), int)
    for gap in range(1, min(len(order), _MAX_NEIGHBOURS)):
        first, second = order[:-gap], order[gap:]
        near = (means[second] - means[first] <= allowed[first]) & (links[first] < _MAX_MIRRORS)
        if not near.any():
            return
        for row in (0, -1):  # a cheap test that few other pairs pass
            near &= np.abs(rows[first, row] - rows[second, row]) <= 3 * allowed[first]
        first, second = first[near], second[near]
        alike = np.abs(thumbnails[first] - mirrors[second]).mean((1, 2)) <= allowed[first]
        links[first[alike]] += 1
        yield from zip(first[alike].tolist(), second[alike].tolist(), strict=True)
