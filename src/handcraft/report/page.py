"""An evaluation as one HTML page that needs no other file, no script and no network."""

import tempfile
from pathlib import Path
from typing import Any

import jinja2

from handcraft.core.files import PathLike, replacing
from handcraft.report.output import PAGE, check_output


def save_page(result: Any, path: PathLike) -> None:
    check_output(path, PAGE)
    page = render_page(result)
    with replacing(path) as stream:
        stream.write(page.encode())


def render_page(result: Any) -> str:
    if hasattr(result, "confusion"):
        from handcraft.report.classifier_page import classifier_facts

        name, facts = "classifier.html", classifier_facts(result)
    else:
        from handcraft.report.detector_page import detector_facts

        name, facts = "detector.html", detector_facts(result)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("handcraft.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["share"] = "{:.3f}".format
    known = hasattr(result.model, "describe")
    about = {"description": result.model.describe(), "size": _file_size(result.model)} if known else None
    page = pages.get_template(name).render(result=result, about=about, **facts)
    return page.encode(errors="replace").decode()  # a file's name may not be valid Unicode


def _file_size(model: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.hcm"))
        return path.stat().st_size
