"""How results and models show themselves in a notebook."""

from contextlib import suppress
from html import escape

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftError
from handcraft.core.registry import find_operation
from handcraft.detect.detections import Detections
from handcraft.detect.source import Source
from handcraft.models.base import Model
from handcraft.report.draw import draw_detections
from handcraft.report.gallery import data_uri
from handcraft.report.panels import fitted, lay_out

_MOST_ROWS, _WIDEST = 20, 1000


def detections_html(found: Detections) -> str:
    names, numbers = ["x1", "y1", "x2", "y2"], found.boxes
    if found.rectangles is not None:
        names, numbers = [*names, "angle"], np.column_stack([numbers, found.angles])
    heading = "".join(f"<th>{name}</th>" for name in ("label", "score", *names))
    rows = "".join(
        f"<tr><td>{escape(label)}</td><td>{score:.3f}</td>{''.join(f'<td>{each:.1f}</td>' for each in own)}</tr>"
        for label, score, own in zip(found.labels[:_MOST_ROWS], found.scores, numbers, strict=False)
    )
    caption = f"{len(found):,} detection{'s' * (len(found) != 1)}"
    caption += f"; the best {_MOST_ROWS}" if len(found) > _MOST_ROWS else ""
    return f"{_scene(found)}<table><caption>{caption}</caption><tr>{heading}</tr>{rows}</table>"


def _scene(found: Detections) -> str:
    """Nothing, if the image is no longer at hand."""
    source = found.source or Source()
    with suppress(HandcraftError):
        if (image := source.path if source.pixels is None else source.pixels) is not None:
            picture = draw_detections(image, found)
            if min(picture.size):
                return _img(fitted(picture, min(max(picture.size), _WIDEST)), "What was found")
    return ""


def _img(picture: Image.Image, about: str) -> str:
    return f'<img alt="{about}" style="max-width:100%" src="{data_uri(picture)}">'


def model_html(model: Model) -> str:
    text = "<pre>" + escape("\n".join(model.describe())) + "</pre>"
    if not (rows := find_operation("draw_model", model)):
        return text
    return text + _img(lay_out(list(rows(model, ()))), "What the model learned")
