"""How results and models show themselves in a notebook."""

from html import escape
from typing import Any

from handcraft.detect.detections import Detections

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


def model_html(model: Any) -> str:
    text = "<pre>" + escape("\n".join(model.describe())) + "</pre>"
    if hasattr(model, "search"):
        return text
    from handcraft.report.gallery import data_uri
    from handcraft.report.learned import draw_model

    return f'{text}<img alt="What the model learned" style="max-width:100%" src="{data_uri(draw_model(model))}">'


def evaluation_html(result: Any) -> str:
    """The report, in a frame that keeps its styles out of the notebook."""
    from handcraft.report.page import render_page

    page = escape(render_page(result))
    return f'<iframe title="Evaluation" sandbox style="width:100%;height:640px;border:0" srcdoc="{page}"></iframe>'
