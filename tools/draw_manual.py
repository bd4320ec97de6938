"""Draw the README's picture and that of docs/parts.md again, from real results."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import handcraft as hc
from handcraft.core.registry import dispatch
from handcraft.datasets.drawn import PART_SCALES, draw_tray, write_samples
from handcraft.report.fonts import font_of

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SIZE, GAP, CAPTION = (480, 360), 12, 40


def side_by_side(panels: dict[str, Image.Image], name: str) -> None:
    sheet = Image.new("RGB", (len(panels) * (SIZE[0] + GAP) - GAP, SIZE[1] + CAPTION), "white")
    for place, (caption, picture) in enumerate(panels.items()):
        sheet.paste(picture.resize(SIZE, Image.Resampling.LANCZOS), (left := place * (SIZE[0] + GAP), CAPTION))
        ImageDraw.Draw(sheet).text((left, 6), caption, "black", font_of(23))
    sheet.save(PICTURES / name, quality=85, subsampling=0, optimize=True)


def main(folder: Path) -> None:
    write_samples(folder)
    parts, key = hc.train_detector(folder / "trays"), hc.train_detector(folder / "examples/key.png", scales=PART_SCALES)
    tray, crowd = folder / "new-trays/scene-001.jpg", draw_tray(np.random.default_rng(3), 24, (600, 450))[0]
    found = hc.draw_detections(tray, parts.detect(tray))
    side_by_side({"A new tray": Image.open(tray), "What is found": found}, "parts.jpg")

    located = hc.draw_detections(tray, key.detect(tray))
    example = Image.open(folder / "examples/key.png")
    located.paste("white", (4, 4, example.width + 8, example.height + 8))
    located.paste(example, (6, 6))

    model, flaws = hc.train_anomaly(folder / "washers"), Image.new("RGB", (512, 384), (52, 66, 76))
    for place, kind in enumerate(("good", "scratch", "chip", "stain")):
        washer = folder / "new-washers" / kind / "00.jpg"
        flaws.paste(dispatch("draw", model.detect(washer), washer), (40 + place % 2 * 240, place // 2 * 192))
    side_by_side(
        {
            "Count parts, with their angles": hc.draw_detections(crowd, parts.detect(crowd)),
            "Locate a part from one example": located,
            "Find flaws, from good parts alone": flaws,
        },
        "jobs.jpg",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
