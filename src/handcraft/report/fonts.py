"""The font of all pictures."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import ImageFont

Font = ImageFont.FreeTypeFont


@lru_cache(maxsize=32)
def font_of(size: int) -> Font:
    """Matplotlib's DejaVu Sans, found without the slow import. Pillow's own font has little beyond ASCII."""
    package: Any = find_spec("matplotlib")
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def one_line(text: str) -> str:
    """Text that can be drawn: a label may hold line breaks, and a file's name may not be valid Unicode."""
    return " ".join(text.encode(errors="replace").decode().split())[:300]
