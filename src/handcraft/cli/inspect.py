"""`handcraft inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Model, console, say
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import PICTURE
from handcraft.core.files import check_output


def inspect(
    model: Model,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw what it learned in this .png file.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(help="A folder in which to find the patches behind visual words.")
    ] = None,
) -> None:
    """Show what a model is, what it was trained on, and what it learned."""
    from handcraft.models.load import load

    if images and not output:
        raise HandcraftError("--images is for the picture: also give -o FILE.png")
    loaded = load(model)
    console().print("\n".join(loaded.describe()), soft_wrap=True)
    if output:
        from handcraft.io.listing import expand_inputs
        from handcraft.io.picture_writer import save_picture
        from handcraft.report.learned import draw_model

        paths = expand_inputs([images]) if images else []
        check_output(output, PICTURE, [model, *paths])
        save_picture(draw_model(loaded, paths), output)
        say(f"Wrote {output}")
