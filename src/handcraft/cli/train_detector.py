"""`handcraft train detector`."""

import itertools
import time
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Seed, Threads, numbers, say
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import MODEL
from handcraft.core.files import reserving


def _range(option: str, text: str | None, form: str) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        least, greatest = map(float, text.split(","))
    except ValueError:
        raise HandcraftError(f"{option} takes two numbers as {form}, not {text!r}") from None
    return least, greatest


def train_detector(
    data: Annotated[Path, typer.Argument(help="An annotated set, a folder of crops, or one example.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = Path("detector.hcm"),
    backgrounds: Annotated[Path | None, typer.Option(metavar="DIR", help="Images without the objects.")] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Keep this class, or name the crops' class.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="auto|channels|hog|haar|lbp|shape")] = "auto",
    window: Annotated[
        str | None, typer.Option(metavar="WxH", help="The window.", show_default="from the boxes")
    ] = None,
    box: Annotated[
        str | None,
        typer.Option("--object", metavar="X,Y,W,H", help="The object's box in the example, or in each crop."),
    ] = None,
    rotations: Annotated[bool, typer.Option("--rotations", help="Find objects that lie at any angle.")] = False,
    angles: Annotated[
        str | None, typer.Option(metavar="A,B", help="The degrees at which to seek one example.", show_default="all")
    ] = None,
    scales: Annotated[
        str | None, typer.Option(metavar="S,T", help="The sizes at which to seek one example.", show_default="1,1")
    ] = None,
    stages: Annotated[int | None, typer.Option(metavar="N", help="At most this many stages or rounds.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train an object detector from labelled images."""
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.train import detector as training
    from handcraft.train.detect.job import TrainingInterrupted

    started = time.monotonic()
    try:
        with reserving(output, MODEL), ConsoleProgress() as progress:
            detector = training.train_detector(
                data,
                backgrounds=backgrounds,
                label=label or None,
                method=method,
                window=numbers("--window", window, "WxH"),
                object=numbers("--object", box, "X,Y,W,H"),
                rotations=rotations,
                angles=_range("--angles", angles, "A,B"),
                scales=_range("--scales", scales, "S,T"),
                stages=stages,
                seed=seed,
                progress=progress,
            )
            detector.save(output)
    except TrainingInterrupted as interruption:
        names = (output.with_stem(f"{output.stem}.unfinished{number or ''}") for number in itertools.count())
        partial = next(name for name in names if not name.exists())
        interruption.detector.save(partial)
        say(f"Interrupted. What was finished is saved in {partial}; {output} was not touched.")
        raise typer.Exit(130) from None
    say(f"\nSaved {output} after {time.monotonic() - started:.1f} s.")
