"""Options and output that commands share."""

import dataclasses
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from handcraft.core.addresses import without_passwords
from handcraft.core.errors import HandcraftError
from handcraft.kernels.threads import set_threads

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from handcraft.models.base import Model as Loaded

M = TypeVar("M", bound="Loaded")
Threads = Annotated[
    int | None, typer.Option("--threads", callback=set_threads, help="Threads to use.", show_default="all cores")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random choices.")]
Images = Annotated[list[Path], typer.Argument(help="Images, or folders of them.")]
Inputs = Annotated[
    list[str],
    typer.Argument(
        help="Images, videos, or folders of them. Or one live source: camera:0, rtsp://..., http://... or -."
    ),
]
Model = Annotated[str, typer.Argument(help="A model file, a bundled name (face, person), or an OpenCV cascade's XML.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv file, or a .jsonl file that a killed run continues.")
]
Draw = Annotated[Path | None, typer.Option(metavar="DIR", help="Save each image and video with its results here.")]
Threshold = Annotated[float | None, typer.Option(help="The least score, 0 to 1.", show_default="the model's")]
MinSize = Annotated[float | None, typer.Option(metavar="PX", help="The least for an object's shorter side.")]
MaxSize = Annotated[float | None, typer.Option(metavar="PX", help="The most for an object's longer side.")]
Every = Annotated[int, typer.Option(metavar="N", min=1, help="Take every Nth frame of a video.")]
Bits = Annotated[
    int | None,
    typer.Option(metavar="N", min=8, max=16, help="The bits in use in 16-bit images.", show_default="as found"),
]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Names and labels must not move the cursor, recolour the terminal or turn the line round."""
    return _escaped(text).replace("\n", "\\n")


def printable_lines(message: str) -> str:
    """An error or a warning, which may go on in indented lines."""
    return "\n  ".join(map(printable, without_passwords(message).split("\n  ")))


def _escaped(text: str) -> str:
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], text)


@cache
def console(*, stderr: bool = False) -> "Console":
    """Results go to standard output and progress to standard error. Users' text is never read as markup."""
    from rich.console import Console

    class TextConsole(Console):
        def render_str(self, text: str, **options: Any) -> "Text":  # every printed string and cell comes this way
            return super().render_str(_escaped(text), **options)

    made = TextConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 400  # a pipe has no edge to wrap at
    return made


def say(message: str) -> None:
    """Tell the user something on standard error."""
    console(stderr=True).print(message, soft_wrap=True)


def table(*columns: str, text_columns: int = 1, **options: Any) -> "Table":
    """An empty table whose first columns hold text, and the others numbers."""
    from rich import box
    from rich.table import Table

    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, **options)
    for index, column in enumerate(columns):
        made.add_column(column, justify="left" if index < text_columns else "right", overflow="fold")
    return made


def with_bits(model: M, bits: int | None) -> M:
    """The model as `--bits` has it read its images."""
    from handcraft.image.depth import overriding

    return model if bits is None else dataclasses.replace(model, bits=overriding(bits))  # type: ignore[type-var]


def numbers(option: str, text: str | None, form: str) -> Any:
    """The whole numbers of an option such as `--window 24x24`, whose `form` is "WxH"."""
    if text is None:
        return None
    parts = re.split(r"\s*[xX×,]\s*", text.strip())
    if len(parts) != len(re.split("[x,]", form)) or not all(part.isdecimal() for part in parts):
        raise HandcraftError(f"{option} takes {form} in whole pixels, not {text!r}")
    return tuple(map(int, parts))
