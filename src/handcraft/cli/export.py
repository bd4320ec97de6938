"""`handcraft export`."""

from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import console, numbers


def export(
    model: Annotated[str, typer.Argument(help="A model file, or a bundled name.")],
    to: Annotated[str, typer.Option(metavar="opencv|c", help="OpenCV's XML, or C99 source.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The XML file, or the folder for C.")],
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The image size to report C's RAM for.", show_default="320x240")
    ] = None,
) -> None:
    """Write a model for OpenCV, or as C for devices without Python."""
    from handcraft.export.api import export as export_model

    exported = export_model(model, to, output, numbers("--size", size, "WxH"))
    for line in (f"Wrote {', '.join(map(str, exported.files))}", *exported.notes):
        console().print(line, soft_wrap=True)
