"""`detect`, `demo` and start-up, as users meet them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import run

from handcraft.cli.demo import _is_ours
from handcraft.detect.detections import iou
from handcraft.models.load import BUNDLED


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("a [b] 猫.jpg", "B.JPG", "._a.jpg"):
        shutil.copy(BUNDLED / "astronaut.jpg", tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_json_lines_go_on_past_a_broken_image(photos):
    (photos / "C.jpg").write_bytes((BUNDLED / "astronaut.jpg").read_bytes()[:9000])
    done = run("detect", "face", photos, "--json")
    first, broken, last = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert "C.jpg" in broken["error"]
    assert first["detections"] == last["detections"]
    [face] = first["detections"]
    assert face["label"] == "face"
    assert iou(np.array([face["box"]]), np.array([[160, 45, 290, 180]])).item() > 0.6


def test_the_table_and_the_pictures(photos, tmp_path):
    done = run("detect", "face", photos, "--draw", tmp_path / "out")
    assert "a [b] 猫.jpg" in done.stdout
    assert Image.open(tmp_path / "out" / "B.JPG").size == (512, 512)


@pytest.mark.parametrize("option", ["--draw", "-o"])
def test_no_output_replaces_an_input(photos, option):
    done = run("detect", "face", photos, option, photos if option == "--draw" else photos / "B.JPG")
    assert done.returncode == 1
    assert (photos / "B.JPG").read_bytes() == (BUNDLED / "astronaut.jpg").read_bytes()


@pytest.mark.parametrize("arguments", [("--threshold", "2"), ("--threads", "0"), ("--min-size", "nan")])
def test_bad_options_are_named(photos, arguments):
    done = run("detect", "face", photos, *arguments)
    assert done.returncode == 1
    assert arguments[0][2:].replace("-", "_") in done.stderr


def test_the_demo(tmp_path):
    done = run("demo", cwd=tmp_path)
    assert done.returncode == 0
    assert "face at" in done.stdout
    assert all(f"{words}, at" in done.stdout for words in ("bolt: 3 of 3", "hook: 2 of 2", "key: 3 of 3"))
    assert "6 of 6 flawed washers, and 0 of 6 good" in done.stdout
    assert {"face.png", "parts.png", "flaw.png"} <= {path.name for path in (tmp_path / "handcraft-demo").iterdir()}
    assert _is_ours(tmp_path / "handcraft-demo")
    Image.new("L", (9, 9)).save(tmp_path / "handcraft-demo" / "trays" / "scene-000.jpg")
    assert not _is_ours(tmp_path / "handcraft-demo")


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import handcraft, handcraft.cli.commands", "numba"),
        (f"import handcraft; handcraft.load('face').detect({str(BUNDLED / 'astronaut.jpg')!r})", "handcraft.train"),
    ],
)
def test_only_what_is_needed_is_imported(code, absent):
    check = f"{code}; import sys; assert not {{{absent!r}, 'sklearn', 'matplotlib'}} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
