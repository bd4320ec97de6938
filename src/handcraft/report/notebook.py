"""How results and models show themselves in a notebook."""

from html import escape

from handcraft.core.registry import dispatch, find_operation
from handcraft.detect.detections import Detections
from handcraft.models.base import Model
from handcraft.report.gallery import data_uri
from handcraft.report.panels import lay_out

_MOST_ROWS = 50


def detections_html(found: Detections) -> str:
    heading = "".join(f"<th>{name}</th>" for name in ("label", "score", "x1", "y1", "x2", "y2"))
    rows = "".join(
        f"<tr><td>{escape(each['label'])}</td><td>{each['score']:.3f}</td>"
        + "".join(f"<td>{side:.1f}</td>" for side in each["box"])
        + "</tr>"
        for each in found[:_MOST_ROWS].records()
    )
    caption = f"{len(found):,} detection{'s' * (len(found) != 1)}" + f"; the best {_MOST_ROWS}" * (
        len(found) > _MOST_ROWS
    )
    return f"<table><caption>{caption}</caption><tr>{heading}</tr>{rows}</table>"


def evaluation_html(result: object) -> str:
    return str(dispatch("html", result))


def model_html(model: Model) -> str:
    text = "<pre>" + escape("\n".join(model.describe())) + "</pre>"
    if not (rows := find_operation("draw_model", model)):
        return text
    picture = data_uri(lay_out(list(rows(model, ()))))
    return f'{text}<img alt="What the model learned" style="max-width:100%" src="{picture}">'
