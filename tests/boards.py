"""Synthetic photos of wooden boards, good or faulty, under the light of the studio or of the line."""

import numpy as np
from PIL import Image, ImageDraw


def _noise(random, rows, columns, side):
    coarse = Image.fromarray(random.standard_normal((rows, columns), np.float32))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))


def board(kind, random, side=128):
    grain = (
        10 * _noise(random, side // 3, 6, side) + 6 * _noise(random, 8, 8, side) + 4 * _noise(random, side, side, side)
    )
    marks = Image.new("L", (side, side))
    start = random.uniform(0.25, 0.75, 2) * side
    if kind == "crack":
        angles = random.uniform(0, 2 * np.pi) + random.normal(0, 0.3, 6).cumsum()
        path = start + 5 * np.stack([np.cos(angles), np.sin(angles)], axis=1).cumsum(axis=0)
        ImageDraw.Draw(marks).line([tuple(point) for point in path], 255)
    elif kind == "knot":
        ImageDraw.Draw(marks).circle(tuple(start), random.uniform(3, 7), 200)
    shade = (random.uniform(135, 165) + grain) * (1 - 0.4 * np.asarray(marks) / 255)
    return (shade[..., None] * (1.15, 1, 0.7)).clip(0, 255).astype(np.uint8)


def on_the_line(image, random):
    """Dimmer, bluer, lit from one side, and with the noise of a higher gain."""
    lamp = np.linspace(0.5, 1.1, image.shape[1])[:, None] * (0.8, 1, 1.25)
    return (255 * (image / 255) ** 1.6 * lamp + random.normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8)


def boards(counts, seed=0, side=128):
    """Images and their labels."""
    random = np.random.default_rng(seed)
    labels = [kind for kind, count in counts.items() for _ in range(count)]
    return [board(kind, random, side) for kind in labels], labels


def save_in_folders(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"board{index // 2}_{index}.png")
    return folder
