"""Checking every image before work starts, and keeping only a few facts about each."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.datasets.copies.signatures import THUMBNAIL_SIDE
from handcraft.image.depth import Levels
from handcraft.io.images import ImageHeader, preview_stored, read_stored
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map

_GREY_TOLERANCE = 4  # lossy formats leave the channels of a grey picture this far apart


class Survey(NamedTuple):
    header: ImageHeader
    colour: bool
    fingerprint: str
    levels: Levels | None  # None if it has 8 bits
    thumbnail: Array  # grey, for finding near-copies


def survey_images(images: Sequence[Path | Array]) -> list[Survey | str]:
    """The survey of each image, or why it cannot be read."""

    def attempt(image: Path | Array) -> Survey | str:
        try:
            return _survey(image)
        except HandcraftError as error:
            return str(error)

    return parallel_map(attempt, images)


def _survey(image: Path | Array) -> Survey:
    if isinstance(image, Path):
        header, stored = preview_stored(image)
    else:
        header, stored = ImageHeader((image.shape[1], image.shape[0]), 1, ""), read_stored(image)
    pixels = stored.pixels()
    require(pixels.size, "the image has no pixels")
    digest = hashlib.sha256(repr(header.size).encode())
    digest.update(np.ascontiguousarray(stored.values).data)
    green = pixels if pixels.ndim == 2 else pixels[..., 1]
    colour = pixels.ndim == 3 and any(
        np.abs(pixels[..., channel].astype(np.int16) - green).max() > _GREY_TOLERANCE for channel in (0, 2)
    )
    thumbnail = np.asarray(
        Image.fromarray(pixels).convert("L").resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
    )
    return Survey(header, colour, digest.hexdigest()[:16], stored.levels, thumbnail)
