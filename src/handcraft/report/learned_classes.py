"""What a classifier's features weigh for each class, and the patches behind its visual words."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from handcraft.core.arguments import require
from handcraft.encode.base import Fitted
from handcraft.encode.pooling import FittedPooling
from handcraft.encode.words import BagOfWords
from handcraft.features.hog.feature import HOG
from handcraft.io.images import ImageLike, is_batch, load_image
from handcraft.io.listing import expand_inputs
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import Linear
from handcraft.models.classifier import Classifier
from handcraft.models.preprocessing import Part
from handcraft.report.heat import tinted
from handcraft.report.learned_templates import hog_pictures
from handcraft.report.panels import Panel, Row, cropped, fitted

_MOST_CLASSES, _MOST_IMAGES = 30, 60
_WORDS, _COMMON_WORDS = 8, 40  # shown for a class; shown where no class has weights on words
_PATCH, _ACROSS = 44, 3
_STRIP = 600, 36
_BLANK = np.zeros((256, 256, 3), np.uint8)  # shows how a feature lays out its values


def classifier_rows(model: Classifier, images: Iterable[ImageLike]) -> Iterator[Row]:
    given: list[Any] = list(images) if is_batch(images) else [images]
    sources: list[Any] = []
    for each in given:
        sources += expand_inputs([each]) if isinstance(each, str | os.PathLike) else [each]
    sources = sources[:: 1 + len(sources) // _MOST_IMAGES]
    has_words = any(isinstance(part.feature, FittedPooling) for part in model.parts)
    require(has_words or not sources, "this classifier has no visual words, so it needs no images")
    yield Row(model.describe()[0])
    for part, weights in zip(model.parts, _weights(model), strict=True):
        name = type(part.feature.settings if isinstance(part.feature, Fitted) else part.feature).__name__
        if isinstance(part.feature, FittedPooling) and sources:
            yield from _word_rows(model, part, part.feature, weights, sources)
        elif weights is None:
            yield Row(f"{name}: scored by {type(model.scorer).__name__}, which has no weights to draw")
        elif isinstance(part.feature, HOG) and not part.feature.signed:
            yield Row("HOG: the edges that count for and against each class", _stars(model, part, weights))
        else:
            yield Row(
                f"{name}: each class's weights along the vector (red: for; blue: against)", _strips(model, weights)
            )
    if has_words and not sources:
        yield Row("Give images (--images) to see the patches behind the visual words")
    if len(model.names) > _MOST_CLASSES:
        yield Row(f"{len(model.names) - _MOST_CLASSES} more classes are not drawn")


def _weights(model: Classifier) -> list[Any]:
    """Each part's (classes, length), less the mean over classes, which decides nothing. None unless it is linear."""
    if not isinstance(model.scorer, Linear):
        return [None] * len(model.parts)
    ends = np.cumsum([len(part.describe(_BLANK)) for part in model.parts[:-1]], dtype=int)
    return np.split(model.scorer.weights - model.scorer.weights.mean(axis=0), ends, axis=1)


def _stars(model: Classifier, part: Part, weights: Array) -> list[Panel]:
    hog: Any = part.feature
    return [
        Panel(picture, f"{side} {label}")
        for label, own in zip(model.names[:_MOST_CLASSES], weights, strict=False)
        for side, picture in hog_pictures(hog.as_blocks(own, part.read(_BLANK)), 200).items()
    ]


def _strips(model: Classifier, weights: Array) -> list[Panel]:
    """A vector longer than a strip goes on in further lines, so that every weight is drawn."""
    lines, limit = -(-weights.shape[1] // _STRIP[0]), float(np.quantile(abs(weights), 0.98))
    folded = np.pad(weights, [(0, 0), (0, -weights.shape[1] % lines)]).reshape(len(weights), lines, -1)
    ground = Image.new("L", (_STRIP[0], min(max(lines, _STRIP[1]), _STRIP[0])), 245)
    shown = zip(model.names[:_MOST_CLASSES], folded, strict=False)
    return [Panel(tinted(ground, own, limit), label) for label, own in shown]


def _word_rows(
    model: Classifier, part: Part, feature: FittedPooling, weights: Any, sources: list[Any]
) -> Iterator[Row]:
    def assign(source: ImageLike) -> tuple[Array, Array, Array]:
        pixels = part.read(model.preprocessing(load_image(source, model.bits)))
        words, found = feature.assign(pixels)
        reach = found.sizes[:, None] / 2
        return pixels, words, np.hstack([found.positions - reach, found.positions + reach])

    pictures, words, boxes = zip(*parallel_map(assign, sources), strict=True)
    counts = np.array([np.bincount(each, minlength=feature.settings.words) for each in words])

    def panel(word: int) -> Panel:
        """A patch from each of the images that hold the word most often."""
        tile = Image.new("RGB", (_ACROSS * (_PATCH + 2),) * 2, "white")
        for place, image in enumerate(np.argsort(-counts[:, word])[: _ACROSS**2]):
            if len(own := boxes[image][words[image] == word]):
                patch = fitted(cropped(pictures[image], own[len(own) // 2].tolist()), _PATCH)
                tile.paste(patch, (place % _ACROSS * (_PATCH + 2), place // _ACROSS * (_PATCH + 2)))
        return Panel(tile, f"word {word}")

    totals = counts.sum(axis=0)
    if weights is None or not isinstance(feature.settings, BagOfWords):
        yield Row(
            "The commonest visual words", [panel(word) for word in np.argsort(-totals)[:_COMMON_WORDS] if totals[word]]
        )
        return
    for label, own in zip(model.names[:_MOST_CLASSES], weights, strict=False):
        votes = own.reshape(-1, len(totals)).sum(axis=0) * np.sqrt(totals)
        yield Row(f"{label}: the words that speak most for it", [panel(word) for word in np.argsort(-votes)[:_WORDS]])
