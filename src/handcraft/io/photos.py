"""Every image format but TIFF, through Pillow."""

import importlib
import io
import math
import re
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from handcraft.core.errors import HandcraftError, import_extra
from handcraft.image.arrays import Stored
from handcraft.image.turns import EXIF_TURNS
from handcraft.io.image_file import ImageHeader, check_size, plain_numbers
from handcraft.io.listing import IMAGE_FORMATS
from handcraft.kernels.buffers import Array, scratch

_PLUGINS = {name: name.title() for name in ("JPEG", "PNG", "PPM", "BMP", "GIF")}
_PLUGINS |= {"WEBP": "WebP", "JPEG2000": "Jpeg2K", "AVIF": "Avif"}
_HEIC = re.compile(rb"....ftyp(?:....){0,12}?he[iv][cxms]", re.DOTALL)
_DIRECT = ("JPEG", "MPO", "PNG")
_PNG_ORIENTATION = re.compile(rb"eXIf|XML:com\.adobe\.xmp|Raw profile type exif")
_PNG_TAIL = 1 << 17  # bytes at a PNG's end in which metadata that follows the pixels is sought
_NETPBM = re.compile(rb"P([2356])(?:(?:\s|#[^\r\n]*+)++(\d++)){3}\s")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def open_photo(stream: BinaryIO) -> Any:
    """As `Image.open`, whose own limit refuses a 200-megapixel photo and can be lifted only for the whole program."""
    start = stream.read(64)
    stream.seek(0)
    if not start:
        raise HandcraftError("the file is empty")
    picture = import_extra("pillow_heif", "heic", "reading HEIC").HeifImageFile(stream) if _HEIC.match(start) else None
    picture = picture or _identified(stream, start)
    check_size(*picture.size)
    return picture


def photo_header(picture: Any) -> ImageHeader:
    # Asking a PNG for an orientation that it has not shown yet decodes all of it.
    orientation = _orientation(picture) if picture.format != "PNG" or _may_be_turned(picture) else 1
    size = (picture.height, picture.width) if orientation >= 5 else picture.size
    return ImageHeader(size, orientation, picture.format)


def count_frames(picture: Any) -> int:
    """Of an animation. The further pictures of a phone's JPEG or HEIC are maps of depth or gain."""
    return 1 if picture.format in ("MPO", "HEIF") else int(getattr(picture, "n_frames", 1))


def read_photo(picture: Any, stream: BinaryIO, path: str) -> Stored:
    """A picture from `open_photo`, with its stream."""
    if deep := _deep(picture, stream):
        values, depth = deep
        turn = EXIF_TURNS[photo_header(picture).orientation]
        return Stored(np.ascontiguousarray(turn.apply(values)), depth, path)
    if picture.mode == "RGB" and picture.format in _DIRECT and "transparency" not in picture.info:
        return Stored(_decoded_directly(picture), None, path)
    return Stored(upright_values(picture), None, path)


def upright_values(picture: Image.Image) -> Array:
    picture.load()  # turns a TIFF itself, and drops its tag
    if picture.mode in ("P", "PA") and picture.palette is None:
        raise HandcraftError("its palette is missing")
    if picture.mode.startswith("I") or picture.mode == "F":
        values = plain_numbers(np.asarray(picture))
    else:
        mode = ("L" if picture.mode in ("1", "L", "LA") else "RGB") + ("A" if picture.has_transparency_data else "")
        values = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    return np.ascontiguousarray(EXIF_TURNS[_orientation(picture)].apply(values))


def _identified(stream: BinaryIO, start: bytes) -> Any:
    for format, plugin in _PLUGINS.items():
        if format not in Image.OPEN:
            importlib.import_module(f"PIL.{plugin}ImagePlugin")
        read, accepts = Image.OPEN.get(format, (None, None))
        if read and accepts and accepts(start) is True:  # a string says why this build of Pillow cannot
            return _open_jpeg(stream, read) if format == "JPEG" else read(stream, "")
    raise HandcraftError(f"not an image ({', '.join(IMAGE_FORMATS)})")


