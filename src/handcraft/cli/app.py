"""The `handcraft` command: its list of commands, and how errors reach the user."""

import gc
import io
import sys
import warnings

import typer

from handcraft.cli import (
    classify,
    demo,
    detect,
    evaluate,
    explain,
    export,
    features,
    fetch,
    inspect,
    search,
    train_detector,
)
from handcraft.errors import HandcraftError

app = typer.Typer(
    help="Classical image recognition: train detectors and classifiers in seconds, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
train = typer.Typer(help="Train a detector or a classifier.", no_args_is_help=True)
train.command("detector")(train_detector.train_detector)
train.command("classifier")(classify.train)
app.command()(demo.demo)
app.add_typer(train, name="train")
app.command()(detect.detect)
app.command()(classify.classify)
app.command()(search.index)
app.command()(search.search)
app.command()(evaluate.evaluate)
app.command()(features.features)
app.command()(inspect.inspect)
app.command()(explain.explain)
app.command()(export.export)
app.command()(fetch.fetch)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file name may not fit the locale
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    gc.set_threshold(50_000)  # importing makes many objects and no garbage
    try:
        app()
    except (HandcraftError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory")
    finally:
        gc.freeze()  # spares the collections at exit
