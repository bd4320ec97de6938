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
    """Save scenes as JPEG files, with a COCO file of the boxes of `labels`, and give that file's path."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    images, boxes = [], list[dict[str, object]]()
    for number, (picture, placed) in enumerate(scenes):
        picture.save(Path(folder, name := f"scene-{number:03}.jpg"), quality=92)
        images.append({"id": number, "file_name": name, "width": picture.width, "height": picture.height})
        for label, box in placed:
            if label in labels:
                corner_and_size = np.r_[box[:2], box[2:] - box[:2]].round(1).tolist()
                boxes.append(
                    {
                        "id": len(boxes) + 1,
                        "image_id": number,
                        "category_id": labels.index(label),
                        "bbox": corner_and_size,
                    }
                )
    categories = [{"id": number, "name": label} for number, label in enumerate(labels)]
    path = Path(folder, "annotations.json")
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}), "utf-8")
    return path
