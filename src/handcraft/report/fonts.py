"""The font of all pictures."""

from functools import lru_cache
from pathlib import Path

from PIL import ImageFont

Font = ImageFont.FreeTypeFont


@lru_cache(maxsize=32)
def font_of(size: int) -> Font:
    """Pillow's own font has little beyond ASCII."""
    return ImageFont.truetype(Path(__file__).with_name("font") / "DejaVuSans.ttf", size)


def one_line(text: str) -> str:
    """Text that can be drawn: a label may hold line breaks, and a file's name may not be valid Unicode."""
    return " ".join(text.encode(errors="replace").decode().split())[:300]
