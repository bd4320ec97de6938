"""Checking every image before work starts, and keeping only a few facts about each."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftError
from handcraft.image.arrays import as_pixels
from handcraft.io.images import ImageHeader, read_preview
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map

THUMBNAIL_SIDE = 12
_GREY_TOLERANCE = 4  # lossy formats leave the channels of a grey picture this far apart
_CAMERA_DEPTHS = (8, 10, 12, 14, 16)


class Survey(NamedTuple):
    header: ImageHeader
    colour: bool
    fingerprint: str
    peak: int | None  # the largest value of a 16-bit file
    thumbnail: bytes  # grey, for finding mirror images; empty unless asked for


def survey_images(images: Sequence[Path | Array], *, thumbnails: bool) -> list[Survey | str]:
    """The survey of each image, or why it cannot be read."""

    def attempt(image: Path | Array) -> Survey | str:
        try:
            return _survey(image, thumbnails)
        except HandcraftError as error:
            return str(error)

    return parallel_map(attempt, images)


def depth_of(peak: int) -> int:
    """The smallest depth that cameras use and that holds `peak`."""
    return next(bits for bits in _CAMERA_DEPTHS if peak < 2**bits)


def _survey(image: Path | Array, with_thumbnail: bool) -> Survey:
    if isinstance(image, Path):
        header, values = read_preview(image)
    else:
        header, values = ImageHeader((image.shape[1], image.shape[0]), 1, ""), image
    peak = None
    if values.dtype == np.uint16:
        peak = int((values[..., :3] if values.ndim == 3 else values).max())
    try:
        pixels = as_pixels(values, None if peak is None else depth_of(peak))
    except HandcraftError as error:
        raise HandcraftError(f"{image}: {error}") from None
    digest = hashlib.sha256(repr(header.size).encode())
    digest.update(np.ascontiguousarray(values).data)
    green = pixels if pixels.ndim == 2 else pixels[..., 1]
    colour = pixels.ndim == 3 and any(
        np.abs(pixels[..., channel].astype(np.int16) - green).max() > _GREY_TOLERANCE for channel in (0, 2)
    )
    thumbnail = b""
    if with_thumbnail:
        small = Image.fromarray(pixels).convert("L").resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
        thumbnail = small.tobytes()
    return Survey(header, colour, digest.hexdigest()[:16], peak, thumbnail)
