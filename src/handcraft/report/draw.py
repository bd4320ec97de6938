"""Drawing detections on their image."""

import zlib
from collections import Counter
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from handcraft.core.arguments import require
from handcraft.detect.detections import Detections, intersections
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.report.fonts import font_of, one_line

_COLOURS = ("#00e676", "#ffd600", "#40c4ff", "#ff5cb0", "#ff9100", "#b388ff", "#18ffff", "#c6ff00", "#ff5252")
_FEW = 5  # so few objects all get a label, however small they are
_MOST_LABELS = 300


def draw_detections(image: ImageLike, found: Detections, *, count: bool = True) -> Image.Image:
    """An RGB copy of the image with each object's outline in its class's colour, and its label where that fits.

    Args:
        image: a path, or an array (h, w) or (h, w, 3).
        found: from `detect`. A model that turns gives turned rectangles, with an arrow along their angle.
        count: write the number of objects of each class in the bottom left corner.

    Example:
        >>> hc.draw_detections("team.jpg", hc.load("face").detect("team.jpg")).save("faces.png")
    """
    require(isinstance(found, Detections), f"found must be the Detections of `detect`, not {type(found).__name__}")
    picture = Image.fromarray(load_image(image)).convert("RGB")
    if not len(found):
        return picture
    pen, labels, corners = ImageDraw.Draw(picture), found.labels.tolist(), found.corners
    colours, unit = _colours(labels), max(max(picture.size) / 640, 1)  # pixels to one on a screen
    usual = np.median((found.boxes[:, 2:] - found.boxes[:, :2]).min(axis=1))
    line = round(unit * (2 if usual > 40 * unit else 1))
    for label, own in zip(labels[::-1], corners[::-1], strict=True):
        draw_outline(pen, own, colours[label], line, arrow=found.rectangles is not None)
    font, taken = font_of(round(11 * unit)), [np.zeros(4)]
    height, gap = round(14 * unit), round(2 * unit)

    def write(text: str, x: float, y: float, colour: str) -> float:
        right = x + font.getlength(text) + 2 * gap
        pen.rectangle((x, y, right, y + height - 1), fill=colour)
        pen.text((x + gap, y + height / 2), text, "black", font, "lm")
        taken.append(np.array([x, y, right, y + height]))
        return right

    if count and picture.height >= 6 * height:
        counts, x = Counter(labels).most_common(), 0.0
        entries = [(f"{one_line(label)[:40]}: {number}".lstrip(": "), colours[label]) for label, number in counts]
        for text, colour in [(f"{len(found)} in all", "white")] * (len(counts) > 1) + entries:
            if not x or x + font.getlength(text) + 2 * gap <= picture.width:
                x = write(text, x, picture.height - height, colour)
    for index, (left, top, right, _) in enumerate(found.boxes[:_MOST_LABELS].tolist()):
        score, others = f"{found.scores[index]:.2f}", np.delete(found.boxes, index, axis=0)
        for text in (f"{one_line(labels[index])} {score}".lstrip(), score):
            width = font.getlength(text) + 2 * gap
            start = corners[index, corners[index, :, 1].argmin(), 0].clip(left, max(right - width, left))
            x, y = max(0, min(start, picture.width - width)), max(0, top - height)
            place = np.array([[x, y, x + width, y + height]])
            fits = len(found) <= _FEW or (width <= 1.2 * (right - left) and not intersections(place, others).any())
            if fits and not intersections(place, np.array(taken)).any():
                write(text, x, y, colours[labels[index]])
                break
    return picture


def draw_outline(pen: ImageDraw.ImageDraw, points: Array, colour: str, width: int, *, arrow: bool = False) -> None:
    """A closed outline (n, 2). `arrow` is for a rectangle's corners: it points out of the object's own right side."""
    points = points - 0.5  # Pillow counts from the first pixel's centre
    pen.line(np.rint([*points, *points[:2]]).ravel().tolist(), colour, width, joint="curve")
    if arrow:
        middle, side = (points[1] + points[2]) / 2, points[2] - points[1]
        length = max(float(np.hypot(*side)), 1e-9)
        half = side / length * min(length / 2, 3 + 2 * width)
        pen.polygon(np.ravel([middle - half, middle + half[::-1] * (1.5, -1.5), middle + half]).tolist(), colour)


def _colours(labels: Iterable[str]) -> dict[str, str]:
    """A class keeps its colour from one picture to the next, unless another in this picture has it."""
    colours: dict[str, str] = {}
    for label in sorted(set(labels)):
        first = zlib.crc32(label.encode(errors="replace")) % len(_COLOURS)
        free = (each for each in _COLOURS[first:] + _COLOURS[:first] if each not in colours.values())
        colours[label] = next(free, _COLOURS[first])
    return colours
