"""JPEGs and PNGs that hold 8-bit pixels and nothing that bears on them, decoded straight into an array.

Pillow, which reads all the others, takes longer over a thumbnail's header than the codec takes over its pixels.
"""

import math
import struct

import numpy as np

from handcraft.io.image_file import check_size
from handcraft.kernels.buffers import Array

_FRAMES = b"\xc0\xc1\xc2"  # baseline, extended and progressive
_HARMLESS_SEGMENTS = b"\xe0\xe2\xfe\xdb\xc4\xdd"  # JFIF, colour profile, comment, tables and restart interval
_SCAN = 0xDA
_ANY_SIDE = 1 << 16
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0\0\0\0IEND\xaeB`\x82"
_PNG_FORMS = b"\x08\0\0\0\0", b"\x08\2\0\0\0"  # grey or RGB bytes, not interlaced
_HARMLESS_CHUNKS = b"IDAT", b"pHYs", b"tIME"
PLAIN_STARTS = b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xdb", _PNG_START[:4]


def decode_plain(content: bytes, jpeg_side: int = _ANY_SIDE) -> Array | None:
    """(h, w) or (h, w, 3) uint8. None if it is not plain, not sound, or a JPEG whose sides both reach `jpeg_side`."""
    import imagecodecs

    try:
        if (shape := _jpeg_shape(content)) and min(shape[:2]) < jpeg_side:
            check_size(shape[1], shape[0])
            # Rows that start on a vector's boundary would be written past the cache, which is a tenth slower.
            values = np.ndarray(shape, np.uint8, np.empty(math.prod(shape) + 8, np.uint8), 8)
            imagecodecs.jpeg8_decode(content, out=values)
            return values
        if size := _png_size(content):
            check_size(*size)
            return imagecodecs.spng_decode(content)  # png_decode never frees the pixels of a damaged file
    except (RuntimeError, IndexError, struct.error):  # Pillow bears some damage, and names the rest
        pass
    return None


def _jpeg_shape(content: bytes) -> tuple[int, ...] | None:
    if content[:2] != b"\xff\xd8" or content[-2:] != b"\xff\xd9":  # the codec would fill a truncated one with grey
        return None
    place, shape = 2, None
    while content[place] == 0xFF and (marker := content[place + 1]) != _SCAN:
        if marker in _FRAMES:
            depth, height, width, channels = struct.unpack_from(">BHHB", content, place + 4)
            if shape or depth != 8 or channels not in (1, 3):
                return None
            shape = (height, width) if channels == 1 else (height, width, 3)
        elif marker not in _HARMLESS_SEGMENTS:
            return None
        place += 2 + (content[place + 2] << 8 | content[place + 3])
    return shape if content[place] == 0xFF else None


def _png_size(content: bytes) -> tuple[int, int] | None:
    if not content.startswith(_PNG_START) or not content.endswith(_PNG_END) or content[24:29] not in _PNG_FORMS:
        return None
    place, end = 33, len(content) - len(_PNG_END)
    while place < end and content[place + 4 : place + 8] in _HARMLESS_CHUNKS:
        place += 12 + int.from_bytes(content[place : place + 4])
    return struct.unpack_from(">II", content, 16) if place == end else None
