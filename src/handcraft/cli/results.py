"""Running a model over the user's inputs: in order, on all cores, and on past unreadable images."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from handcraft.cli.common import console, say, table
from handcraft.errors import HandcraftError
from handcraft.files import replacing
from handcraft.kernels.threads import parallel_stream

Record = dict[str, Any]
Model = Annotated[str, typer.Argument(help="A model file, a bundled name (face, person), or an OpenCV cascade's XML.")]
Inputs = Annotated[list[Path], typer.Argument(help="Images, or folders of them.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write JSON lines to this file.")]


def report_results(
    paths: Sequence[Path],
    work: Callable[[Path], Record],
    columns: Sequence[str],
    rows: Callable[[Record], Iterable[Sequence[str]]],
    *,
    as_json: bool,
    output: Path | None = None,
) -> None:
    """Show `work` of each image as JSON lines, or as a table with the image's name and then `columns`."""
    from handcraft.data.listing import IMAGE_SUFFIXES

    def attempt(path: Path) -> Record:
        try:
            return {"image": str(path), **work(path)}
        except HandcraftError as error:
            return {"image": str(path), "error": str(error)}

    if output and output.suffix.lower() in (*IMAGE_SUFFIXES, ".hcm", ".xml"):
        raise HandcraftError(f"{output}: the results are JSON lines, so name a .jsonl file")
    failed = False
    shown = table("image", *columns, text_columns=2)
    with ExitStack() as stack:
        file = stack.enter_context(replacing(output)) if output else None
        # A lone image gets all the cores to itself.
        for record in map(attempt, paths) if len(paths) == 1 else parallel_stream(attempt, paths):
            if "error" in record:
                failed = True
                print(f"error: {record['error']}", file=sys.stderr)
            if file:
                file.write(json.dumps(record).encode() + b"\n")
            if as_json:
                print(json.dumps(record), flush=True)
            elif not file and "error" not in record:
                for cells in rows(record):
                    shown.add_row(record["image"], *cells)
    if output:
        say(f"Wrote {output}")
    elif shown.row_count:
        console().print(shown)
    if failed:
        raise typer.Exit(1)
