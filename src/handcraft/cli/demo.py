"""`handcraft demo`."""

import hashlib
import itertools
import time
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Threads, printable
from handcraft.core.files import FileKind, reserving, write_file

_MARKER = "README.txt"
_ABOUT = b"Made by `handcraft demo`, which may write over these files while they have these checksums.\n"
_LIST = FileKind("the demo's list of its files", lambda file: file.readline(len(_ABOUT)) == _ABOUT)
_WRITTEN = "face.png", "stars.png", "stars.hcm", "scenes/*", "new-scenes/*"
_NEXT = """
To do the same with your own photos, draw boxes on thirty of them in any labelling tool, and then:

  handcraft train detector my-photos/ -o my.hcm
  handcraft detect my.hcm new-photos/ --draw found/
  handcraft evaluate my.hcm test-photos/

Or find faces in them now:

  handcraft detect face my-photos/ --draw found/"""


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for its pictures.")] = Path(
        "handcraft-demo"
    ),
    threads: Threads = None,
) -> None:
    """Find a face in a photo, then train and score a detector of your own."""
    folders = (output / f"demo-{number}" if number else output for number in itertools.count())
    folder = next(filter(_is_ours, folders))
    with reserving(folder / _MARKER, _LIST):
        try:
            _show(folder)
        finally:
            write_file(folder / _MARKER, _LIST, _checksums(folder))


def _show(folder: Path) -> None:
    import numpy as np

    import handcraft as hc
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.datasets.drawn import draw_scene, write_scenes
    from handcraft.io.picture_writer import save_picture
    from handcraft.models.load import BUNDLED

    place = Path(printable(str(folder)))
    print("1. Finding a face with the bundled model, in NASA's portrait of Eileen Collins (public domain)", flush=True)
    photo = hc.read_image(BUNDLED / "astronaut.jpg")
    found = hc.load("face").detect(photo)
    for record in found.records():
        print(f"   {record['label']} at {[round(side) for side in record['box']]}, score {record['score']:.2f}")
    save_picture(hc.draw_detections(photo, found), folder / "face.png")
    print(f"   See {place / 'face.png'}\n\n2. Training a detector of stars, on 30 drawn scenes\n", flush=True)

    random = np.random.default_rng(0)
    shapes = ["star"] * 3 + ["sun", "spark", "pentagon", "triangle", "disk", "square"]
    sets = {
        name: write_scenes(folder / name, [draw_scene(random, shapes) for _ in range(count)], ["star"])
        for name, count in (("scenes", 30), ("new-scenes", 20))
    }
    started = time.monotonic()
    with ConsoleProgress() as progress:
        detector = hc.train_detector(sets["scenes"], progress=progress)
    detector.save(folder / "stars.hcm")
    print(f"\n   Trained in {time.monotonic() - started:.1f} s, and saved as {place / 'stars.hcm'}")

    result = hc.evaluate(detector, sets["new-scenes"])
    true, false = result.overall.counts(detector.threshold)
    print(f"\n3. On 20 new scenes it finds {true} of {result.overall.objects} stars, with {false} false alarms")
    scene = folder / "new-scenes" / "scene-000.jpg"
    save_picture(hc.draw_detections(scene, detector.detect(scene)), folder / "stars.png")
    print(f"   Average precision {result.average_precision:.3f}. See {place / 'stars.png'}\n{_NEXT}")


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
