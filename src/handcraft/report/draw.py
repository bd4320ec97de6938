"""Drawing detections on their image."""

import zlib

from PIL import Image, ImageDraw

from handcraft.detect.detections import Detections
from handcraft.io.images import ImageLike, load_image
from handcraft.report.fonts import font_of, one_line

_COLOURS = (
    "#00e676",
    "#ffd600",
    "#40c4ff",
    "#ff80ab",
    "#ff9100",
    "#b388ff",
    "#64ffda",
    "#c6ff00",
    "#ff8a80",
    "#ffffff",
)


def draw_detections(image: ImageLike, found: Detections) -> Image.Image:
    """An RGB copy of the image with each box, its label and its score."""
    picture = Image.fromarray(load_image(image)).convert("RGB")
    pen, line = ImageDraw.Draw(picture), max(2, max(picture.size) // 400)
    font = font_of(5 * line + 1)
    for record in reversed(found.records()):
        colour = _COLOURS[zlib.crc32(record["label"].encode(errors="replace")) % len(_COLOURS)]
        pen.rectangle(record["box"], outline=colour, width=line)
        text = f"{one_line(record['label'])} {record['score']:.2f}".lstrip()
        _, _, width, height = pen.textbbox((line, 0), text, font)
        x, y = max(0, min(record["box"][0], picture.width - width - line)), max(0, record["box"][1] - height - 1)
        pen.rectangle((x, y, x + width + line, y + height + 1), fill=colour)
        pen.text((x + line, y), text, "black", font)
    return picture
