"""`handcraft demo`."""

import hashlib
import io
import itertools
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Threads, printable
from handcraft.core.files import FileKind, reserving, write_file
from handcraft.kernels.threads import set_threads, thread_count

_MARKER = "README.txt"
_ABOUT = b"Made by `handcraft demo`, which may write over these files while they have these checksums.\n"
_LIST = FileKind("the demo's list of its files", lambda file: file.readline(len(_ABOUT)) == _ABOUT)
_WRITTEN = (
    *("face.png", "parts.png", "flaw.png", "examples.hcm", "washers.hcm"),
    *("examples/*", "trays/*", "new-trays/*", "washers/*", "new-washers/*/*"),
)
_FACE = "1. Finding a face with the bundled model, in NASA's portrait of Eileen Collins (public domain)"
_NEXT = """
Parts that vary are learned from labelled photos. Try that on the drawn trays, in {}:

  handcraft train detector trays/ -o parts.hcm
  handcraft detect parts.hcm new-trays/ --count --draw found/

Then with your own:

  handcraft label my-photos/ -o my.hcm
  handcraft detect my.hcm camera:0 --count"""


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for its pictures.")] = Path(
        "handcraft-demo"
    ),
    threads: Threads = None,
) -> None:
    """Find a face, count parts from one example and find flaws. It leaves the tutorials' images."""
    folders = (output / f"demo-{number}" if number else output for number in itertools.count())
    folder = next(filter(_is_ours, folders))
    with reserving(folder / _MARKER, _LIST):
        try:
            _show(folder)
        finally:
            write_file(folder / _MARKER, _LIST, _checksums(folder))


def _show(folder: Path) -> None:
    import multiprocessing

    from handcraft.cli import demo_steps
    from handcraft.datasets.drawn import write_samples

    place = Path(printable(str(folder)))

    def tell(title: str, step: Callable[[Path], list[str]], picture: str) -> None:
        print(title, flush=True)
        print(*(f"   {line}" for line in [*step(folder), f"See {place / picture}"]), sep="\n", end="\n\n", flush=True)

    with ExitStack() as stack:
        flaws: Callable[[Path], list[str]] = demo_steps.find_flaws
        pool = None
        if thread_count() > 1:  # most of a first run is compiling, which takes one core in each process
            pool = stack.enter_context(multiprocessing.get_context("spawn").Pool(1, _in_background, [thread_count()]))
            pool.apply_async(demo_steps.start_compiler)
        write_samples(folder)
        if pool:
            later = pool.apply_async(flaws, [folder])
            flaws = lambda _: later.get()  # noqa: E731
        tell(_FACE, demo_steps.find_face, "face.png")
        tell("2. Counting parts on a tray, from one example of each", demo_steps.locate_parts, "parts.png")
        tell("3. Finding flaws, after seeing only good washers", flaws, "flaw.png")
    print(_NEXT.format(place).lstrip())


def _in_background(threads: int) -> None:
    """The first process hears Ctrl-C, and says that it compiles."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = io.StringIO()
    set_threads(threads)


def _is_ours(folder: Path) -> bool:
    """Whether it is new, empty, or an earlier demo's in which nobody has changed what the demo writes."""
    if not folder.is_dir() or not any(folder.iterdir()):
        return True  # a file of that name is refused later
    return (marker := folder / _MARKER).is_file() and marker.read_bytes() == _checksums(folder)


def _checksums(folder: Path) -> bytes:
    files = sorted(file for name in _WRITTEN for file in folder.glob(name) if file.is_file())
    lines = (
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder).as_posix()}\n" for file in files
    )
    return _ABOUT + "".join(lines).encode(errors="replace")
