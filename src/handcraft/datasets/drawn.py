"""Labelled scenes that handcraft draws itself, for the demo and for trying things out without a camera."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from handcraft.core.files import PathLike
from handcraft.kernels.buffers import Array


def _ring(corners: int, inner: float = 1.0, turn: float = 0.0) -> Array:
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + turn
    return np.column_stack([np.sin(angles), -np.cos(angles)]) * np.where(np.arange(corners) % 2, inner, 1)[:, None]


_ARROW = np.array([(-1, -0.3), (0.1, -0.3), (0.1, -0.8), (1, 0), (0.1, 0.8), (0.1, 0.3), (-1, 0.3)])
OUTLINES = {
    "triangle": _ring(3),
    "wedge": -_ring(3),
    "square": _ring(4, turn=np.pi / 4),
    "diamond": _ring(4),
    "pentagon": _ring(5),
    "hexagon": _ring(6),
    "disk": _ring(48),
    "star": _ring(10, 0.45),
    "sun": _ring(12, 0.55),
    "spark": _ring(8, 0.35),
    "right arrow": _ARROW,
    "left arrow": -_ARROW,
    "key": np.array(
        [
            (-1, -0.3),
            (-0.4, -0.3),
            (-0.4, -0.1),
            (1, -0.1),
            (1, 0.3),
            (0.7, 0.3),
            (0.7, 0.1),
            (-0.4, 0.1),
            (-0.4, 0.3),
            (-1, 0.3),
        ]
    ),
}


def draw_scene(
    random: np.random.Generator,
    shapes: Sequence[str],
    size: tuple[int, int] = (400, 300),
    sides: tuple[float, float] = (28, 64),
    tilt: float = 6,
) -> tuple[Image.Image, list[tuple[str, Array]]]:
    """Light and dark `shapes` on mottled ground, turned by up to `tilt` degrees, with each one's name and box."""
    coarse = random.normal(128, 22, (size[1] // 24 + 1, size[0] // 24 + 1, 1)) + random.normal(0, 6, 3)
    picture = Image.fromarray(coarse.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen, placed = ImageDraw.Draw(picture), list[tuple[str, Array]]()
    for name in shapes:
        angle = np.radians(random.uniform(-tilt, tilt))
        points = OUTLINES[name] @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        points = (points - points.min(axis=0)) * random.uniform(*sides) / np.ptp(OUTLINES[name], axis=0).max()
        for corner in random.uniform(2, size - points.max(axis=0) - 2, (50, 2)):
            box = np.r_[corner, corner + points.max(axis=0)]
            if all((box[:2] > other[2:]).any() or (box[2:] < other[:2]).any() for _, other in placed):
                colour = (128 + random.choice([-1, 1]) * random.uniform(55, 100) + random.normal(0, 20, 3)).clip(0, 255)
                pen.polygon((points + corner).ravel().tolist(), tuple(colour.astype(int).tolist()))
                placed.append((name, box))
                break
    grain = 4 * random.standard_normal((size[1], size[0], 1), np.float32)
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.7))) + grain
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), placed


