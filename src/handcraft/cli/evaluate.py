"""`handcraft evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handcraft.cli.common import Bits, Json, MaxSize, MinSize, Threads, Threshold, console, say, table
from handcraft.core.file_kinds import PAGE
from handcraft.core.files import check_output

if TYPE_CHECKING:
    from rich.table import Table


def evaluate(
    model: Annotated[str, typer.Argument(help="A bundled model's name, a model file or an OpenCV cascade.")],
    data: Annotated[Path, typer.Argument(help="An annotated set or class folders. Its test split is used, if any.")],
    iou: Annotated[float, typer.Option(help="The overlap at which a detection is right.")] = 0.5,
    threshold: Threshold = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    label: Annotated[list[str] | None, typer.Option(help="Score only this class. It can be repeated.")] = None,
    bits: Bits = None,
    report: Annotated[Path | None, typer.Option(help="Write a page of curves and mistakes to this .html file.")] = None,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Measure a model on annotated or labelled images."""
    from handcraft.evaluation.evaluate import evaluate as measure

    if report:
        check_output(report, PAGE, [model, data])
    result = measure(
        model, data, iou=iou, threshold=threshold, min_size=min_size, max_size=max_size, label=label, bits=bits
    )
    if as_json:
        print(json.dumps(result.summary()))
    else:
        for index, block in enumerate(result.text()):
            console().print("\n" * bool(index), end="")
            console().print(block if isinstance(block, str) else _table(*block))
    if report:
        result.save_report(report)
        say(f"Wrote {report}")


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> "Table":
    made = table(*columns)
    for row in rows:
        made.add_row(*row)
    return made
