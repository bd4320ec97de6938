"""What `handcraft demo` shows. Each step writes its picture and model in the folder, and gives its lines."""

from collections import Counter
from pathlib import Path

import numpy as np

import handcraft as hc
from handcraft.datasets.drawn import PART_SCALES
from handcraft.image.planes import to_planes
from handcraft.io.picture_writer import save_picture
from handcraft.models.load import BUNDLED


def start_compiler() -> None:
    """Its first kernel takes a second longer, which can pass while the images are being drawn."""
    to_planes(np.zeros((1, 1, 3), np.uint8), colour=True)


def find_face(folder: Path) -> list[str]:
    photo = hc.read_image(BUNDLED / "astronaut.jpg")
    found = hc.load("face", hc.Detector).detect(photo)
    save_picture(hc.draw_detections(photo, found), folder / "face.png")
    return [f"face at {[round(side) for side in each['box']]}, score {each['score']:.2f}" for each in found.records()]


def locate_parts(folder: Path) -> list[str]:
    detector = hc.train_detector(folder / "examples", scales=PART_SCALES)
    detector.save(folder / "examples.hcm")
    found = detector.detect(tray := folder / "new-trays" / "scene-000.jpg")
    save_picture(hc.draw_detections(tray, found), folder / "parts.png")
    truth = hc.read_dataset(tray.parent).samples[0].labels
    return [
        f"{label}: {(found.labels == label).sum()} of {count}, at "
        + ", ".join(f"{angle:.0f}" for angle in found.angles[found.labels == label])
        + " degrees"
        for label, count in sorted(Counter(map(str, truth)).items())
    ]


def find_flaws(folder: Path) -> list[str]:
    from handcraft.core.registry import dispatch

    model = hc.train_anomaly(folder / "washers", progress=hc.Progress())
    model.save(folder / "washers.hcm")
    results = {path: model.detect(path) for path in sorted((folder / "new-washers").glob("*/*.jpg"))}
    shown = folder / "new-washers" / "scratch" / "00.jpg"
    save_picture(dispatch("draw", results[shown], shown), folder / "flaw.png")
    good = [result.anomalous for path, result in results.items() if path.parent.name == "good"]
    flawed = [result.anomalous for path, result in results.items() if path.parent.name != "good"]
    return [f"It flags {sum(flawed)} of {len(flawed)} flawed washers, and {sum(good)} of {len(good)} good ones"]
