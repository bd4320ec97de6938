"""TIFF as instruments write it, through tifffile."""

import logging
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from handcraft.core.errors import HandcraftError
from handcraft.image.arrays import Stored
from handcraft.image.turns import EXIF_TURNS
from handcraft.io.image_file import ImageHeader, check_size, plain_numbers
from handcraft.kernels.buffers import Array

_GREY = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE
_CHANNELS = dict.fromkeys((*_GREY, PHOTOMETRIC.PALETTE), 1) | {PHOTOMETRIC.RGB: 3}
_PILLOW_MODES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
_CHANNELS |= {photometric: Image.getmodebands(mode) for photometric, mode in _PILLOW_MODES.items()}
_MOST_SAMPLES = 8
_quietly = np.errstate(all="ignore")  # damaged tags overflow as they are parsed

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # the damage that matters is raised here


class Tiff:
    """The pages of an open file, less its thumbnails and masks."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def pages(self) -> Iterator[Any]:
        file, count, seen = self._file, 0, set()
        for page in iter(partial(_quietly(next), iter(file.pages), None), None):
            if page.offset in seen:
                raise HandcraftError("the file is damaged: its pages lead back to an earlier one")
            seen.add(page.offset)
            if not page.is_reduced and not page.is_mask:
                count += 1
                yield page
        file.filehandle.seek(file.pages.next_page_offset)
        if count and any(file.filehandle.read(file.tiff.offsetsize)):
            raise HandcraftError(f"the stack is cut short or damaged after page {count}")
        if not count:
            yield file.pages.first
        if count < (promised := self._promised()):
            raise HandcraftError(f"only {count} of its {promised} images have a page; save it as OME-TIFF or BigTIFF")

    def count(self) -> int:
        """Damage after a page counts as one more, so that it is not passed over."""
        count = 0
        try:
            for _ in self.pages():
                count += 1
        except (ValueError, LookupError, struct.error):
            count += 1
        return max(count, self._promised())

    def header(self, page: Any) -> ImageHeader:
        size = int(page.imagewidth), int(page.imagelength)
        check_size(*size)
        check_size(page.tilewidth, page.tilelength * page.tiledepth)
        if not min(size):
            raise HandcraftError("it has no pixels")
        orientation = page.tags.valueof("Orientation")
        orientation = int(orientation) if orientation in EXIF_TURNS else 1
        return ImageHeader((size[1], size[0]) if orientation >= 5 else size, orientation, "TIFF")

    def read(self, page: Any, path: str) -> Stored:
        turn, depth = EXIF_TURNS[self.header(page).orientation], self._depth(page)
        if page.imagedepth > 1 or page.samplesperpixel > _MOST_SAMPLES:
            raise HandcraftError("it holds a volume or many bands in one page; save them as pages")
        if page.photometric not in _CHANNELS or page.dtype is None:
            raise HandcraftError("its pixels are not grey, RGB, CMYK, Lab or a palette's; a raw file must be developed")
        # tifffile would fill in what is missing with zeros, however large a damaged header makes the image.
        if min(len(page.dataoffsets), len(page.databytecounts)) < math.prod(page.chunked):
            raise HandcraftError("the file is damaged: it lacks some of its strips or tiles")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
        return Stored(np.ascontiguousarray(turn.apply(_as_shown(page, values, depth))), depth, path)

    def _promised(self) -> int:
        """ImageJ gives a stack of over 4 GB only its first page, and tifffile can do the same."""
        file = self._file
        if len(file.pages) > 1:
            return 1
        if '"truncated": true' in file.pages.first.description:
            return int(file.series[0].size // file.pages.first.size)
        return int((file.imagej_metadata or {}).get("images", 1))

    def _depth(self, page: Any) -> int | None:
        if page.dtype != np.uint16:
            return None
        if page.bitspersample != 16:
            return int(page.bitspersample)
        ome = re.search(r'SignificantBits="(9|1[0-5])"', self._file.pages.first.description)
        top = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
        return int(ome[1]) if ome else top.bit_length() if top in (1023, 4095, 16383) else None


@contextmanager
def open_tiff(stream: BinaryIO) -> Iterator[Tiff]:
    # These makers' own layouts are read as plain pages, so that no other file is ever opened.
    with _quietly(tifffile.TiffFile)(stream, name="image.tif", is_lsm=False, is_ndpi=False, is_scanimage=False) as file:
        if not file.pages:
            raise HandcraftError("the file is cut short or damaged: it has no page")
        yield Tiff(file)


def _as_shown(page: Any, values: Array, depth: int | None) -> Array:
    """(h, w, samples) as grey or RGB, with alpha if there is any."""
    photometric, extras = page.photometric, page.extrasamples
    decoded = photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if decoded or (photometric == PHOTOMETRIC.MINISBLACK and values.shape[2] == 3):
        photometric = PHOTOMETRIC.RGB
    channels = _CHANNELS[photometric]
    has_alpha = values.shape[2] > channels and (not extras or extras[0] != EXTRASAMPLE.UNSPECIFIED)
    if values.shape[2] < channels or (photometric in _GREY and values.shape[2] > 1 + has_alpha):
        raise HandcraftError(f"it has {values.shape[2]} bands, which are neither grey nor colour; save them as pages")
    if photometric == PHOTOMETRIC.PALETTE:
        if page.colormap is None:
            raise HandcraftError("its palette is missing")
        palette = (page.colormap >> 8 * (page.colormap.max() > 255)).astype(np.uint8)
        return np.dstack([palette.T[values[..., 0].astype(np.uint16)], values[..., 1 : 1 + has_alpha].astype(np.uint8)])
    if values.dtype.kind == "b" or (values.dtype == np.uint8 and page.bitspersample != 8):
        values = np.rint(values * (255 / (2 ** np.array(page.bitspersample) - 1))).astype(np.uint8)
    values = plain_numbers(values[..., : channels + has_alpha])
    colour, alpha = values[..., :channels], values[..., channels:]
    top = 255 if values.dtype == np.uint8 else 2 ** (depth or 16) - 1 if values.dtype == np.uint16 else 1
    if has_alpha and extras and extras[0] == EXTRASAMPLE.ASSOCALPHA:
        colour = np.minimum(colour * (top / np.where(alpha > 0, alpha, top)), top).astype(values.dtype)
    if photometric == PHOTOMETRIC.MINISWHITE:
        colour = max(top, colour.max()) - colour
    elif photometric in _PILLOW_MODES:
        values = values if top == 255 else np.rint(values * (255 / top)).astype(np.uint8)
        picture = Image.frombytes(_PILLOW_MODES[photometric], values.shape[1::-1], values[..., :channels].tobytes())
        colour, alpha = np.asarray(picture.convert("RGB")), values[..., channels:]
    return np.dstack([colour, alpha]) if has_alpha else colour[..., 0] if colour.shape[2] == 1 else colour
