"""Scenes made for sets that have none: small backgrounds tiled together, and crops pasted on backgrounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import intersections
from handcraft.detect.geometry import rotations, shape_boxes, upright_rectangles
from handcraft.image.grey import to_grey
from handcraft.image.smooth_resize import smooth_resize
from handcraft.image.warp import warp
from handcraft.kernels.buffers import Array

_CANVAS = 640, 480
_MOST_PIXELS = 50_000_000  # of the crops that are pasted
_SMALL = 40_000  # pixels
_MOST_SCENES, _MOST_PASTED = 150, 8
_LARGEST_PASTED = 400  # pixels; a larger crop is not enlarged


def channels_last(sample: Sample, colour: bool) -> Array:
    """(rows, columns, 3 or 1)"""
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
                pixels = channels_last(waiting.pop() if waiting else small[random.integers(len(small))], colour)
                pixels = pixels[: _CANVAS[1] - y, : _CANVAS[0] - x][:, :: random.choice([1, -1])]
                canvas[y : y + len(pixels), x : x + pixels.shape[1]] = pixels
                x, lowest = x + pixels.shape[1], min(lowest, len(pixels))
            y += lowest
        tiled.append(Sample("tiled backgrounds", canvas, _CANVAS, "", colour=colour))
    return tiled


def paste_crops(
    crops: Sequence[Sample], backgrounds: Sequence[Sample], colour: bool, random: np.random.Generator, zoom: float = 1.5
) -> list[Sample]:
    """Annotated scenes: each crop at most once, enlarged by up to `zoom`, on a background."""
    most = int(np.clip(_MOST_PIXELS // np.prod(crops[0].size), 1, _MOST_SCENES * _MOST_PASTED))
    order = random.permutation(len(crops))[:most]
    count = min(max(len(backgrounds), -(-len(order) // _MOST_PASTED)), _MOST_SCENES, len(order))
    return [
        _paste([crops[index] for index in part], backgrounds[number % len(backgrounds)], colour, random, zoom)
        for number, part in enumerate(np.array_split(order, count))
    ]


def turned_scene(scene: Sample, degrees: float, roundness: float) -> Sample:
    """Turned anticlockwise, on a canvas that holds all of it. See `shape_boxes` for its objects' `roundness`."""
    turn = rotations(np.array([degrees]))[0]
    size = np.ceil((np.abs(turn) @ scene.size).round(6)).astype(int)
    planes, middle = np.atleast_3d(scene.pixels()).transpose(2, 0, 1), np.divide(scene.size, 2)
    back = np.column_stack([turn.T, middle - turn.T @ size / 2])
    canvas = warp(planes, back[None], tuple(size.tolist()))[0].transpose(1, 2, 0)
    rectangles = upright_rectangles(scene.boxes)
    rectangles[:, :2], rectangles[:, 4] = (rectangles[:, :2] - middle) @ turn.T + size / 2, degrees
    boxes = shape_boxes(rectangles, roundness)
    return replace(scene, image=canvas, size=tuple(size.tolist()), boxes=boxes, outlines=(), fingerprint="")


def _paste(
    crops: Sequence[Sample], background: Sample, colour: bool, random: np.random.Generator, zoom: float
) -> Sample:
    sizes = [
        np.array(crop.size) * random.uniform(1, np.clip(_LARGEST_PASTED / max(crop.size), 1, zoom)) for crop in crops
    ]
    sizes = [np.ceil(size).astype(int) for size in sizes]
    ground = channels_last(background, colour)[:700, :700]
    more = np.maximum(np.max(sizes, axis=0) - ground.shape[1::-1], 0)
    canvas = np.pad(ground, [(0, more[1]), (0, more[0]), (0, 0)], "symmetric")
    taken, marks = np.zeros((0, 4)), []
    for crop, size in zip(crops, sizes, strict=True):
        corners = random.integers(0, canvas.shape[1::-1] - size + 1, (20, 2))
        places = np.hstack([corners, corners + size])
        for x1, y1, x2, y2 in places[~intersections(places, taken).any(axis=1)][:1].tolist():
            pixels = channels_last(crop, colour)
            resized = smooth_resize(pixels if colour else pixels[..., 0], (x2 - x1, y2 - y1))
            canvas[y1:y2, x1:x2] = resized.reshape(y2 - y1, x2 - x1, -1)
            taken = np.vstack([taken, [x1, y1, x2, y2]])
            left, top, right, bottom = crop.boxes[0] * np.tile(size / crop.size, 2) + [x1, y1, x1, y1]
            marks.append(((left, top, right, bottom), crop.labels[0], False))
            if min(left - x1, x2 - right) > (right - left) / 4:  # room for more objects, which nobody labelled
                inset = (right - left) / 4
                marks += [
                    (box, crop.labels[0], True) for box in ((x1, y1, left + inset, y2), (right - inset, y1, x2, y2))
                ]
    boxes, labels, flags = zip(*marks, strict=True)
    size = canvas.shape[1], canvas.shape[0]
    return Sample("pasted crops", canvas, size, "", np.array(boxes), labels, np.array(flags), np.array(flags), colour)
