"""What the commands say of each image: poses, counts, pages and depths."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import run
from videos import moving_face

import handcraft as hc
from handcraft.batch.jobs import DetectOptions, detect_job
from handcraft.cli.run.results import Run
from handcraft.detect.geometry import rectangle_corners

RECTANGLES = np.array([[40, 30, 30, 10, 25], [50, 40, 24, 8, -140], [6, 5, 20, 10, 60], [30, 30, 20, 10, 0]], float)
CORNERS = rectangle_corners(RECTANGLES)


@dataclass(frozen=True, eq=False, kw_only=True)
class Turning(hc.Detector):
    labels, method, turns = ("bolt", "nut"), "fixed", True

    def describe(self):
        return []

    def find(self, pixels, options):
        boxes = np.hstack([CORNERS.min(axis=1), CORNERS.max(axis=1)])
        return hc.Detections(boxes, [0.9] * 4, ["bolt"] * 4, RECTANGLES)


def turning_run(options=None, **settings):
    Run(detect_job(Turning(), options or DetectOptions(), False), "turning", {}, **settings).over(
        [Path("photos/blank.png")]
    )


def lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


@pytest.mark.parametrize(("name", "format"), [("out.json", None), ("photos", "yolo")])
def test_poses_read_back_from_annotations(photos, name, format):
    turning_run(output=Path(name), format=format)
    [sample] = [sample for sample in hc.read_dataset(name).samples if len(sample.boxes)]
    assert np.allclose(sample.outlines, CORNERS, atol=0.002)


def test_poses_in_tables(photos, capsys):
    for _ in range(2):
        turning_run(output=Path("out.csv"))
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["angle"]) for row in rows] == [25, -140, 60, 0]
    corners = [[[float(row[f"corner{number}_{axis}"]) for axis in "xy"] for number in "1234"] for row in rows]
    assert np.allclose(corners, CORNERS, atol=0.001)
    turning_run()
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == [
        "angle",
        "25.0",
        "-140.0",
        "60.0",
        "0.0",
    ]


def test_neighbouring_regions_count_each_object_once(photos, capsys):
    for region in (0, 0, 40, 70), (40, 0, 50, 70):
        turning_run(DetectOptions(region=region, count=True), as_json=True)
        assert json.loads(capsys.readouterr().out)["counts"] == {"bolt": 2, "nut": 0}
    assert run("detect", "face", "photos/b.bmp", "--count").stdout.split()[-2:] == ["face", "1"]
    assert "outside the image" in run("detect", "face", "photos/b.bmp", "--region", "900,0,5,5").stderr


def test_pages_are_frames(photos):
    pages = [Image.new("RGB", (200, 160)), *map(Image.fromarray, moving_face(2))]
    pages[0].save("stack.tif", save_all=True, append_images=pages[1:])
    found = lines("detect", "face", "stack.tif", "--draw", "out")
    assert [(line["frame"], len(line["detections"])) for line in found] == [(0, 0), (1, 1), (2, 1)]
    assert len(list(Path("out/stack.tif").iterdir())) == 3
    run("features", "lbp", "stack.tif", "-o", "out.npz")
    assert np.load("out.npz")["files"].tolist() == ["stack.tif#0", "stack.tif#1", "stack.tif#2"]
    run("index", "photos/more", "-o", "all.hci", "--method", "color")
    assert [line["frame"] for line in lines("search", "all.hci", "stack.tif")] == [0, 1, 2]


def test_bits_override_the_depth(photos):
    grey = Image.open(photos / "b.bmp").convert("L")
    Image.fromarray(np.asarray(grey, np.uint16) // 16 << 4).save("dark.png")  # would pass for 8 or 10 bits
    Image.fromarray(np.asarray(grey) // 16).save("meant.png")
    run("features", "color", "dark.png", "meant.png", "--bits", 12, "-o", "out.npz")
    assert np.array_equal(*np.load("out.npz")["features"])
    run("index", "dark.png", "--bits", 12, "-o", "all.hci", "--method", "color")
    assert lines("search", "all.hci", "meant.png")[0]["matches"][0]["score"] == 1
    assert [len(lines("detect", "face", "dark.png", "--bits", bits)[0]["detections"]) for bits in (8, 16)] == [1, 0]


def test_names_stay_text_in_the_terminal(photos):
    name = "a\x1b[31m\u202e[bold]"
    (photos / "more" / "a.jpg").rename(photos / "more" / f"{name}.jpg")
    (photos / "more" / f"{name}.png").write_bytes(b"broken")
    for command in (
        ("detect", "face", "photos"),
        ("index", "photos", "--method", "color", "-o", f"{name}.hci"),
        ("inspect", name),
    ):
        done = run(*command)
        assert "a\\x1b[31m\\u202e[bold]" in done.stderr
        assert not {"\x1b", "\u202e"} & set(done.stdout + done.stderr)
