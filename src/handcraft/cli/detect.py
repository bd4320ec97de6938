"""`handcraft detect`."""

from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Cluster, Draw, Every, Inputs, Json, Model, Threads

_OUTPUT = "A .jsonl file that a killed run continues, a .csv file, a COCO .json file, or a folder with --format yolo."


def detect(
    model: Model,
    inputs: Inputs,
    threshold: Annotated[
        float | None, typer.Option(help="The least score, 0 to 1.", show_default="the model's")
    ] = None,
    min_size: Annotated[
        float | None, typer.Option(metavar="PX", help="The least for an object's shorter side.")
    ] = None,
    max_size: Annotated[float | None, typer.Option(metavar="PX", help="The most for an object's longer side.")] = None,
    every: Every = 1,
    draw: Draw = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help=_OUTPUT)] = None,
    format: Annotated[str | None, typer.Option(help="jsonl, csv, coco or yolo.", show_default="by -o's name")] = None,
    as_json: Json = False,
    cluster: Cluster = None,
    threads: Threads = None,
) -> None:
    """Find objects in images and videos."""
    from handcraft.batch.jobs import Detect
    from handcraft.batch.rows import SIDES
    from handcraft.cli.results import Run
    from handcraft.models.load import load_detector

    detector = load_detector(model)
    detector.check_options(threshold, min_size, max_size)
    Run(
        Detect(detector, threshold, min_size, max_size, draw is not None),
        ("label", "score", *SIDES),
        model,
        {"threshold": threshold, "min_size": min_size, "max_size": max_size},
        labels=detector.labels,
        as_json=as_json,
        output=output,
        format=format,
        draw=draw,
        every=every,
        cluster=cluster,
    ).over(inputs)
