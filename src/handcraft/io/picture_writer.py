"""Writing the pictures that we draw, each sealed so that it can be told from a photo."""

import io
import zlib
from pathlib import Path

from PIL import Image

from handcraft.core.file_kinds import PICTURE, SEAL_BYTES, sealed
from handcraft.core.files import PathLike, write_file

_PNG_END = 12  # bytes of the last chunk
_KEYWORD = b"Comment\0"


def save_picture(picture: Image.Image, path: PathLike) -> None:
    write_file(path, PICTURE, encode_picture(picture, path))


def encode_picture(picture: Image.Image, name: PathLike, quality: int = 90) -> bytes:
    """As JPEG if the name says so, else as PNG."""
    jpeg = Path(name).suffix.lower() in (".jpg", ".jpeg")
    picture.save(stream := io.BytesIO(), "JPEG" if jpeg else "PNG", quality=quality, compress_level=3)
    plain = stream.getvalue()
    if jpeg:
        return sealed(plain[:-2] + b"\xff\xfe" + (2 + SEAL_BYTES).to_bytes(2)) + plain[-2:]
    length = len(_KEYWORD) + SEAL_BYTES
    body = sealed(plain[:-_PNG_END] + length.to_bytes(4) + b"tEXt" + _KEYWORD)
    return body + zlib.crc32(body[-length - 4 :]).to_bytes(4) + plain[-_PNG_END:]
