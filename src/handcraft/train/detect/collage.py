"""Scenes made for sets that have none: small backgrounds tiled together, and crops pasted on backgrounds."""

from collections.abc import Sequence

import numpy as np

from handcraft.data.dataset import Sample
from handcraft.detect.detections import intersections
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array

_CANVAS = 640, 480
_SMALL = 40_000  # pixels
_MOST_SCENES, _MOST_PASTED = 200, 8


def _pixels(sample: Sample, colour: bool) -> Array:
    pixels = sample.pixels()
    if not colour:
        return to_grey(pixels)[..., None]
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def tile_small(backgrounds: Sequence[Sample], colour: bool, random: np.random.Generator) -> list[Sample]:
    """Negative crops hold hardly a window each. Side by side they hold many."""
    small = [sample for sample in backgrounds if sample.size[0] * sample.size[1] < _SMALL]
    tiled = [sample for sample in backgrounds if sample.size[0] * sample.size[1] >= _SMALL]
    waiting = [small[index] for index in random.permutation(len(small))]
    while waiting:
        canvas, y = np.zeros((_CANVAS[1], _CANVAS[0], 3 if colour else 1), np.uint8), 0
        while y < _CANVAS[1]:
            x, lowest = 0, _CANVAS[1]
            while x < _CANVAS[0]:
                pixels = _pixels(waiting.pop() if waiting else small[random.integers(len(small))], colour)
                pixels = pixels[: _CANVAS[1] - y, : _CANVAS[0] - x][:, :: random.choice([1, -1])]
                canvas[y : y + len(pixels), x : x + pixels.shape[1]] = pixels
                x, lowest = x + pixels.shape[1], min(lowest, len(pixels))
            y += lowest
        tiled.append(Sample("tiled backgrounds", canvas, _CANVAS, "", colour=colour))
    return tiled


def paste_crops(
    crops: Sequence[Sample], backgrounds: Sequence[Sample], colour: bool, random: np.random.Generator
) -> list[Sample]:
    """Annotated scenes: each crop at most once, somewhat enlarged, on a background."""
    waiting = [crops[index] for index in random.permutation(len(crops))]
    count = min(max(len(backgrounds), -(-len(crops) // _MOST_PASTED)), _MOST_SCENES)
    each = min(-(-len(crops) // count), _MOST_PASTED)
    scenes = []
    for number in range(count):
        chosen = [waiting.pop() for _ in range(min(each, len(waiting)))]
        ground = _pixels(backgrounds[number % len(backgrounds)], colour)[:1000, :1000]
        largest = np.max([crop.size for crop in chosen] or [(0, 0)], axis=0)
        more = np.maximum(largest * 3 // 2 - ground.shape[1::-1], 0)
        canvas = np.pad(ground, [(0, more[1]), (0, more[0]), (0, 0)], "symmetric")
        taken, boxes, labels = np.zeros((0, 4)), [], []
        for crop in chosen:
            size = (np.array(crop.size) * random.uniform(1, 1.5)).astype(int)
            corners = random.integers(0, canvas.shape[1::-1] - size + 1, (20, 2))
            places = np.hstack([corners, corners + size])
            for x1, y1, x2, y2 in places[~intersections(places, taken).any(axis=1)][:1]:
                pixels = _pixels(crop, colour)
                canvas[y1:y2, x1:x2] = smooth_resize(pixels if colour else pixels[..., 0], (x2 - x1, y2 - y1)).reshape(
                    y2 - y1, x2 - x1, -1
                )
                taken = np.vstack([taken, [x1, y1, x2, y2]])
                boxes.append(crop.boxes[0] * np.tile(size / crop.size, 2) + [x1, y1, x1, y1])
                labels.append(crop.labels[0])
        objects = np.reshape(boxes, (-1, 4))
        # A crop's margin may show more objects, which nobody labelled.
        roomy = np.flatnonzero(
            np.prod(taken[:, 2:] - taken[:, :2], 1) > 2 * np.prod(objects[:, 2:] - objects[:, :2], 1)
        )
        flags = np.arange(len(objects) + len(roomy)) >= len(objects)
        names = (*labels, *(labels[index] for index in roomy))
        size = canvas.shape[1], canvas.shape[0]
        scenes.append(
            Sample("pasted crops", canvas, size, "", np.vstack([objects, taken[roomy]]), names, flags, flags, colour)
        )
    return scenes
