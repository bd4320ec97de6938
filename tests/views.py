"""Objects seen from several sides, made by bending, turning and relighting photos on shared backgrounds."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates


def view(photo, background, random, size=(640, 480)):
    """`photo` wrapped round a cylinder and laid on `background`, from a random side and under a random lamp."""
    width, height = size
    y, x = (np.mgrid[:height, :width].astype(np.float32) - np.reshape([height / 2, width / 2], (2, 1, 1))) / height
    x, y = x + random.uniform(-0.1, 0.1), y + random.uniform(-0.1, 0.1)
    depth = (1 + random.uniform(-0.5, 0.5) * x + random.uniform(-0.5, 0.5) * y) * random.uniform(0.35, 0.6)
    turned = (x + 1j * y) / depth * np.exp(1j * random.uniform(-np.pi, np.pi))
    across = np.arcsin(np.clip(turned.real, -1, 1)) / 2.4 + random.uniform(-0.2, 0.2)
    down = turned.imag / random.uniform(1.3, 2)
    inside = (abs(turned.real) < 1) & (abs(across) < 0.5) & (abs(down) < 0.5)
    places = [(down[inside] + 0.5) * (photo.shape[0] - 1), (across[inside] + 0.5) * (photo.shape[1] - 1)]
    ground = Image.fromarray(background).convert("RGB").rotate(90 * random.integers(4), expand=True).resize(size)
    scene = np.array(ground, np.float32)
    scene[inside] = np.stack([map_coordinates(photo[..., plane], places, order=1) for plane in range(3)], axis=1)
    lamp = (1 + random.uniform(-0.4, 0.4) * x + random.uniform(-0.4, 0.4) * y) * random.uniform(0.7, 1.15)
    scene = 255 * (scene / 255) ** random.uniform(0.8, 1.25) * lamp[..., None] * random.uniform(0.94, 1.06, 3)
    scene = gaussian_filter(scene, (random.uniform(0.3, 1.2),) * 2 + (0,)) + random.normal(0, 2, (height, width, 1))
    return scene.clip(0, 255).astype(np.uint8)
