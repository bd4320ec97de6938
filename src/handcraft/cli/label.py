"""`handcraft label`."""

import shlex
import threading
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import printable, printable_lines, say

_MODEL = "handcraft-model.hcm"


def label(
    folder: Annotated[Path, typer.Argument(help="A folder of photos. The labels are saved in it.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The model file to write.", show_default=f"FOLDER/{_MODEL}")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, show_default="any free one", help="The port.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Label photos in the browser, while a detector learns from them and proposes boxes."""
    import webbrowser

    from handcraft.core.errors import import_extra
    from handcraft.core.file_kinds import MODEL
    from handcraft.core.files import check_output

    for module in ("starlette", "uvicorn"):
        import_extra(module, "label", "the labelling page")
    from handcraft.label.learner import Learner
    from handcraft.label.server import PageServer
    from handcraft.label.store import DONE, open_store

    with open_store(folder) as store:
        check_output(output := output or folder / _MODEL, MODEL)
        server = PageServer(learner := Learner(store, output), port)
        print(server.address, flush=True)
        for note in store.notes:
            say(printable_lines(note))
        say(f"{len(store.names):,} photos, {store.states().count(DONE):,} done. Open the address above; Ctrl-C ends.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        try:
            with learner.running():
                server.run()
        finally:
            saved, done = learner.saved, store.states().count(DONE)
            if store.file.path.exists():
                say(f"\n{done:,} of {len(store.names):,} photos are done. Their labels are in {store.file.path}.")
            if saved:
                say(f"The model in {output} has learned from {saved.detector.training.images:,} photos.")
            if done and not (saved and saved.revision == store.finished_revision):
                command = shlex.join(["handcraft", "train", "detector", str(folder), "-o", str(output)])
                say(f"For a model of all that is done, run: {printable(command)}")
