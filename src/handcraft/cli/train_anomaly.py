"""`handcraft train anomaly`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Seed, Threads, numbers, say
from handcraft.core.file_kinds import MODEL
from handcraft.core.files import reserving

_DATA = "A folder of good images, one image, or a set such as MVTec AD's. Flawed images in it are learned from too."
_GROUPS = "A regular expression that finds each image's source in its file name, such as '^(roll\\d+)_'."


def train_anomaly(
    data: Annotated[Path, typer.Argument(help=_DATA)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    region: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Look only at this part of each image.")] = None,
    false_alarms: Annotated[
        float, typer.Option(metavar="RATE", help="The share of good images that may be flagged.")
    ] = 0.02,
    groups: Annotated[str | None, typer.Option(metavar="PATTERN", help=_GROUPS)] = None,
    compact: Annotated[bool, typer.Option("--compact", help="A small, coarse model for a microcontroller.")] = False,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Learn what good parts look like, so as to find flaws."""
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.train.anomaly import training

    started, area = time.monotonic(), numbers("--region", region, "X,Y,W,H")
    with reserving(output, MODEL), ConsoleProgress() as progress:
        model = training.train_anomaly(
            data, region=area, false_alarms=false_alarms, groups=groups, compact=compact, seed=seed, progress=progress
        )
        model.save(output)
    say(f"Saved {output} after {time.monotonic() - started:.1f} s.")
