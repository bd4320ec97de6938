"""Folders and videos for timing whole commands, made from the collage of photos."""

import av
import numpy as np
from PIL import Image

from benchmarks.harness import photo

_DISTINCT = 200


def write_jpegs(folder, count, size=(640, 480)):
    """Different parts of the collage. Past a few hundred they are links, which spares the disk."""
    folder.mkdir(parents=True)
    collage = photo(size[0] + 700, size[1] + 700, colour=True)
    for number, (left, top) in enumerate(np.random.default_rng(0).integers(0, 700, (count, 2))):
        path = folder / f"{number:06}.jpg"
        if number < _DISTINCT:
            Image.fromarray(collage[top : top + size[1], left : left + size[0]]).save(path, quality=90)
        else:
            path.hardlink_to(folder / f"{number % _DISTINCT:06}.jpg")
    return folder


def write_video(path, count, size=(1280, 720)):
    """A pan over the collage, with a face in view and a camera's noise, as H.264 at 4 Mbit/s."""
    collage, random = photo(size[0] + 700, size[1] + 700, colour=True), np.random.default_rng(0)
    noise = random.integers(-3, 4, (8, size[1], size[0], 1), np.int16)
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", 30, {"preset": "veryfast"})
        stream.width, stream.height, stream.bit_rate = *size, 4_000_000
        for number in range(count):
            left, top = round(80 + 80 * np.sin(number / 25)), round(25 + 25 * np.cos(number / 15))
            pixels = (collage[top : top + size[1], left : left + size[0]] + noise[number % 8]).clip(0, 255)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.astype(np.uint8), "rgb24")))
        container.mux(stream.encode(None))
    return path
