"""`handcraft demo`."""

import itertools
import time
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Threads

_MARKER = "README.txt"
_ABOUT = "Made by `handcraft demo`, which may write over what is here.\n"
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
    import numpy as np

    import handcraft as hc
    from handcraft.cli.progress import ConsoleProgress
    from handcraft.datasets.drawn import draw_scene, write_scenes
    from handcraft.io.picture_writer import save_picture
    from handcraft.models.load import BUNDLED

    folder = _own_folder(output)
    print("1. Finding a face with the bundled model, in NASA's portrait of Eileen Collins (public domain)", flush=True)
    photo = hc.read_image(BUNDLED / "astronaut.jpg")
    found = hc.load("face").detect(photo)
    for record in found.records():
        print(f"   {record['label']} at {[round(side) for side in record['box']]}, score {record['score']:.2f}")
    save_picture(hc.draw_detections(photo, found), folder / "face.png")
    print(f"   See {folder / 'face.png'}\n\n2. Training a detector of stars, on 30 drawn scenes\n", flush=True)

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
    print(f"\n   Trained in {time.monotonic() - started:.1f} s, and saved as {folder / 'stars.hcm'}")

    result = hc.evaluate(detector, sets["new-scenes"])
    true, false = result.overall.counts(detector.threshold)
    print(f"\n3. On 20 new scenes it finds {true} of {result.overall.objects} stars, with {false} false alarms")
    scene = folder / "new-scenes" / "scene-000.jpg"
    save_picture(hc.draw_detections(scene, detector.detect(scene)), folder / "stars.png")
    print(f"   Average precision {result.average_precision:.3f}. See {folder / 'stars.png'}\n{_NEXT}")


def _own_folder(wanted: Path) -> Path:
    """A folder that is new, empty or an earlier demo's, so that nothing of the user's is overwritten."""
    for number in itertools.count(1):
        folder = wanted if number == 1 else wanted / f"demo-{number - 1}"
        marker = folder / _MARKER
        if (
            not folder.exists()
            or not any(folder.iterdir())
            or (marker.is_file() and marker.read_bytes() == _ABOUT.encode())
        ):
            break
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_bytes(_ABOUT.encode())
    return folder
