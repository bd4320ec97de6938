"""`handcraft train classifier` and `handcraft classify`."""

from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import (
    Bits,
    Cluster,
    Draw,
    Every,
    Inputs,
    Json,
    Output,
    Seed,
    Threads,
    numbers,
    say,
    with_bits,
)
from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import MODEL
from handcraft.core.files import reserving

_METHODS = (
    "auto; portable, for export to C; or lbp, hog, color, spots, grid, words, textons, pyramid, vlad, fisher, "
    "or several joined by +."
)
_CLASSIFIERS = "ridge, svm, logistic, forest, stumps, nearest, chi-squared or intersection."
_GROUPS = "A regular expression that finds each image's source in its file name, such as '^(board\\d+)_'."


def train(
    data: Annotated[Path, typer.Argument(help="A folder with a folder for each class, or a CSV of images and labels.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    method: Annotated[str, typer.Option(help=_METHODS)] = "auto",
    classifier: Annotated[str, typer.Option(help=_CLASSIFIERS)] = "ridge",
    groups: Annotated[str | None, typer.Option(metavar="PATTERN", help=_GROUPS)] = None,
    region: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Look only at this part of each image.")] = None,
    recall: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=R", help="Find this share of a costly class, as in crack=0.99.")
    ] = None,
    bits: Bits = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train a classifier of whole images."""
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.train.classifier import train_classifier

    with reserving(output, MODEL), ConsoleProgress() as progress:
        model = train_classifier(
            data,
            method=method,
            classifier=classifier,
            groups=groups,
            region=numbers("--region", region, "X,Y,W,H"),
            recall=dict(map(_class_and_share, recall or ())),
            bits=bits,
            seed=seed,
            progress=progress,
        )
        model.save(output)
    say(f"Wrote {output}")


def classify(
    model: Annotated[str, typer.Argument(help="A classifier's model file.")],
    inputs: Inputs,
    threshold: Annotated[float, typer.Option(help='Answer "unsure" below this score.')] = 0.0,
    bits: Bits = None,
    every: Every = 1,
    draw: Draw = None,
    output: Output = None,
    as_json: Json = False,
    cluster: Cluster = None,
    threads: Threads = None,
) -> None:
    """Name the class of each image or video frame."""
    from handcraft.batch.jobs import Classify
    from handcraft.cli.run.results import Run
    from handcraft.models.classifier import Classifier
    from handcraft.models.load import load

    real_number("--threshold", threshold, 0, 1)
    Run(
        Classify(model=with_bits(load(model, Classifier), bits), threshold=threshold, draws=draw is not None),
        model,
        {"threshold": threshold, "bits": bits},
        as_json=as_json,
        output=output,
        draw=draw,
        every=every,
        cluster=cluster,
    ).over(inputs)


def _class_and_share(text: str) -> tuple[str, float]:
    name, _, share = text.rpartition("=")
    try:
        if name:
            return name, float(share)
    except ValueError:
        pass
    raise HandcraftError(f"--recall takes CLASS=R, such as crack=0.99, not {text!r}")
