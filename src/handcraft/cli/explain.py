"""`handcraft explain`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Json, Model, Threads, console, numbers, say
from handcraft.core.file_kinds import PICTURE
from handcraft.core.files import check_output


def explain(
    model: Model,
    image: Annotated[Path, typer.Argument(help="The image whose result is to be explained.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .png file for the heat map.")],
    label: Annotated[str | None, typer.Option(help="Explain this class instead of the best one.")] = None,
    box: Annotated[str | None, typer.Option(help="X,Y,W,H: explain this place, such as a missed object.")] = None,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Draw the evidence for and against a model's decision on one image."""
    from handcraft.explanation.explain import explain as find_evidence

    check_output(output, PICTURE, [model, image])
    corners = None
    if box is not None:
        x, y, width, height = numbers("--box", box, "X,Y,W,H")
        corners = x, y, x + width, y + height
    explanation = find_evidence(model, image, label=label, box=corners)
    explanation.save(output)
    if as_json:
        print(json.dumps({"image": str(image), **explanation.summary()}))
    else:
        console().print("\n".join(explanation.describe()), soft_wrap=True)
    say(f"Wrote {output}")
