"""An evaluation as one HTML page that needs no other file, no script and no network."""

import tempfile
from contextlib import suppress
from html import escape
from pathlib import Path

import jinja2

from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import PAGE, sealed_text
from handcraft.core.files import PathLike, writing
from handcraft.core.registry import dispatch
from handcraft.evaluation.reportable import Reportable
from handcraft.models.base import Model


def save_page(result: Reportable, path: PathLike) -> None:
    with writing(path, PAGE) as stream:
        stream.write(sealed_text(render_page(result)))


def framed_page(result: Reportable) -> str:
    """For a notebook, in a frame that keeps the page's styles out of it."""
    page = escape(render_page(result))
    return f'<iframe title="Evaluation" sandbox style="width:100%;height:640px;border:0" srcdoc="{page}"></iframe>'


def render_page(result: Reportable) -> str:
    name, facts = dispatch("page", result)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("handcraft.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["share"] = "{:.3f}".format
    model = result.model
    about = {"description": model.describe(), "size": _file_size(model)} if model else None
    page = pages.get_template(name).render(result=result, about=about, **facts)
    return page.encode(errors="replace").decode()  # a file's name may not be valid Unicode


def _file_size(model: Model) -> int:
    """0 if it cannot be saved, as with a feature that is not registered."""
    with tempfile.TemporaryDirectory() as folder, suppress(HandcraftError):
        model.save(path := Path(folder, "model.hcm"))
        return path.stat().st_size
    return 0
