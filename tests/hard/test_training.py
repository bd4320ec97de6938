"""Awkward training runs."""

import json
import re
import subprocess
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from support import command_line

import handcraft as hc
from handcraft.datasets.drawn import draw_scene, write_scenes
from handcraft.train.detect import scenes as kept_scenes


class Log(hc.Progress):
    def __init__(self):
        self.lines = []
        self.note = self.status = self.lines.append

    def first(self, pattern):
        return next(index for index, line in enumerate(self.lines) if re.search(pattern, line))


@pytest.fixture
def stars(tmp_path):
    random = np.random.default_rng(0)
    drawn = [draw_scene(random, ["star", "star", "disk"], (160, 120), (30, 40)) for _ in range(10)]
    return write_scenes(tmp_path / "stars", drawn, ["star"])


def test_what_a_run_says_and_when(stars):
    cut, empty = stars.with_name("scene-000.jpg"), stars.with_name("scene-001.jpg")
    cut.write_bytes(cut.read_bytes()[:3000])
    empty.write_bytes(b"")
    model = hc.train_detector(stars, method="lbp", stages=30, progress=(log := Log()))
    work = log.first(r"Mining: [\d,]+ of [\d,]+ negatives in [\d,]+ windows, \d+ s")
    assert log.first(r"scene-000\.jpg.*scene-001\.jpg") < work
    assert log.first("negatives come from outside the labelled boxes") < work
    assert log.first("Stopped: (it reached the goal|only .* false positives were left)") > work
    assert len(model.templates[0].scorer.stage_ends) < 30
    assert len(model.detect(stars.with_name("scene-005.jpg"))) >= 2


def test_ignored_regions_give_no_negatives(stars):
    content = json.loads(stars.read_text())
    for image in content["images"]:
        content["annotations"].append(
            {"image_id": image["id"], "category_id": 0, "bbox": [0, 0, 160, 120], "iscrowd": 1}
        )
    stars.write_text(json.dumps(content))
    with pytest.raises(hc.HandcraftError, match="found no negatives"):
        hc.train_detector(stars, method="lbp", stages=1)


def test_a_kill_leaves_the_old_model(stars, tmp_path):
    hc.load("face").save(output := tmp_path / "model.hcm")
    old = output.read_bytes()
    command = command_line("train", "detector", stars, "--method", "haar", "-o", output)
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        next(line for line in process.stderr if line.split()[:1] == ["1"])
        process.kill()
    assert output.read_bytes() == old


def test_a_window_of_millions_of_features_fits_in_memory(stars):
    tracemalloc.start()
    try:
        model = hc.train_detector(stars, method="haar", window=(80, 40), stages=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.templates[0].frame.window == (80, 40)
    assert peak < 1 << 30


def test_decoded_images_are_kept_only_within_a_budget(stars, monkeypatch):
    monkeypatch.setattr(kept_scenes, "_KEPT_BYTES", 3 * 160 * 120)
    scenes, samples = kept_scenes.Scenes(False, 1), hc.read_dataset(stars).samples
    first, again = ([scenes[sample].planes for sample in samples] for _ in range(2))
    assert sum(one is other for one, other in zip(first, again, strict=True)) == 3
    assert np.array_equal(first, again)


@pytest.mark.parametrize(
    ("mode", "side", "suffix", "said"),
    [("L", 48, "jpg", "trained in grey"), ("RGB", 24, "jpg", "shrunk to their size"), ("RGB", 48, "png", "JPEG")],
)
def test_a_class_that_is_stored_differently_is_pointed_out(tmp_path, mode, side, suffix, said):
    random = np.random.default_rng(0)
    for label, form in {"odd": (mode, side, suffix), "usual": ("RGB", 48, "jpg")}.items():
        (tmp_path / label).mkdir()
        for number in range(6):
            noise = Image.fromarray(random.integers(0, 256, (form[1], form[1], 3), np.uint8))
            noise.convert(form[0]).save(tmp_path / label / f"{number}.{form[2]}")
    with pytest.warns(hc.HandcraftWarning, match=said):
        preprocessing = hc.train_classifier(tmp_path, feature=hc.LBP()).preprocessing
    assert (preprocessing.grey, preprocessing.most_pixels < 48 * 48) == (mode == "L", side == 24)
