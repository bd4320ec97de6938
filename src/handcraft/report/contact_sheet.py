"""Queries beside their matches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.core.files import is_path
from handcraft.io.images import ImageLike
from handcraft.report.panels import Panel, Row, fitted, lay_out
from handcraft.search.sources import read_reduced

MOST_QUERIES, MOST_MATCHES = 40, 20
_SIDE = 170


def contact_sheet(results: Sequence[tuple[ImageLike, Sequence[tuple[str | int, float]]]]) -> Image.Image:
    """A row for each pair of a query and its matches. At most 40 queries are drawn, with 20 matches each.

    Args:
        results: pairs of a query and what `Index.search` gave for it.

    Example:
        >>> index = hc.Index.build("photos")
        >>> hc.contact_sheet([("query.jpg", index.search("query.jpg"))]).save("sheet.png")
    """
    require(len(results), "a contact sheet needs at least one query")
    rows = []
    for query, matches in results[:MOST_QUERIES]:
        panels = [Panel(_thumbnail(image), f"{score:.3f} {_name(image)}") for image, score in matches[:MOST_MATCHES]]
        rows.append(Row(_name(query), [Panel(_thumbnail(query), "query"), *panels]))
    return lay_out(rows)


def _name(image: Any) -> str:
    if isinstance(image, int):
        return f"image {image}"
    return Path(image).name if is_path(image) else ""


def _thumbnail(image: Any) -> Image.Image:
    """An index keeps no pixels, so a match that was an array, or whose file is gone, is a grey square."""
    try:
        return fitted(read_reduced(image), _SIDE)
    except HandcraftError:
        return Image.new("RGB", (_SIDE, _SIDE), "lightgrey")
