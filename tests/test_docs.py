"""The manual builds, its reference is complete, and its code runs.

Each page's `python` blocks, and the `handcraft` lines of its `sh` blocks, run in order in a copy of a folder of drawn
images. A block is passed over if the line before it is `<!-- not run -->`, and so are `fetch`, which downloads,
and `label`, which serves until Ctrl-C.
"""

import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from boards import boards, save_in_folders
from PIL import Image
from skimage import data
from typer.testing import CliRunner
from videos import moving_face, write_video

import handcraft as hc
from handcraft.cli.commands import app
from handcraft.datasets.drawn import draw_scene, write_samples, write_scenes
from handcraft.train import detector as training

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHELLS = ("sh", "bash", "shell")


def steps(page):
    """The page's Python blocks, padded so that tracebacks give its line numbers, and its commands as lists."""
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        marked, language, code = block.groups()
        if language == "python" and not marked:
            yield "\n" * text.count("\n", 0, block.start(3)) + code
        elif language in SHELLS and not marked:
            lines = code.replace("\\\n", " ").splitlines()
            yield from (shlex.split(line, comments=True)[1:] for line in lines if line.startswith("handcraft "))


@pytest.fixture(scope="module")
def train_once():
    """`train_detector` with two rounds or stages, run once for each way in which the pages call it."""
    train, trained = training.train_detector, {}
    defaults = {name: each.default for name, each in inspect.signature(train).parameters.items()}

    def shared(data, progress=None, **options):
        given = {name: value for name, value in options.items() if value != defaults[name]}
        key = Path(data).resolve().name if isinstance(data, str | Path) else id(data), repr(sorted(given.items()))
        if key not in trained:
            trained[key] = train(data, **given | {"stages": 2})
        return trained[key]

    return shared


@pytest.fixture(scope="module")
def files(tmp_path_factory, train_once):
    """The images, folders and models that the pages name."""
    folder, random = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    for name, count in ("scenes", 10), ("new-scenes", 3):
        scenes = [draw_scene(random, ["star", "star", "square"], (200, 150), (30, 44)) for _ in range(count)]
        write_scenes(folder / name, scenes, ["star"])
    for name, count in ("knots", 6), ("knots-test", 3):
        scenes = [draw_scene(random, ["star", "star", "square"], (200, 150), (30, 44)) for _ in range(count)]
        path = write_scenes(folder / name, scenes, ["star"])
        path.write_text(path.read_text().replace("star", "knot"))
    for seed, (name, count) in enumerate({"boards": 10, "boards-test": 3, "photos": 2, "more": 1}.items()):
        save_in_folders(folder / name, *boards({"good": count, "crack": count}, seed, side=64))
    for name in "line", "crops":
        shutil.copytree(folder / "boards-test" / "good", folder / name)
    for name in "board.png", "a.png", "b.png", "extra.png", "query.jpg":
        Image.fromarray(boards({"crack": 1}, side=64)[0][0]).save(folder / name)
    for name in "team.jpg", "photo.jpg":
        Image.fromarray(data.astronaut()[:256, 100:356]).save(folder / name)
    write_samples(folder)
    write_video(folder / "clip.mp4", moving_face(6))
    train_once(folder / "scenes").save(folder / "my.hcm")
    train_once(folder / "knots").save(folder / "knots.hcm")
    hc.train_classifier(folder / "boards", method="lbp").save(folder / "boards.hcm")
    return folder


def variables():
    """What the pages take for granted."""
    paths = sorted(Path("boards").glob("*/*.png"))
    image, crops = hc.read_image("team.jpg"), (data.lfw_subset()[:8] * 255).astype(np.uint8)
    return {
        "hc": hc,
        "cv2": cv2,
        "image": image,
        "grey": image[..., 1].copy(),
        "mask": image[..., 0] > 100,
        "window": image[:128, :64],
        "face": crops[0],
        "crop": crops[0],
        "crops": crops,
        "paths": paths,
        "training_paths": paths,
        "test_paths": paths[:2],
        "images": [hc.read_image(path) for path in paths],
        "labels": [path.parent.name for path in paths],
    }


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name)
def test_a_pages_code_runs(page, files, train_once, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    for module in hc, training:
        monkeypatch.setattr(module, "train_detector", train_once)
    names = variables()
    for step in steps(page):
        if isinstance(step, str):
            exec(compile(step, page, "exec"), names)
        elif step[0] not in ("fetch", "label"):
            done = CliRunner().invoke(app, step, catch_exceptions=False)
            assert done.exit_code == 0, f"handcraft {shlex.join(step)}\n{done.output}"


def test_the_manual_builds_without_a_warning(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reference = (tmp_path / "reference.html").read_text("utf-8")
    assert set(re.findall(r'<h3 id="handcraft\.(\w+)"', reference)) == set(hc.__all__)
    assert "<blockquote>" not in reference  # as which an example's >>> would show
    assert all(f"<code>{words}</code>" in reference for words in ("handcraft train detector", "--min-size"))


@pytest.mark.parametrize("name", hc.__all__)
def test_a_public_name_has_its_parameters_and_an_example(name):
    public = getattr(hc, name)
    text = inspect.cleandoc(public.__doc__)
    assert "\nExample:\n" in text
    if inspect.isfunction(public) or (name != "Feature" and hasattr(public, "max_values")):
        assert set(inspect.signature(public).parameters) <= set(re.findall(r"^    (\w+):", text, re.MULTILINE))
