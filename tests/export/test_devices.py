"""Budgets, cameras' formats, several models in a program, and Arduino."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from exported import assert_same_boxes, assert_same_class, build, compile_c, lines, raw_lines
from PIL import Image
from support import run

import handcraft as hc
from benchmarks.board import NEEDS, has_board, run_on_board
from handcraft.core.errors import HandcraftError
from handcraft.export import export
from handcraft.export.c_source import sample_photo
from handcraft.train.classify.recipes import RECIPE_FEATURES

HERE = Path(__file__).parent
SIZE = 160, 120


def as_rgb565(image):
    """The words, and the RGB that they stand for."""
    red, green, blue = np.moveaxis(image.astype(np.uint16) >> np.uint16([3, 2, 3]), 2, 0)
    shown = np.dstack([red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2])
    return red << 11 | green << 5 | blue, shown.astype(np.uint8)


def as_yuyv(image):
    planes = np.array(Image.fromarray(image).convert("YCbCr"))
    planes[:, 1::2, 1:] = planes[:, ::2, 1:]
    packed = np.dstack([planes[..., 0], planes[:, ::2, 1:].reshape(len(image), -1)])
    return packed, np.asarray(Image.frombytes("YCbCr", image.shape[1::-1], planes.tobytes()).convert("RGB"))


@pytest.mark.parametrize("kind", ["haar", "two-stage", "classifier"])
def test_cameras_formats_give_what_their_rgb_does(kind, detector, classifier, scenes, tmp_path):
    model = classifier("lbp+grid+hog+color", region=(3, 5, 80, 70)) if kind == "classifier" else detector(kind)
    model = replace(model, familiar=None) if kind == "classifier" else model
    build(model, tmp_path, HERE / "formats.c")
    (words, rgb), (yuyv, near) = as_rgb565(scenes[0]), as_yuyv(scenes[0])
    for raw, code in (words.astype("<u2"), "18"), (words.astype(">u2"), "34"):
        if kind == "classifier":
            assert_same_class(raw_lines(tmp_path, raw, code), model.classify(rgb))
        else:
            assert_same_boxes(raw_lines(tmp_path, raw, code), model.detect(rgb), pixels=0.5, score=0.01)
    printed = raw_lines(tmp_path, yuyv, "50")  # Pillow rounds its conversion differently
    if kind == "classifier":
        assert printed[0].split()[0] == model.predict(near)
    else:
        found, boxes = model.detect(near), np.array([line.split()[:4] for line in printed], float)
        assert len(boxes) == len(found) > 0 and abs(boxes[:, None] - found.boxes).max(axis=2).min(axis=0).max() < 3


def test_two_models_link_into_one_program(detector, classifier, scenes, tmp_path):
    stars, kinds = detector("haar"), replace(classifier("lbp"), labels=("model.h", "MODEL_H", "LABELS"), familiar=None)
    export(stars, "c", tmp_path, name="stars")
    export(kinds, "c", tmp_path, name="kinds")
    compile_c(tmp_path, HERE / "two_models.c", "stars.c", "kinds.c", "-lm", "-o", "model")
    assert raw_lines(tmp_path, scenes[0]) == [str(len(stars.detect(scenes[0]))), kinds.predict(scenes[0])]


def test_the_arduino_example_runs_on_a_mock_camera(detector, scenes, tmp_path):
    model, (words, rgb) = detector("two-stage"), as_rgb565(scenes[0])
    export(model, "arduino", tmp_path, name="stars")
    assert "name=stars\n" in (tmp_path / "library.properties").read_text()
    compile_c(tmp_path, "-c", "src/stars.c")
    sketch = "-Isrc", f"-I{HERE}", "stars.o", "-x", "c++", "examples/esp32_camera/esp32_camera.ino"
    compile_c(tmp_path, *sketch, "-o", "model", compiler=("c++", "-Wall", "-Werror"))
    assert_same_boxes(raw_lines(tmp_path, words.astype(">u2"))[:-1], model.detect(rgb), pixels=1, score=0.02)


@pytest.mark.parametrize("method", ["channels", "two-stage"])
def test_a_shortened_model_fits_and_agrees_with_its_c(method, detector, scenes, tmp_path):
    whole = export(model := detector(method), "c", tmp_path, SIZE, ram="1M")
    assert whole.model is model
    limits = {"flash": whole.flash_bytes - 1000, "instructions": whole.instructions * 3 // 4}
    short = build(model, tmp_path, size=SIZE, ram=whole.work_bytes + 3 * 160 * 120, **limits)
    assert short.flash_bytes <= limits["flash"] and short.instructions <= limits["instructions"]
    assert short.work_bytes < whole.work_bytes and sum("Shortened" in note for note in short.notes) == 2
    found = short.model.detect(scenes[0])
    assert len(found)
    assert_same_boxes(lines(tmp_path, scenes[0]), found, pixels=0.5, score=0.01)


def test_a_classifier_fits_by_its_bytes_and_balls(classifier, tmp_path):
    whole = export(classifier("lbp"), "c", tmp_path, flash="1M")
    assert export(classifier("lbp"), "c", tmp_path, flash="40k").flash_bytes <= 40 * 1024 < whole.flash_bytes


def test_the_command_tells_the_accuracy_that_is_left(detector, annotations, tmp_path):
    detector("channels").save(tmp_path / "star.hcm")
    budget = "--size", "200x150", "--instructions", "30M", "--data", annotations
    printed = run("export", tmp_path / "star.hcm", "--to", "c", "-o", tmp_path, *budget).stdout
    assert all(line in printed for line in ("Instructions for 200x150", "As exported: ", "Before it was shortened: "))


def test_what_cannot_fit_says_what_it_needs(detector, tmp_path):
    for to, options, message in [
        ("c", {"flash": "8k"}, r"needs \d+ kB of flash"),
        ("c", {"ram": "20 kB"}, r"needs \d+ kB of RAM, of which 75 kB are the grey frame"),
        ("c", {"instructions": 1000}, "million instructions"),
        ("c", {"flash": "plenty"}, "flash must be a number"),
        ("c", {"ram": -1}, "ram"),
        ("c", {"pixels": "jpeg"}, "rgb565"),
        ("c", {"name": "a */ b"}, "small letters"),
        ("c", {"name": "math"}, "would clash"),
        ("arduino", {"size": (100, 100)}, "160x120"),
        ("opencv", {"flash": "1M"}, "flash is only for export to C"),
    ]:
        with pytest.raises(HandcraftError, match=message):
            export(detector("haar"), to, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_training_says_at_once_what_cannot_be_exported(tmp_path):
    random = np.random.default_rng(0)
    for index in range(12):
        (folder := tmp_path / "noise" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(folder / f"{index}.png")
    done = run("train", "classifier", tmp_path / "noise", "--method", "textons", "-o", tmp_path / "a.hcm")
    assert "textons cannot be exported to C; --method portable" in " ".join(done.stderr.split())
    portable = [name for name, recipe in RECIPE_FEATURES.items() if recipe.portable]
    for method in "portable", "+".join(portable):
        assert export(hc.train_classifier(tmp_path / "noise", method=method), "c", tmp_path / "c").flash_bytes


@pytest.mark.skipif(not has_board(), reason=NEEDS)
def test_face_fits_a_small_board_in_25_million_instructions(tmp_path):
    image = np.asarray(Image.fromarray(sample_photo()).convert("L").resize(SIZE))
    export(face := hc.load("face"), "c", tmp_path)
    ran = run_on_board(tmp_path, image, 128 << 10, 96 << 10)
    assert ran.lines and ran.instructions < 25e6
    assert_same_boxes(ran.lines, face.detect(image), pixels=0.5, score=0.01)
