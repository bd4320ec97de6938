"""Shape and anomaly models in C, against Python."""

from dataclasses import replace
from pathlib import Path

import goods
import numpy as np
import parts
import pytest
from exported import assert_same_boxes, build, lines, raw_lines
from support import data

import handcraft as hc
from benchmarks.board import NEEDS, has_board, run_on_board
from handcraft.export import export
from handcraft.io.images import load_image

HERE = Path(__file__).parent


def assert_same_verdict(printed, result, within=0.002):
    verdict, score = printed[0].split()
    assert (verdict == "anomalous", float(score)) == (result.anomalous, pytest.approx(result.score, abs=within))
    assert_same_boxes(printed[1:], result.detections, pixels=0.5, score=within)


@pytest.mark.parametrize(
    ("part", "scales", "options"),
    [(parts.bracket, (0.7, 1.6), {"scales": (0.6, 1.7)}), (parts.keyed_gear, (1, 1.05), {}), (parts.ring, (1, 1), {})],
)
def test_shapes_get_the_same_rectangles(part, scales, options, tmp_path):
    build(model := hc.train_detector(parts.example(part), **options), tmp_path, "-DPRINT_RECTANGLES", "main.c")
    scene = parts.scene([(part, 90.3, 110.6, 33, scales[0]), (part, 270.8, 170.1, -121, scales[1])], noise=4)
    for image, count in (scene, 2), (np.dstack([255 - scene] * 3), 2), (scene[:1, :1], 0), (scene[:9], 0):
        found, rows = model.detect(image), np.array([line.split()[:10] for line in lines(tmp_path, image)], float)
        assert len(rows) == len(found) == count
        for corners, angle, score in zip(found.corners, found.angles, found.scores, strict=True):
            row = rows[abs(rows[:, :2] - corners.mean(axis=0)).sum(axis=1).argmin()]
            assert row[[0, 1, 4]] == pytest.approx([*corners.mean(axis=0), angle], abs=0.1)
            assert row[9] == pytest.approx(score, abs=0.02)


def test_a_pose_that_is_lost_between_levels_is_started_again_alike(tmp_path):
    folder = data("patterns/crosses")
    build(model := hc.train_detector(folder / "example.png"), tmp_path)
    scene = load_image(folder / "scene.png")
    assert_same_boxes(lines(tmp_path, scene), model.detect(scene), pixels=0.5, score=0.02)


@pytest.mark.parametrize("kind", ["two-stage", "haar", "hog", "shape", "anomaly", "classifier"])
def test_no_size_or_format_leaves_the_buffers(kind, detector, classifier, request, tmp_path):
    others = {
        "shape": lambda: hc.train_detector(parts.example(parts.bracket)),
        "anomaly": lambda: request.getfixturevalue("cloth_model"),
        "classifier": lambda: classifier("lbp+spots+hog+color"),
    }
    build(others[kind]() if kind in others else detector(kind), tmp_path, HERE / "limits.c")
    assert raw_lines(tmp_path, np.zeros(0)) == ["42"]


def test_a_texture_gets_the_same_verdict_at_any_size(cloth_model, tmp_path):
    random = np.random.default_rng(5)
    build(cloth_model, tmp_path)
    images = [goods.cloth(random, flaw, size=size)[0] for flaw, size in [(None, (128, 96)), ("stain", (203, 109))]]
    assert [cloth_model.detect(image).anomalous for image in images] == [False, True]
    for image in (*images, images[0][:1, :1], np.dstack([images[1]] * 3)):
        assert_same_verdict(lines(tmp_path, image), cloth_model.detect(image))


def test_the_same_margins_are_cut_off(cloth_model, tmp_path):
    build(model := replace(cloth_model, framing=replace(cloth_model.framing, margins=True)), tmp_path)
    image = goods.cloth(np.random.default_rng(5), "stain", size=(160, 96))[0]
    image = np.pad(np.pad(image, [(0, 0), (61, 0)], constant_values=250), [(0, 0), (0, 35)])
    for each in image, image.T.copy(), image * 0, image[:1, :1]:
        assert_same_verdict(lines(tmp_path, each), model.detect(each))


def test_an_anomaly_model_stays_within_its_least_work_buffer(cloth_model, tmp_path):
    image = goods.cloth(np.random.default_rng(6), "stain", size=(160, 120))[0]
    within = replace(cloth_model, framing=replace(cloth_model.framing, region=(7, 9, 140, 100)))
    for model in cloth_model, within:
        build(model, tmp_path, HERE / "formats.c")
        assert_same_boxes(raw_lines(tmp_path, image, "1"), model.detect(image).detections, pixels=0.5, score=0.01)


def test_a_part_is_aligned_by_its_edges_or_its_look(tmp_path):
    random = np.random.default_rng(0)
    model = hc.train_anomaly([goods.bracket(random, side=128)[0] for _ in range(12)])
    alignment = model.framing.alignment
    assert alignment.template and alignment.turns
    by_look = replace(model, framing=replace(model.framing, alignment=replace(alignment, template=None)))
    for each in model, by_look:
        build(each, tmp_path)
        for flaw, side in (None, 128), ("scratch", 128), ("hole", 150):
            image = goods.bracket(random, flaw, side=side)[0]
            # Python's own score moves by this much when the pose moves by a fiftieth of a pixel.
            assert_same_verdict(lines(tmp_path, image), each.detect(image), within=0.03)
    fixed = replace(model, framing=replace(model.framing, size=model.framing.window, window=None, alignment=None))
    build(fixed, tmp_path)
    assert_same_verdict(lines(tmp_path, image), fixed.detect(image))


@pytest.mark.skipif(not has_board(), reason=NEEDS)
def test_the_boards_paired_instructions_give_the_same(cloth_model, detector, scenes, tmp_path):
    image = goods.cloth(np.random.default_rng(7), "stain", size=(128, 96))[0]
    export(cloth_model, "c", tmp_path, (128, 96))
    assert_same_verdict(run_on_board(tmp_path, image).lines, cloth_model.detect(image))
    exported = export(model := detector("two-stage"), "c", tmp_path, (160, 120))
    ran = run_on_board(tmp_path, scenes[0])
    assert_same_boxes(ran.lines, model.detect(scenes[0]), pixels=0.5, score=0.01)
    assert exported.flash_bytes == pytest.approx(ran.flash, abs=5000)
    assert exported.instructions == pytest.approx(ran.instructions, rel=0.6)
