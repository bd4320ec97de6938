"""`handcraft detect`."""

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
    MaxSize,
    MinSize,
    Model,
    Threads,
    Threshold,
    numbers,
    with_bits,
)
from handcraft.core.errors import HandcraftError

_OUTPUT = "A .jsonl file that a killed run continues, a .csv file, a COCO .json file, or a folder with --format yolo."


def detect(
    model: Model,
    inputs: Inputs,
    threshold: Threshold = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Keep only the objects whose centres lie here.")
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Give the number of objects of each class.")] = False,
    bits: Bits = None,
    every: Every = 1,
    draw: Draw = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help=_OUTPUT)] = None,
    format: Annotated[str | None, typer.Option(help="jsonl, csv, coco or yolo.", show_default="by -o's name")] = None,
    as_json: Json = False,
    cluster: Cluster = None,
    threads: Threads = None,
) -> None:
    """Find objects, or flaws, in images and videos."""
    from handcraft.batch.jobs import DetectOptions
    from handcraft.cli.run.results import Run
    from handcraft.core.registry import find_operation
    from handcraft.models.load import load

    loaded = load(model)
    if (make_job := find_operation("detect_job", loaded)) is None:
        raise HandcraftError(f"{model}: holds {loaded.noun}, not a detector")
    options = DetectOptions(threshold, min_size, max_size, numbers("--region", region, "X,Y,W,H"), count)
    Run(
        make_job(with_bits(loaded, bits), options, draw is not None),
        model,
        {**vars(options), "bits": bits},
        as_json=as_json,
        output=output,
        format=format,
        draw=draw,
        every=every,
        cluster=cluster,
    ).over(inputs)
