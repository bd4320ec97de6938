"""`handcraft detect`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from handcraft.cli.common import Json, Threads, say
from handcraft.cli.results import Inputs, Model, Output, Record, report_results
from handcraft.errors import HandcraftError


def detect(
    model: Model,
    inputs: Inputs,
    threshold: Annotated[
        float | None, typer.Option(help="The least score, 0 to 1.", show_default="the model's")
    ] = None,
    min_size: Annotated[
        float | None, typer.Option(metavar="PX", help="The least for an object's shorter side.")
    ] = None,
    max_size: Annotated[float | None, typer.Option(metavar="PX", help="The most for an object's longer side.")] = None,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each image with its boxes here.")] = None,
    output: Output = None,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Find objects in images."""
    from handcraft.data.images import load_image
    from handcraft.data.listing import expand_inputs
    from handcraft.models.load import load_detector

    detector = load_detector(model)
    detector.check_options(threshold, min_size, max_size)
    paths = expand_inputs(inputs)
    pictures = _picture_paths(paths, draw) if draw else {}

    def work(path: Path) -> Record:
        pixels = load_image(path, detector.bits)
        found = detector.detect(pixels, threshold=threshold, min_size=min_size, max_size=max_size)
        if draw:
            from handcraft.report.draw import draw_detections, save_picture

            save_picture(draw_detections(pixels, found), pictures[path])
        return {"detections": found.records()}

    report_results(paths, work, ("label", "score", "x1", "y1", "x2", "y2"), _rows, as_json=json, output=output)
    if draw:
        say(f"The pictures are in {draw}")


def _rows(record: Record) -> Iterator[Sequence[str]]:
    for found in record["detections"]:
        yield found["label"], f"{found['score']:.3f}", *(f"{side:.0f}" for side in found["box"])
    if not record["detections"]:
        yield ("(nothing)",)


def _picture_paths(paths: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each picture goes: under its image's name and sub-folders, never over an input or another picture."""
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their own names)
    root = os.path.commonpath([path.parent for path in absolute])
    inputs = {path.resolve() for path in paths}
    pictures: dict[Path, Path] = {}
    taken = set()
    for path, full in zip(paths, absolute, strict=True):
        picture = folder / full.relative_to(root)
        while picture.suffix.lower() not in (".jpg", ".jpeg", ".png") or picture in taken:
            picture = picture.with_name(picture.name + ".png")
        if picture.resolve() in inputs:
            raise HandcraftError(f"--draw {folder} would write over the image {picture}; choose another folder")
        taken.add(picture)
        pictures[path] = picture
    return pictures
