"""The scenes of the two triangle examples: upward triangles to find, among other shapes."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

OTHERS = ["down", "square", "disk"] * 3
CORNERS = {
    "up": [(0.5, 0), (1, 1), (0, 1)],
    "down": [(0, 0), (1, 0), (0.5, 1)],
    "square": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "disk": [(0.5 + np.cos(angle) / 2, 0.5 + np.sin(angle) / 2) for angle in np.linspace(0, 2 * np.pi, 48)],
}


def overlaps(box, boxes):
    """The intersection over union of one box with each of several."""
    boxes = np.reshape(boxes, (-1, 4))
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(axis=1)
    return shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) - shared)


def scene(random, triangles=5, others=OTHERS):
    """400×300 pixels of blurred noise with light and dark shapes, and the boxes of the upward triangles."""
    noise = random.normal(128, 60, (300, 400)).clip(0, 255).astype(np.uint8)
    picture, boxes = Image.fromarray(noise).filter(ImageFilter.GaussianBlur(2)), []
    for name in ["up"] * triangles + others:
        while True:
            side = random.uniform(24, 64)
            corner = random.uniform(10, np.array([390, 290]) - side)
            if not overlaps(np.r_[corner - 4, corner + side + 4], boxes).any():
                break
        boxes.append(np.r_[corner, corner + side])
        shade = int(128 + random.choice([-1, 1]) * random.uniform(50, 110))
        ImageDraw.Draw(picture).polygon((corner + side * np.array(CORNERS[name])).ravel().tolist(), shade)
    return picture, np.array(boxes[:triangles])


def count(found, truth):
    """How many objects are matched at an overlap of 0.5, and how many detections are left over."""
    matched = sum(bool((overlaps(box, found) >= 0.5).any()) for box in truth)
    return matched, len(found) - matched
