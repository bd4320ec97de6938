"""What the examples share: their pictures, and how they report."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

TEXTURES = ("brick", "grass", "gravel")


def report(name, ours, published="none"):
    """Print one of our results beside the published one."""
    shown = f"{ours:.3f}" if isinstance(ours, float | np.floating) else ours
    print(f"{name:<52} ours {shown:<9} published {published}")


def panels(pictures, **options):
    """A row of titled pictures."""
    _, axes = plt.subplots(1, len(pictures), figsize=(2.6 * len(pictures), 3.2), layout="constrained")
    for axis, (title, picture) in zip(axes, pictures.items(), strict=True):
        axis.imshow(picture, cmap="gray", **options)
        axis.set_title(title)
        axis.set_axis_off()
    return axes


def save(script):
    """Write the figure into the working directory, named after the script."""
    plt.savefig(name := f"{Path(script).stem}.png")
    plt.close()
    print(f"Wrote {name}")


def patches(image, count, random, side=64):
    corners = random.integers(0, np.array(image.shape) - side + 1, (count, 2))
    return np.array([image[y : y + side, x : x + side] for y, x in corners])


def texture_patches():
    """Training patches from each texture's top half, their labels, and the same for testing from the bottom half."""
    random, images = np.random.default_rng(0), [getattr(data, name)() for name in TEXTURES]
    train = np.concatenate([patches(image[:256], 60, random) for image in images])
    test = np.concatenate([patches(image[256:], 40, random) for image in images])
    return train, np.repeat(TEXTURES, 60), test, np.repeat(TEXTURES, 40)


def faces():
    """200 crops of 25×25 floats, and whether each is a face."""
    return data.lfw_subset(), np.arange(200) < 100


def to_bytes(images):
    return (images * 255).astype(np.uint8)
