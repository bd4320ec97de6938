"""A classifier's evidence: what its log odds lose when each tile of the image is hidden.

Its features are pooled, normalised and square-rooted, so that no pixel has a term of its own. Hiding asks the model
itself, and works for every feature and scorer.
"""

import numpy as np

from handcraft.encode.base import Fitted
from handcraft.explanation.result import Explanation
from handcraft.kernels.buffers import Array, frozen
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import decide, softmax
from handcraft.models.classifier import Classifier

_TILES, _ENCODER_TILES = 8, 5  # along a side; an encoder is too slow to ask 64 times
_FADE = 0.25  # of a tile's side


def explain_class(model: Classifier, pixels: Array, label: str | None) -> Explanation:
    framed = model.framing(pixels)
    scores = model.framed_scores(framed)
    probabilities = softmax(scores)
    chosen = int(decide(probabilities, model.alarms)) if label is None else model.labels.index(label)
    rival = next(int(index) for index in np.argsort(-scores) if index != chosen)
    tiles = _ENCODER_TILES if any(isinstance(part.feature, Fitted) for part in model.parts) else _TILES
    grid = min(tiles, framed.shape[0]), min(tiles, framed.shape[1])
    hidden = np.array(parallel_map(lambda at: model.framed_scores(hide(framed, grid, at)), list(np.ndindex(grid))))
    total = float(scores[chosen] - scores[rival])
    heat = total - (hidden[:, chosen] - hidden[:, rival]).reshape(grid)
    heat -= np.median(heat)  # a flat patch is evidence too, wherever it lies, and that says nothing of this image
    x, y, width, height = model.framing.region or (0, 0, pixels.shape[1], len(pixels))
    name, score = model.labels[chosen], float(probabilities[chosen])
    verdict = f"{name} scores {score:.3f}, against {probabilities[rival]:.3f} for {model.labels[rival]}"
    return Explanation(
        name, score, verdict, total, total - float(heat.sum()), (x, y, x + width, y + height), heat, pixels
    )


def hide(framed: Array, grid: tuple[int, int], tile: tuple[int, ...]) -> Array:
    """The image with one tile in its median colour. The rim fades, since a sharp edge would be evidence itself."""
    down, across = (
        ((0.5 - abs((np.arange(side) + 0.5) * count / side - index - 0.5)) / _FADE + 0.5).clip(0, 1)
        for side, count, index in zip(framed.shape, grid, tile, strict=False)
    )
    cover = np.outer(down, across).astype(np.float32).reshape(framed.shape[:2] + (1,) * (framed.ndim - 2))
    fill = np.median(framed[::4, ::4], axis=(0, 1)).astype(np.float32)
    return frozen(np.rint(framed + cover * (fill - framed)), np.uint8)