def write_scenes(
    folder: PathLike, scenes: Sequence[tuple[Image.Image, list[tuple[str, Array]]]], labels: Sequence[str]
) -> Path:
    """Save scenes as JPEG files, with a COCO file of the boxes or corners of `labels`, and give that file's path."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    images, boxes = [], list[dict[str, object]]()
    for number, (picture, placed) in enumerate(scenes):
        picture.save(Path(folder, name := f"scene-{number:03}.jpg"), quality=92)
        images.append({"id": number, "file_name": name, "width": picture.width, "height": picture.height})
        for label, box in placed:
            if label in labels:
                points = box.reshape(-1, 2)
                corner_and_size = np.r_[points.min(axis=0), np.ptp(points, axis=0)].round(1).tolist()
                boxes.append(
                    {
                        "id": len(boxes) + 1,
                        "image_id": number,
                        "category_id": labels.index(label),
                        "bbox": corner_and_size,
                    }
                    | ({"segmentation": [points.round(1).ravel().tolist()]} if len(points) > 2 else {})
                )
    categories = [{"id": number, "name": label} for number, label in enumerate(labels)]
    path = Path(folder, "annotations.json")
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}), "utf-8")
    return path


PARTS = ("bolt", "key", "hook")
PART_SCALES = 0.85, 1.1
_PART_SIZE = 96, 40
_METALS = {"bolt": (205, 210, 218), "key": (222, 182, 92), "hook": (206, 140, 104)}
_FLAWS = "scratch", "chip", "stain"
_FINE = 3  # parts are drawn this much larger, for smooth edges


def draw_part(name: str) -> Image.Image:
    """One of `PARTS`, lying level on transparency, three times as large as on a tray."""
    part = Image.new("RGBA", (_FINE * _PART_SIZE[0], _FINE * _PART_SIZE[1]), (*_METALS[name], 0))
    pen, metal, clear = ImageDraw.Draw(part), _METALS[name], (*_METALS[name], 0)
    shade = tuple(value * 6 // 10 for value in metal)
    if name == "bolt":
        pen.rounded_rectangle((40, 36, 282, 84), 10, metal)
        pen.rounded_rectangle((6, 10, 58, 110), 10, metal, shade, 3)
        for y in 40, 80:
            pen.line((8, y, 56, y), shade, 3)
        for x in range(130, 275, 15):
            pen.line((x, 36, x + 7, 84), shade, 5)
    elif name == "key":
        teeth = [
            (x, 72 + depth) for x, depth in zip(range(262, 130, -16), (16, 2, 20, 4, 14, 0, 20, 6, 18), strict=True)
        ]
        pen.polygon([(90, 42), (266, 42), (282, 60), *teeth, (90, 90)], metal)
        pen.line((120, 56, 262, 56), shade, 5)
        pen.ellipse((6, 6, 114, 114), metal, shade, 3)
        pen.ellipse((22, 44, 54, 76), clear)
    else:
        pen.arc((174, 6, 282, 114), -110, 150, metal, 22)
        pen.line((60, 60, 180, 60, 214, 18), metal, 22, "curve")
        pen.ellipse((6, 26, 74, 94), clear, metal, 18)
    return part


def draw_tray(
    random: np.random.Generator,
    count: int = 8,
    size: tuple[int, int] = (480, 360),
    scales: tuple[float, float] = PART_SCALES,
) -> tuple[Image.Image, list[tuple[str, Array]]]:
    """Up to `count` of `PARTS` at any angle on a belt, with each one's name and (4, 2) corners."""
    picture, placed = _belt(random, size), list[tuple[str, Array]]()
    taken = np.zeros(size[::-1], bool)
    for name in random.permutation(np.resize(PARTS, count)).tolist():
        angle, scale = random.uniform(-180, 180), random.uniform(*scales)
        turned = draw_part(name).rotate(angle, Image.Resampling.BILINEAR, expand=True)
        width, height = (round(side * scale / _FINE) for side in turned.size)
        turned = turned.resize((width, height), Image.Resampling.BOX)
        covered = np.asarray(turned.getchannel("A").filter(ImageFilter.BoxBlur(4))) > 0
        for x, y in random.integers(0, (size[0] - width, size[1] - height), (30, 2)).tolist():
            if not taken[y : y + height, x : x + width][covered].any():
                taken[y : y + height, x : x + width] |= covered
                picture.paste((20, 26, 30), (x + 2, y + 3), turned.getchannel("A").filter(ImageFilter.BoxBlur(2)))
                picture.paste(turned, (x, y), turned)
                cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
                corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * _PART_SIZE * scale / 2
                placed.append((name, corners @ [[cos, -sin], [sin, cos]] + (x + width / 2, y + height / 2)))
                break
    return _photographed(random, picture), placed


def draw_washer(random: np.random.Generator, flaw: str | None = None) -> Image.Image:
    """A brushed washer on a belt, 192 pixels square. A `flaw` is "scratch", "chip" or "stain"."""
    y, x = np.mgrid[-96:96, -96:96] + random.uniform(-3, 3, (2, 1, 1))
    radius, turn = np.hypot(x, y), random.uniform(0, 2 * np.pi)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    metal = 190 + 22 * np.cos(2 * np.arctan2(y, x) + 1) + random.normal(0, 3, 150)[radius.astype(int)]
    cover, tint = np.minimum(82 - radius, radius - 32), np.array([0.97, 1, 1.04])
    if flaw == "scratch":
        metal -= 70 * (1.5 - abs(along - 56 + across / 3)).clip(0, 1) * (abs(across) < 20)
    elif flaw == "chip":
        cover = np.minimum(cover, np.hypot(along - 85, across) - 11)
    elif flaw == "stain":
        tint = tint - np.exp(-((np.hypot(along - 57, across / 1.5) / 7) ** 2))[..., None] * (0.15, 0.35, 0.55)
    cover = cover.clip(0, 1)[..., None]
    pixels = cover * metal[..., None] * tint + (1 - cover) * np.asarray(_belt(random, (192, 192)))
    return _photographed(random, Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))


def write_samples(folder: PathLike) -> None:
    """The images of the demo and the tutorials: trays/, new-trays/, examples/, washers/ and new-washers/."""
    random = np.random.default_rng(0)
    for name, count in ("trays", 20), ("new-trays", 8):
        write_scenes(Path(folder, name), [draw_tray(random) for _ in range(count)], PARTS)
    Path(folder, "examples").mkdir(exist_ok=True)
    for name in PARTS:
        example, part = _belt(np.random.default_rng(1), (104, 48)), draw_part(name).reduce(_FINE)
        example.paste(part, (4, 4), part)
        example.save(Path(folder, "examples", f"{name}.png"))
    washers = {"washers": 20, "new-washers/good": 6, **{f"new-washers/{flaw}": 2 for flaw in _FLAWS}}
    for name, count in washers.items():
        (place := Path(folder, name)).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            draw_washer(random, place.name if place.name in _FLAWS else None).save(
                place / f"{number:02}.jpg", quality=92
            )


def _belt(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    coarse = random.normal(0, 5, (size[1] // 24 + 1, size[0] // 24 + 1, 1)) + np.array([52, 66, 76])
    return Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def _photographed(random: np.random.Generator, picture: Image.Image) -> Image.Image:
    """In uneven light, and with grain."""
    left, right = random.uniform(0.88, 1.08, 2)
    light = np.linspace(left, right, picture.width, dtype=np.float32)[:, None]
    grain = 3 * random.standard_normal((picture.height, picture.width, 1), np.float32)
    return Image.fromarray((np.asarray(picture) * light + grain).clip(0, 255).astype(np.uint8))