def _open_jpeg(stream: BinaryIO, read: Any) -> Any:
    """Pillow 13 warns of its limit, or applies it, as it reads the header. So it is shown one that says 1×1."""
    place = 2
    stream.seek(place)
    while len(head := stream.read(9)) == 9 and not (head[0] == 0xFF and head[1] in _JPEG_FRAMES):
        padding = head[0] != 0xFF or head[1] in (0, 0xFF)
        stream.seek(place := place + (1 if padding else 2 + int.from_bytes(head[2:4])))
    stream.seek(0)
    height, width = int.from_bytes(head[5:7]), int.from_bytes(head[7:9])
    if len(head) < 9 or width * height <= (Image.MAX_IMAGE_PIXELS or math.inf):
        return read(stream, "")
    content = bytearray(stream.read())
    content[place + 5 : place + 9] = b"\0\1\0\1"
    picture = read(io.BytesIO(content), "")
    picture.fp, picture._size = stream, (width, height)
    picture.tile = [picture.tile[0]._replace(extents=(0, 0, width, height))]
    return picture


def _deep(picture: Any, stream: BinaryIO) -> tuple[Array, int | None] | None:
    """The 16-bit values and declared depth of a PNG, JPEG 2000 or Netpbm file, of which Pillow keeps too little."""
    if picture.format not in ("PNG", "JPEG2000", "PPM"):
        return None
    stream.seek(0)
    start = stream.read(4096)
    if picture.format == "PNG":
        return _deep_png(start + stream.read(), picture.mode) if start[24] == 16 else None
    if picture.format == "JPEG2000":
        return _deep_jpeg2000(start + stream.read())
    if not (header := _NETPBM.match(start)) or (top := int(header[2])) < 256:
        return None
    stream.seek(header.end())
    shape = (picture.height, picture.width, 3)[: 3 if header[1] in b"36" else 2]
    count = math.prod(shape)
    if header[1] in b"23":  # written as text
        values = np.array(re.sub(rb"#.*", b"", stream.read()).split()[:count], np.uint16)
    else:
        values = np.frombuffer(stream.read(2 * count), ">u2").astype(np.uint16)
    if len(values) < count:
        raise HandcraftError("cannot read the image: the file is truncated")
    values = values.reshape(shape)
    if top & (top + 1):  # no camera's depth
        return np.rint(np.minimum(values, top) * (65535 / top)).astype(np.uint16), 16
    return values, None if top == 65535 else top.bit_length()


def _deep_png(content: bytes, mode: str) -> tuple[Array, int | None]:
    if mode.startswith("I"):
        values = np.asarray(open_photo(io.BytesIO(content))).astype(np.uint16)
    else:
        from imagecodecs import png_decode

        values = png_decode(content)
    chunk = re.search(rb"\0\0\0[\1-\4]sBIT([\x08-\x0f])", content[: content.find(b"IDAT")])
    if not chunk:
        return values, None
    depth, colour = chunk[1][0], np.atleast_3d(values)[..., : 3 if values.ndim == 3 and values.shape[2] > 2 else 1]
    # The standard has the values fill 16 bits, but some cameras leave them as they are.
    scaled = colour.max() >> depth or not (colour & (0xFFFF >> depth)).any()
    return values >> (16 - depth) if scaled else values, depth


def _deep_jpeg2000(content: bytes) -> tuple[Array, int | None] | None:
    depth = (content[content.index(b"\xff\x4f\xff\x51") + 42] & 127) + 1  # the first component's, in the SIZ segment
    if depth <= 8:
        return None
    from imagecodecs import jpeg2k_decode

    return Stored.of(plain_numbers(jpeg2k_decode(content, planar=False))).values, depth if depth < 16 else None


def _may_be_turned(picture: Any) -> bool:
    if picture.fp is None or picture.info.keys() & {"exif", "xmp", "Raw profile type exif"}:
        return True
    picture.fp.seek(max(picture.fp.seek(0, io.SEEK_END) - _PNG_TAIL, 0))
    return bool(_PNG_ORIENTATION.search(picture.fp.read()))


def _orientation(picture: Image.Image) -> int:
    value = picture.getexif().get(ExifTags.Base.Orientation)
    return int(value) if value in EXIF_TURNS else 1


def _decoded_directly(picture: Any) -> Array:
    """Into a buffer of our own, since copying out of Pillow's takes over half as long as decoding a JPEG."""
    from handcraft.image.packing import without_padding

    words = scratch("decoded", picture.size[::-1], np.uint32)
    words.fill(0)  # rows that the file lacks must not show an earlier image
    picture.im = Image.frombuffer("RGBX", picture.size, words, "raw", "RGBX", 0, 1).im
    picture.load()
    return without_padding(EXIF_TURNS[_orientation(picture)].apply(words))
