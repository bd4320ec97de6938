"""Small pictures of mistakes, to embed in a page."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from handcraft.core.errors import HandcraftError
from handcraft.detect.geometry import box_corners
from handcraft.image.depth import Bits
from handcraft.io.images import load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.report.draw import draw_outline
from handcraft.report.panels import cropped, fitted

MOST_SHOWN = 24
_SIDE = 200
_CONTEXT = 0.9  # from a box's centre to the picture's edge, in units of its longer side


class Exhibit(NamedTuple):
    image: Any
    bits: Bits
    name: str
    caption: str
    box: Array | None = None
    outline: Array | None = None  # (points, 2), drawn in place of the box
    arrow: bool = False


def data_uri(picture: Image.Image) -> str:
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()


def gallery(exhibits: list[Exhibit]) -> dict[str, Any]:
    shown = exhibits[:MOST_SHOWN]
    return {"count": len(exhibits), "shown": list(zip(shown, parallel_map(_thumbnail, shown), strict=True))}


def _thumbnail(exhibit: Exhibit) -> str:
    """Nothing, if the file has gone since the evaluation."""
    try:
        pixels = load_image(exhibit.image, exhibit.bits)
    except HandcraftError:
        return ""
    if (box := exhibit.box) is None:
        return data_uri(fitted(pixels, _SIDE))
    reach = max(round(_CONTEXT * (box[2:] - box[:2]).max()), 8)
    left, top = np.rint((box[:2] + box[2:]) / 2 - reach).tolist()
    picture = fitted(cropped(pixels, (left, top, left + 2 * reach, top + 2 * reach)), _SIDE)
    outline = box_corners(box[None])[0] if exhibit.outline is None else exhibit.outline
    scaled = (outline - (left, top)) * _SIDE / (2 * reach)
    draw_outline(ImageDraw.Draw(picture), scaled, "#ffd600", 2, arrow=exhibit.arrow)
    return data_uri(picture)
