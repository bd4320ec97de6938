"""`handcraft export`."""

from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import console, numbers


def export(
    model: Annotated[str, typer.Argument(help="A model file, or a bundled name.")],
    to: Annotated[str, typer.Option(metavar="opencv|c|arduino", help="OpenCV's XML, C99, or an Arduino library.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The XML file, or the folder for C.")],
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The frames that figures and budgets are for.", show_default="320x240"),
    ] = None,
    flash: Annotated[str | None, typer.Option(metavar="BYTES", help="Shorten the model to fit, as in 256k.")] = None,
    ram: Annotated[
        str | None, typer.Option(metavar="BYTES", help="For a frame, the work buffer and the stack.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(metavar="N", help="For a frame, as in 20M.")] = None,
    pixels: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="The camera's: grey, rgb, rgb565 or yuyv.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="Labelled images, to measure the accuracy that is left.")] = None,
    name: Annotated[
        str | None, typer.Option(help="For its files and functions, so that several link.", show_default="model")
    ] = None,
) -> None:
    """Write a model for OpenCV, or as C for devices without Python."""
    from handcraft.export.api import export as export_model

    sides = numbers("--size", size, "WxH")
    exported = export_model(
        model, to, output, sides, flash=flash, ram=ram, instructions=instructions, pixels=pixels, data=data, name=name
    )
    for line in (f"Wrote {', '.join(map(str, exported.files))}", *exported.notes):
        console().print(line, soft_wrap=True)
