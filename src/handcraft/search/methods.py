"""The methods of search: the tables that each keeps, and how it scores every image against a query."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from handcraft.kernels.buffers import Array
from handcraft.learn.ranking import best_first
from handcraft.search.diffusion import diffuse
from handcraft.search.feature_table import FeatureTable
from handcraft.search.geometry import check_geometry
from handcraft.search.histograms import SIMILARITIES, HistogramTable
from handcraft.search.inverted import InvertedIndex
from handcraft.search.keypoints import Keypoints, KeypointTable
from handcraft.search.tables import Table
from handcraft.search.vectors import AppearanceTable, VectorTable


class Ranking(NamedTuple):
    """For each image, in 0..1."""

    scores: Array  # give the order. They may be relative to the best, however unlike that is
    likeness: Array  # of the query and this image alone


Ranker = Callable[..., Ranking]  # of a query's description for each table

_CHECKED = 100  # candidates whose geometry is checked
_DIFFUSED = 200
_TRUSTED = 5  # best matches, which start the diffusion and keep their places
_CHANCE_INLIERS = 2
_HALF_SURE_INLIERS = 10
_SURE_INLIERS = 12
_ZOOM_PENALTY = 0.25  # of several views of one place, the one from the query's own distance is the best
_SLIGHT_ZOOM = 0.1  # octaves
_HALF_SURE_COSINE = 0.01  # of tf-idf vectors
_WORDS_WEIGHT = 0.25  # appearance and geometry have 1 each
_ORDER_WEIGHT = 0.03  # enough to keep scores apart


class Method(NamedTuple):
    summary: str
    tables: Mapping[str, type[Table]]
    scorer: Callable[..., Ranker]  # of the tables


def absolute_scores(ranking: Ranking, rows: list[int]) -> Array:
    """For matches in their order: each one's likeness, but never more than that of one before it."""
    likeness = np.minimum.accumulate(ranking.likeness[rows].clip(0, 1))
    return likeness + _ORDER_WEIGHT * (ranking.scores[rows].clip(0, 1) - likeness)


def confirmed(keypoints: Keypoints, table: KeypointTable, scores: Array, count: int) -> Array:
    """Those of the best images whose geometry leaves no doubt that they show the query's object or place."""
    candidates = best_first(scores, max(count, _CHECKED))
    return candidates[check_geometry(keypoints, table, candidates)[0] >= _SURE_INLIERS]


def _by_histogram(name: str, table: HistogramTable) -> Ranker:
    def score(histogram: Array) -> Ranking:
        shared = SIMILARITIES[name](histogram, table.histograms)
        return Ranking(shared, shared)

    return score


def _by_cosine(table: VectorTable | FeatureTable) -> Ranker:
    def score(vector: Array) -> Ranking:
        cosines = table.similarities(vector)
        return Ranking((1 + cosines) / 2, cosines)

    return score


def _by_words(table: KeypointTable) -> Ranker:
    inverted = InvertedIndex(table)

    def score(keypoints: Keypoints) -> Ranking:
        words = _saturated(inverted.similarities(keypoints), _HALF_SURE_COSINE)
        scores = (_WORDS_WEIGHT * words + _geometry(keypoints, table, words)) / (_WORDS_WEIGHT + 1)
        return Ranking(scores, scores)

    return score


def _by_everything(appearance: AppearanceTable, table: KeypointTable) -> Ranker:
    inverted = InvertedIndex(table)

    def score(vector: Array, keypoints: Keypoints) -> Ranking:
        looks = appearance.similarities(vector)
        words = _saturated(inverted.similarities(keypoints), _HALF_SURE_COSINE)
        geometry = _geometry(keypoints, table, looks + words)
        direct = (1 + looks + _WORDS_WEIGHT * words + geometry) / (3 + _WORDS_WEIGHT)
        # What geometry has confirmed needs no support from its neighbours.
        scores = (direct + geometry + (1 - geometry) * _support(appearance, looks, direct)) / 2
        return Ranking(scores, np.maximum(looks, geometry))

    return score


def _saturated(evidence: Array, half: float) -> Array:
    return evidence / (evidence + np.float32(half))


def _geometry(keypoints: Keypoints, table: KeypointTable, promise: Array) -> Array:
    """How surely each image shows the query's object, in 0..1. Only the most promising are looked at."""
    candidates, sureness = best_first(promise, _CHECKED), np.zeros_like(promise)
    inliers, zoom = check_geometry(keypoints, table, candidates)
    nearness = 1 - _ZOOM_PENALTY * _saturated(abs(zoom), _SLIGHT_ZOOM)
    sureness[candidates] = nearness * _saturated(np.maximum(inliers - _CHANCE_INLIERS, 0), _HALF_SURE_INLIERS)
    return sureness


def _support(appearance: AppearanceTable, looks: Array, direct: Array) -> Array:
    """How closely each image is tied to the best matches by chains of similar images, in 0..1."""
    candidates, support = best_first(direct, _DIFFUSED), np.zeros_like(direct)
    if len(candidates) > _TRUSTED:
        start = np.zeros(len(candidates))
        start[:_TRUSTED] = np.maximum(looks[candidates[:_TRUSTED]], 0)
        reached = diffuse(appearance.similarities_among(candidates), start)
        support[candidates] = reached / max(reached.max(), 1e-12)
    support[candidates[:_TRUSTED]] = 1
    return support


METHODS = {
    "auto": Method(
        "shapes, colour, texture and layout, with visual words, a geometric check and diffusion",
        {"appearance": AppearanceTable, "keypoints": KeypointTable},
        _by_everything,
    ),
    **{
        name: Method(f"colour histograms, by {name}", {"histograms": HistogramTable}, partial(_by_histogram, name))
        for name in SIMILARITIES
    },
    "feature": Method("a chosen feature, by cosine", {"vectors": FeatureTable}, _by_cosine),
    "vlad": Method("VLAD of dense RootSIFT", {"vectors": VectorTable}, _by_cosine),
    "words": Method("visual words by tf-idf, with a geometric check", {"keypoints": KeypointTable}, _by_words),
}
METHODS["color"] = METHODS["bhattacharyya"]
