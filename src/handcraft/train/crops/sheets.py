"""Crops laid out on sheets, each fading into a background, so that no crop's edge tells an object from the rest."""

import math
from collections.abc import Sequence

import numpy as np

from handcraft.datasets.dataset import Sample
from handcraft.image.smooth_resize import smooth_resize
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import chunks, parallel_map
from handcraft.train.detect.collage import channels_last
from handcraft.train.two_stage.photos import Photo

_LARGEST_SIDE = 56  # of a square with an object's area, on a sheet
_ZOOMS = 0.6, 1.2  # small objects are blurred, and the detector must know them so too
_SHARPENING = -0.5, 1.5  # crops were shrunk smoothly, whereas a large object in a photo is seen crisply
_AROUND = 0.6  # what a cell shows beyond its object, as a share of that side
_FADES = 0.05, 0.6  # the distances over which a crop gives way to the background, likewise
_FEWEST_CELLS, _SHEET_CELLS = 1500, 48


def lay_out(
    crops: Sequence[Photo], backgrounds: Sequence[Sample], colour: bool, random: np.random.Generator
) -> list[Photo]:
    """Each crop once, or on several backgrounds if there are few."""
    order = np.resize(random.permutation(len(crops)), max(len(crops), _FEWEST_CELLS))
    parts = chunks(len(order), _SHEET_CELLS)

    def sheet(job: tuple[slice, np.random.Generator]) -> Photo:
        part, own = job
        grounds = [channels_last(backgrounds[index], colour) for index in own.integers(len(backgrounds), size=3)]
        chosen = [crops[index] for index in order[part]]
        cells = [_cell(crop.sample, crop.rectangles[0], grounds[own.integers(3)], own) for crop in chosen]
        return _sheet(cells, np.concatenate([crop.classes for crop in chosen]), colour)

    return parallel_map(sheet, list(zip(parts, random.spawn(len(parts)), strict=True)))


def _cell(crop: Sample, rectangle: Array, ground: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Its pixels, and the object's rectangle in them."""
    side = math.sqrt(np.prod(crop.boxes[0, 2:] - crop.boxes[0, :2]))
    zoom = min(_LARGEST_SIDE / side, 1) * random.uniform(*_ZOOMS)
    size = np.maximum(np.rint(np.multiply(crop.size, zoom)), 1).astype(int)
    pixels = channels_last(crop, colour := ground.shape[2] == 3)
    pixels = smooth_resize(pixels if colour else pixels[..., 0], tuple(size.tolist())).reshape(size[1], size[0], -1)
    pixels = _sharpened(pixels, max(random.uniform(*_SHARPENING), 0))
    box, side = crop.boxes[0] * np.tile(size / crop.size, 2), side * zoom
    x, y = (np.arange(int(box[axis] - _AROUND * side), int(box[axis + 2] + _AROUND * side)) for axis in (0, 1))
    beyond = np.maximum(np.maximum(-x, x + 1 - size[0]), np.maximum(-y, y + 1 - size[1])[:, None])
    share = (beyond / (side * random.uniform(*_FADES))).clip(0, 1)[..., None]
    left, top = random.integers(ground.shape[1::-1])
    faded = _reflected(pixels, x, y) * (1 - share) + _reflected(ground, x + left, y + top) * share
    return np.rint(faded).astype(np.uint8), rectangle * [*np.tile(size / crop.size, 2), 1] - [x[0], y[0], 0, 0, 0]


def _sharpened(pixels: Array, amount: float) -> Array:
    padded = np.pad(pixels.astype(np.float32), ((1, 1), (1, 1), (0, 0)), "edge")
    around = (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4
    return np.asarray((pixels + amount * (pixels - around)).clip(0, 255))


def _reflected(pixels: Array, x: Array, y: Array) -> Array:
    """Those columns and rows of an image that goes on as its own mirror images."""
    rows, columns = (
        np.minimum(places % (2 * side), (-1 - places) % (2 * side))
        for places, side in zip((y, x), pixels.shape, strict=False)
    )
    return pixels[rows[:, None], columns]


def _sheet(cells: Sequence[tuple[Array, Array]], classes: Array, colour: bool) -> Photo:
    height, width, _ = np.max([pixels.shape for pixels, _ in cells], axis=0)
    canvas = np.vstack([_reflected(pixels, np.arange(width), np.arange(height)) for pixels, _ in cells])
    rectangles = np.array([rectangle for _, rectangle in cells])
    rectangles[:, 1] += height * np.arange(len(cells))
    sample = Sample("crops", canvas, (int(width), len(canvas)), "", colour=colour)
    return Photo(sample, rectangles, classes, np.zeros((0, 4)))
