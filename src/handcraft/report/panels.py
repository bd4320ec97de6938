"""Laying out captioned pictures in titled rows."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from handcraft.kernels.buffers import Array
from handcraft.report.fonts import Font, font_of, one_line

_GAP, _LINE, _WIDEST = 12, 22, 1300


class Panel(NamedTuple):
    picture: Image.Image
    caption: str = ""


class Row(NamedTuple):
    title: str
    panels: Sequence[Panel] = ()


def fitted(picture: Image.Image | Array, side: int) -> Image.Image:
    """In RGB, with `side` pixels along the longer edge."""
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    width, height = (max(round(each * side / max(picture.size)), 1) for each in picture.size)
    return picture.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2).convert("RGB")


def cropped(pixels: Array, box: Sequence[float]) -> Image.Image:
    """The box (x1, y1, x2, y2), black where it lies beyond the image. Only that part of a large photo is copied."""
    left, top, right, bottom = map(round, box)
    part = Image.new("RGB", (max(right - left, 1), max(bottom - top, 1)))
    inside = pixels[max(top, 0) : max(top + part.height, 0), max(left, 0) : max(left + part.width, 0)]
    if inside.size:
        part.paste(Image.fromarray(inside), (max(-left, 0), max(-top, 0)))
    return part


def lay_out(rows: Sequence[Row]) -> Image.Image:
    """Rows that are too wide go on in further lines."""
    font = font_of(14)
    texts, pictures = [], []
    y, right = _GAP, 0
    for title, panels in rows:
        texts.append(((_GAP, y), text := _shortened(title, font, _WIDEST)))
        x, y, height, right = _GAP, y + _LINE, 0, max(right, 2 * _GAP + int(font.getlength(text)))
        for picture, caption in panels:
            if x > _GAP and x + picture.width > _WIDEST:
                x, y, height = _GAP, y + height, 0
            pictures.append((picture, (x, y)))
            texts.append(((x, y + picture.height + 2), _shortened(caption, font, picture.width + _GAP // 2)))
            x, height = x + picture.width + _GAP, max(height, picture.height + _LINE * bool(caption) + _GAP)
            right = max(right, x)
        y += height
    sheet = Image.new("RGB", (right, y), "white")
    for picture, corner in pictures:
        sheet.paste(picture, corner)
    pen = ImageDraw.Draw(sheet)
    for corner, text in texts:
        pen.text(corner, text, "black", font)
    return sheet


def _shortened(text: str, font: Font, width: int) -> str:
    text = one_line(text)
    while len(text) > 3 and font.getlength(text) > width:
        text = text[:-4] + "..."
    return text
