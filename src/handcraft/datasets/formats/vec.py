"""The `.vec` files of `opencv_createsamples`: grey crops of one size, of which only the area is stored."""

import struct
from pathlib import Path

import numpy as np

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.datasets.formats.crops import whole_image
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.io.text import read_bytes

VEC = "vec"
MAX_VEC_BYTES = 1 << 30
MAX_SAMPLES = 2_000_000
_HEADER = struct.Struct("<iihh")


def read_vec(file: Path, window: tuple[int, int] | None, notes: Notes) -> list[RawSample]:
    content = read_bytes(file, MAX_VEC_BYTES)
    promised, area = _HEADER.unpack_from(content)[:2] if len(content) >= _HEADER.size else (0, 0)
    if promised <= 0 or area <= 0:
        raise HandcraftError(f"{file}: not a .vec file, or one without samples")
    if window is None:
        raise HandcraftError(
            f"{file}: it stores only its samples' area, {area} pixels; give their size as --window WxH"
        )
    width, height = (whole_number("window", side, 1) for side in window)
    if width * height != area:
        raise HandcraftError(f"{file}: its samples have {area} pixels, but {width}x{height} has {width * height}")
    stride = 1 + 2 * area  # a zero byte, then int16 pixels
    count = (len(content) - _HEADER.size) // stride
    if count > MAX_SAMPLES:
        raise HandcraftError(f"{file}: it holds {count:,} samples, past the limit of {MAX_SAMPLES:,}")
    if count != promised:
        notes.add("Files with a wrong count, read as they are", f"{file} promises {promised} samples and holds {count}")
    rows = np.frombuffer(content, np.uint8, count * stride, _HEADER.size).reshape(count, stride)
    if rows[:, ::2].any():
        raise HandcraftError(f"{file}: not a .vec file, or a damaged one: its pixels lie outside 0..255")
    places = (f"{file}, sample {number}" for number in range(1, count + 1))
    crops = np.ascontiguousarray(rows[:, 1::2]).reshape(count, height, width)
    return [
        RawSample(VEC, place, crop, boxes=whole_image(place), fractions=True)
        for place, crop in zip(places, crops, strict=True)
    ]
