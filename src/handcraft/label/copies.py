"""Proposing the copies of one box, by matching its shape."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftError
from handcraft.detect.geometry import enclosing_boxes, rotations, upright_rectangles
from handcraft.detect.shape.match import match
from handcraft.detect.shape.template import ShapeTemplate
from handcraft.image.grey import to_grey
from handcraft.kernels.buffers import Array
from handcraft.train.shape.template import make_template

SCALES = 0.8, 1.25
SURE, POSSIBLE = 0.7, 0.5  # scores. Between them most matches are false, but the best is mostly true
_SLACK = 0.06  # of a box's shorter side: a hand may cut into the outline


class Example(NamedTuple):
    template: ShapeTemplate
    size: tuple[float, float]  # of its box


def example_of(pixels: Array, rectangle: tuple[float, ...]) -> Example | None:
    """None if the box is too small or too plain to be matched."""
    x, y, width, height, angle = rectangle
    slack = 1 + _SLACK * min(width, height)
    size = math.ceil(width + 4 * slack) + 16, math.ceil(height + 4 * slack) + 16
    axes = rotations(np.array([angle]))[0]
    transform = np.column_stack([axes, (x, y) - axes @ size / 2]).ravel().tolist()
    if math.prod(size) > 4 * pixels.shape[0] * pixels.shape[1]:
        return None
    level = Image.fromarray(to_grey(pixels)).transform(
        size, Image.Transform.AFFINE, transform, Image.Resampling.BICUBIC
    )
    centre, half = np.divide(size, 2), np.array([width, height]) / 2 + slack
    try:
        template = make_template(np.asarray(level), box=(*centre - half, *centre + half), scales=SCALES)
    except HandcraftError:
        return None
    level_of_score = min(max(template.score_level, 1), len(template.counts) - 1)  # at full size, grain would count
    return Example(replace(template, score_level=level_of_score), (width, height))


def find_copies(example: Example, pixels: Array, least: float = SURE) -> tuple[Array, Array]:
    """The example's box as it lies on each copy, (n, 5), and their scores."""
    rectangles, scores, _ = match([example.template], pixels, least)
    rectangles[:, 2:4] *= np.divide(example.size, example.template.size)
    return rectangles, scores


def made_upright(example: Example, rectangles: Array) -> Array:
    """Upright ones that fit each copy as closely as the example's box fits its edges."""
    template, (width, height) = example.template, example.size
    places, contrasts = template.levels[0][:, :2], template.levels[0][:, 4]
    edges = places[contrasts >= np.median(contrasts) / 2] + template.origin - np.divide(template.size, 2)  # not shadows
    margins = np.array([-width, -height, width, height]) / 2 - enclosing_boxes(edges[None])
    zooms = rectangles[:, 2:3] / width
    points = rectangles[:, None, :2] + zooms[:, None] * edges @ rotations(rectangles[:, 4]).swapaxes(1, 2)
    return upright_rectangles(enclosing_boxes(points) + zooms * margins)
