"""The `handcraft` command: its list of commands, and how errors reach the user."""

import io
import sys
import warnings

import typer

from handcraft.errors import HandcraftError

app = typer.Typer(
    help="Classical image recognition: train detectors and classifiers in seconds, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file name may not fit the locale
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except (HandcraftError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory")
