"""Exported C, built strictly and with sanitizers, against the Python model."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from exported import assert_same_boxes, assert_same_class, build, lines
from support import run

import handcraft as hc
from benchmarks.board import NEEDS, has_board, run_on_board
from handcraft.core.errors import HandcraftError
from handcraft.export.api import export
from handcraft.export.c_source import sample_photo

AWKWARD = 'a "b" */ <é> ??/ %s --\\'
HERE = Path(__file__).parent


@pytest.mark.parametrize("method", ["haar", "lbp", "hog", "channels"])
def test_detectors_find_the_same_boxes(method, detector, scenes, tmp_path):
    trained = detector(method)
    model = replace(trained, templates=(replace(trained.templates[0], label=AWKWARD), *trained.templates[1:]))
    build(model, tmp_path)
    assert len(model.detect(scenes[1]))
    for image in (*scenes, scenes[0][..., 1].copy(), scenes[0][:1, :1], scenes[1][:29], np.zeros((50, 50), np.uint8)):
        assert_same_boxes(lines(tmp_path, image), model.detect(image))


def test_a_two_stage_detector_finds_and_names_the_same(detector, scenes, tmp_path):
    build(model := detector("two-stage"), tmp_path)
    assert model.turns and model.namer and len(model.detect(scenes[1]))
    for image in (*scenes, scenes[0][..., 1].copy(), scenes[0][:1, :1], scenes[1][:29], np.zeros((50, 50), np.uint8)):
        assert_same_boxes(lines(tmp_path, image), model.detect(image), pixels=0.5, score=0.01)


def test_options_strides_and_the_smallest_work_buffer(detector, scenes, tmp_path):
    model = detector("channels")
    build(model, tmp_path, HERE / "caller.c")
    (tmp_path / "image.rgb").write_bytes(scenes[0].tobytes())
    found = model.detect(scenes[0][:, :150], threshold=0.3, min_size=20, max_size=70)
    assert len(found)
    assert_same_boxes(lines(tmp_path, scenes[0], ["./model"]), found)


@pytest.mark.parametrize(
    ("method", "options"),
    [("lbp", {}), ("hog", {}), ("color", {}), ("spots", {}), ("lbp+grid+hog+color", {"region": (3, 5, 80, 70)})],
)
def test_classifiers_give_the_same_labels(method, options, classifier, scenes, tmp_path):
    model = replace(classifier(method, **options), labels=(AWKWARD, "b", "c"))
    model = replace(
        model, preprocessing=replace(model.preprocessing, most_pixels=20_000), class_thresholds=np.array([2, 0.3, 2])
    )
    build(model, tmp_path)
    tiny = [] if options else [scenes[0][:1, :1], scenes[0][:5, :40]]
    for image in (*scenes, scenes[0][:96, :96], scenes[1][..., 0].copy(), *tiny):
        assert_same_class(lines(tmp_path, image), model.classify(image))


@pytest.mark.parametrize("feature", [hc.LBP(radius=(1.5, 3), grid=2, completed=True), hc.LBP(method="default")])
def test_other_circles_and_borders_give_the_same_labels(feature, classifier, scenes, tmp_path):
    build(model := replace(classifier("auto", feature=feature), familiar=None), tmp_path)
    for image in (*scenes, scenes[0][:2, :3]):  # a sample within a ten-thousandth of a tie can fall in another bin
        assert_same_class(lines(tmp_path, image), model.classify(image), within=0.02)


def test_vector_loops_find_the_same_faces(tmp_path):
    build(face := hc.load("face"), tmp_path, "-O3", "-march=native", "main.c")
    image = np.hstack([sample_photo()[:250], sample_photo()[:500:2, ::2]])
    assert len(face.detect(image)) > 1
    assert_same_boxes(lines(tmp_path, image), face.detect(image))


def test_an_unfamiliar_image_is_unsure_in_c_too(classifier, tmp_path):
    build(model := classifier("lbp"), tmp_path)
    stripes = np.tile(np.uint8([0, 255]), (96, 48))
    for image in np.full((96, 96), 128, np.uint8), stripes:
        assert model.predict(image) == "unsure" and lines(tmp_path, image) == ["unsure 0.0000"]


def test_the_example_refuses_bad_files(classifier, tmp_path):
    build(classifier("color"), tmp_path)
    for content, cause in [
        (b"GIF89a", "not a binary"),
        (b"P5 4 4 255\nabc", "cut short"),
        (b"P5 99999999999 4 255\n", "damaged"),
        (b"P6 9000 9000 255\n", "exceeds"),
        (b"P5 # note\n1 1 65535\nab", "8-bit"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        done = subprocess.run(["./model", "bad"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 1 and cause in done.stderr


@pytest.mark.parametrize("kind", ["detector", "classifier"])
def test_a_cortex_m4_with_64_kb_of_each_gives_the_same(kind, detector, classifier, scenes, tmp_path):
    if not has_board():
        pytest.skip(NEEDS)
    model, (width, height) = (detector("haar"), (160, 120)) if kind == "detector" else (classifier("lbp"), (96, 96))
    image = scenes[0][:height, :width, 1].copy()
    export(model, "c", tmp_path)
    printed = run_on_board(tmp_path, image, 64 << 10, 64 << 10, "-Os").lines
    assert printed
    if kind == "detector":
        assert_same_boxes(printed, model.detect(image))
    else:
        assert_same_class(printed, model.classify(image))


def test_the_command_reports_memory_and_spares_other_files(detector, tmp_path):
    detector("haar").save(tmp_path / "star.hcm")
    (tmp_path / "main.c").write_text("mine")
    done = run("export", tmp_path / "star.hcm", "--to", "c", "-o", tmp_path, "--size", "160x120")
    assert "Flash: about" in done.stdout and "RAM for 160x120" in done.stdout
    assert (tmp_path / "main.c").read_text() == "mine"
    assert tmp_path / "model.c" in export(tmp_path / "star.hcm", "c", tmp_path).files
    (tmp_path / "model.c").write_text("mine too")
    with pytest.raises(HandcraftError, match="not an earlier export"):
        export(detector("haar"), "c", tmp_path)
    assert (tmp_path / "model.c").read_text() == "mine too"


def test_refusals_say_what_to_do(classifier, detector, tmp_path):
    for arguments, message in [
        ((classifier("color", classifier="nearest"), "c", tmp_path), "--method portable"),
        ((classifier("color"), "opencv", tmp_path / "a.xml"), "--to c"),
        ((detector("channels"), "opencv", tmp_path / "a.xml"), "--method haar"),
        ((detector("haar"), "java", tmp_path), "one of opencv, c, arduino"),
        ((detector("haar"), "opencv", tmp_path), "is a folder"),
        ((detector("haar"), "c", tmp_path, (0, 5)), "size"),
        ((hc.HOG(), "c", tmp_path), "a detector or a classifier"),
    ]:
        with pytest.raises(HandcraftError, match=message):
            export(*arguments)
    assert not list(tmp_path.iterdir())


def test_ten_lbp_classes_fit_64_kb_as_bytes(classifier, scenes, tmp_path):
    model = classifier("lbp")
    weights = np.random.default_rng(0).normal(0, 1 / model.inverse_temperature, (10, model.scorer.shape[1]))
    model = replace(
        model,
        labels=tuple("abcdefghij"),
        scorer=replace(model.scorer, weights=weights, bias=np.zeros(10)),
        class_thresholds=np.full(10, 2),
        counts=np.ones(10),
        familiar=replace(model.familiar, centres=model.familiar.centres[[0] * 10], radii=np.full(10, 1e3)),
        validation=replace(model.validation, recalls=(1,) * 10),
    )
    assert export(model, "c", tmp_path).flash_bytes < 64 * 1024
    build(model, tmp_path)
    for image in scenes:
        label, score = lines(tmp_path, image)[0].split()
        assert (label, float(score)) == pytest.approx(tuple(model.classify(image)), abs=0.03)
