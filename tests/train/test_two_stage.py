"""The two-stage detector from end to end: on drawn parts, and on real ones where the data is there."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import handcraft as hc
from handcraft.datasets.drawn import OUTLINES
from handcraft.detect import geometry
from handcraft.detect.channels.compute import patch_channels
from handcraft.detect.channels.turning import turned_cells
from handcraft.detect.two_stage.heads import STRAIGHTENER_OUTPUTS, corrected, corrections
from handcraft.detect.two_stage.patches import PatchLayout
from handcraft.detect.two_stage.surface import surface_values
from handcraft.learn.backpropagation import Member, Scaling, joined
from handcraft.train.detect.job import TrainingInterrupted

pytestmark = pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")
DATA = Path(os.environ.get("HANDCRAFT_DATA", Path(__file__).parents[3] / "shared" / "data"))
PARTS = {
    "key": OUTLINES["key"],
    "nail": np.array([(-1, -0.3), (-0.85, -0.3), (-0.85, -0.1), (1, 0), (-0.85, 0.1), (-0.85, 0.3), (-1, 0.3)]),
}


class Notes(hc.Progress):
    text = ""

    def note(self, message):
        self.text += message + "\n"

    status = note


def write_coco(folder, pictures, objects, names):
    """`objects` has a list of (class, outline, whether the outline is given) for each picture."""
    folder.mkdir(exist_ok=True)
    boxes = []
    for number, (picture, own) in enumerate(zip(pictures, objects, strict=True)):
        picture.save(folder / f"{number}.png")
        for kind, points, outlined in own:
            box = [*points.min(axis=0), *np.ptp(points, axis=0)]
            outline = {"segmentation": [points.ravel().tolist()]} if outlined else {}
            boxes.append({"id": len(boxes) + 1, "image_id": number, "category_id": kind, "bbox": box, **outline})
    images = [{"id": number, "file_name": f"{number}.png"} for number in range(len(pictures))]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    (folder / "boxes.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    return folder


def ground(random, size):
    return Image.fromarray(random.normal(100, 18, (9, 12)).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def parts_scene(random, outlined, tilt=180):
    picture, objects, angles = ground(random, (240, 160)), [], random.uniform(-tilt, tilt, 6)
    for cell, turn in enumerate(geometry.rotations(angles)):
        centre = np.array([cell % 3, cell // 3]) * 80 + random.uniform(34, 46, 2)
        points = list(PARTS.values())[kind := int(random.integers(2))] @ turn.T * random.uniform(24, 30) + centre
        ImageDraw.Draw(picture).polygon((points - 0.5).ravel().tolist(), int(random.integers(180, 240)))
        objects.append((kind, points, random.random() < outlined))
    return picture.filter(ImageFilter.GaussianBlur(0.6)), objects, angles


def parts(folder, count, outlined, tilt=180):
    random = np.random.default_rng(count)
    pictures, objects, _ = zip(*(parts_scene(random, outlined, tilt) for _ in range(count)), strict=True)
    return write_coco(folder, pictures, objects, list(PARTS))


@pytest.fixture(scope="module")
def new_parts(tmp_path_factory):
    return parts(tmp_path_factory.mktemp("new"), 8, outlined=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return hc.train_detector(parts(tmp_path_factory.mktemp("outlined"), 12, outlined=1))


def test_outlines_give_classes_and_angles(model, new_parts):
    result = hc.evaluate(model, new_parts)
    assert min(result.average_precision, result.precision, result.recall) > 0.95
    assert result.angle_error < 2


def test_the_front_is_the_same_end_at_every_angle(model):
    picture, objects, angles = parts_scene(np.random.default_rng(1), 1)
    found = model.detect(picture)
    nearest = [np.linalg.norm(found.corners.mean(axis=1) - each[1].mean(axis=0), axis=1).argmin() for each in objects]
    for kind in (0, 1):
        turns = (found.angles[nearest] - angles)[[each[0] == kind for each in objects]]
        assert np.abs(geometry.wrapped(turns - turns[0])).max() < 8


@pytest.mark.parametrize("outlined", [0, 0.3])
def test_angles_are_found_from_upright_boxes(tmp_path, new_parts, outlined):
    result = hc.evaluate(hc.train_detector(parts(tmp_path, 12, outlined), stages=3), new_parts)
    assert result.upright_average_precision > 0.9
    assert result.angle_error < 5


def test_an_object_that_is_the_same_left_and_right_keeps_its_top(tmp_path, monkeypatch):
    tee = np.array([(-1, -0.7), (1, -0.7), (1, -0.3), (0.2, -0.3), (0.2, 0.7), (-0.2, 0.7), (-0.2, -0.3), (-1, -0.3)])
    monkeypatch.setitem(PARTS, "key", tee)
    model = hc.train_detector(parts(tmp_path, 10, outlined=0, tilt=3), label="key", rotations=True, stages=2)
    picture, objects, angles = parts_scene(np.random.default_rng(6), 1)
    found, tees = model.detect(picture), [index for index, each in enumerate(objects) if each[0] == 0]
    nearest = [
        np.linalg.norm(found.corners.mean(axis=1) - objects[each][1].mean(axis=0), axis=1).argmin() for each in tees
    ]
    assert len(tees) >= 3
    assert np.abs(geometry.wrapped(found.angles[nearest] - angles[tees])).max() < 8


def test_half_the_light_gives_the_same_objects(model):
    assert len(model.detect(np.asarray(parts_scene(np.random.default_rng(2), 1)[0]) // 2)) == 6


def test_classes_of_two_colours_are_told_apart_in_grey_too(tmp_path):
    def coloured(random):
        picture, objects, _ = parts_scene(random, 1)
        picture = picture.convert("RGB")
        for kind, points, _ in objects:
            ImageDraw.Draw(picture).polygon((points - 0.5).ravel().tolist(), ("gold", "aquamarine")[kind])
        return picture, objects

    random = np.random.default_rng(7)
    folder = write_coco(tmp_path, *zip(*(coloured(random) for _ in range(10)), strict=True), list(PARTS))
    model, picture = hc.train_detector(folder, stages=2), coloured(random)[0]
    in_colour, in_grey = (model.detect(each, threshold=0)[:6] for each in (picture, picture.convert("L")))
    assert set(in_colour.labels) == set(PARTS)
    assert list(in_grey.labels[in_grey.boxes[:, :2].sum(axis=1).argsort()]) == list(
        in_colour.labels[in_colour.boxes[:, :2].sum(axis=1).argsort()]
    )


def test_a_smaller_copy_gives_the_same_objects(model):
    picture = parts_scene(np.random.default_rng(2), 1)[0]
    whole, small = model.detect(picture), model.detect(picture.resize((144, 96), Image.Resampling.LANCZOS))
    assert len(whole) == len(small) == 6
    assert (
        geometry.rectangle_overlaps(whole.rectangles, small.rectangles / [0.6, 0.6, 0.6, 0.6, 1]).max(axis=1).min()
        > 0.6
    )


def test_more_objects_than_training_saw_are_all_found(model):
    random = np.random.default_rng(3)
    rows = [np.hstack([parts_scene(random, 1)[0] for _ in range(10)]) for _ in range(10)]
    assert 590 <= len(model.detect(np.vstack(rows))) <= 606


def test_the_printed_validation_is_the_saved_models(tmp_path):
    from handcraft.datasets.folds import hold_out

    data = hc.read_dataset(parts(tmp_path, 10, outlined=1), labels="key")
    model = hc.train_detector(data, stages=1, progress=(notes := Notes()))
    model.save(tmp_path / "model.hcm")
    held_out = replace(data, samples=tuple(hold_out(data.samples, 150, np.random.default_rng(0))[1]))
    again = hc.evaluate(tmp_path / "model.hcm", held_out).summary()
    assert all(again[name] == model.training.validation[name] for name in ("average_precision", "precision", "recall"))
    assert " s left" in notes.text


def test_it_is_explained_and_drawn(model, new_parts):
    found, explanation = model.detect(new_parts / "0.png"), hc.explain(model, new_parts / "0.png")
    assert (explanation.label, explanation.score) == (found.labels[0], found.scores[0])
    assert explanation.corners.mean(axis=0) == pytest.approx(found.corners[0].mean(axis=0))
    assert explanation.heat.sum() > 1
    assert hc.explain(model, np.zeros((80, 80), np.uint8), box=(10, 10, 60, 40)).verdict.startswith(
        "No key or nail here"
    )
    assert hc.draw_model(model).height > 300


def test_ctrl_c_keeps_the_first_stage(tmp_path, new_parts):
    class Interrupting(hc.Progress):
        def status(self, message):
            if message.startswith("Learning to straighten"):
                raise KeyboardInterrupt

    with pytest.raises(TrainingInterrupted) as interruption:
        hc.train_detector(parts(tmp_path, 5, outlined=1), label="key", stages=2, progress=Interrupting())
    assert len(interruption.value.detector.detect(new_parts / "0.png", threshold=0))


def test_two_boxes_in_one_photo_give_a_model(tmp_path):
    picture, objects, _ = parts_scene(np.random.default_rng(4), 0)
    picture, objects = picture.crop((0, 0, 160, 80)), [(0, *each[1:]) for each in objects[:2]]
    model = hc.train_detector(write_coco(tmp_path, [picture], [objects], ["part"]), rotations=True, stages=2)
    assert len(model.detect(picture)) == 2


def bar_ends(random):
    picture, objects = ground(random, (400, 330)).point(lambda value: value // 2), []
    for row, column in np.ndindex(10, 12):
        centre = np.array([35 + 29 * column + 14 * (row % 2), 40 + 27 * row]) + random.normal(0, 1, 2)
        points = OUTLINES["disk"] * random.uniform(11, 13) + centre
        ImageDraw.Draw(picture).polygon(points.ravel().tolist(), int(random.integers(130, 220)))
        objects.append((0, points, False))
    return Image.fromarray(
        (np.asarray(picture) + random.normal(0, 8, (330, 400))).clip(0, 255).astype(np.uint8)
    ), objects


def test_unboxed_objects_among_boxed_ones_are_not_background(tmp_path):
    random, notes = np.random.default_rng(0), Notes()
    picture, objects = bar_ends(random)
    model = hc.train_detector(
        write_coco(tmp_path, [picture], [objects[26:31] + objects[38:43]], ["bar"]), progress=notes
    )
    assert "The labelling seems unfinished" in notes.text
    assert 116 <= len(model.detect(bar_ends(random)[0])) <= 122


def test_photos_that_were_never_labelled_are_not_background(tmp_path, new_parts):
    random, notes = np.random.default_rng(5), Notes()
    pictures, objects, _ = zip(*(parts_scene(random, 1) for _ in range(18)), strict=True)
    folder = write_coco(tmp_path, pictures, [*objects[:6], *[[]] * 12], list(PARTS))
    assert hc.evaluate(hc.train_detector(folder, stages=2, progress=notes), new_parts).recall > 0.9
    assert "Left out 12 images without boxes" in notes.text


def test_look_alikes_of_another_kind_stay_background(tmp_path, new_parts):
    model = hc.train_detector(parts(tmp_path, 12, outlined=1), label="key", stages=2, progress=(notes := Notes()))
    assert "unfinished" not in notes.text
    assert hc.evaluate(model, new_parts).precision > 0.9


@pytest.mark.skipif(not (DATA / "parts" / "thermal").is_dir(), reason="needs the public data sets")
def test_real_cars_at_any_angle():
    model = hc.train_detector(DATA / "parts" / "thermal", label="Car")
    result = hc.evaluate(model, DATA / "parts" / "thermal")
    assert result.upright_average_precision > 0.88
    assert result.angle_error < 3
    assert abs(result.precision - model.training.validation["precision"]) < 0.1


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_turned_cells_are_those_of_the_turned_image(angle):
    patch = np.asarray(ground(np.random.default_rng(angle), (34, 26)))[None, None]
    level = patch_channels(patch)[0]
    window, places = turned_cells(level.shape, angle)
    turned = patch_channels(np.rot90(patch, angle // 90, (2, 3)))[0]
    assert window == (2 * turned.shape[2], 2 * turned.shape[1])
    assert np.array_equal(turned.ravel()[places[:-1]], level.ravel())


def test_corrections_are_undone():
    random, layout = np.random.default_rng(0), PatchLayout((32, 16), 0.5, False)
    targets = random.uniform((0, 0, 30, 25, -180), (99, 99, 40, 30, 180), (50, 5))
    start = geometry.quarter_turned(targets + random.normal(0, 2, (50, 5)), random.integers(4, size=50))
    change, fronts = corrections(layout, start, targets)
    outputs = np.column_stack([change, np.eye(4)[fronts], np.zeros(50)])
    moved = corrected(layout, start, outputs, turns=True)
    assert outputs.shape[1] == STRAIGHTENER_OUTPUTS
    assert geometry.rectangle_corners(moved) == pytest.approx(geometry.rectangle_corners(targets))


@pytest.mark.kernel
def test_surface_values_equal_a_plain_count():
    patch = np.random.default_rng(0).integers(0, 256, (1, 3, 20, 22), np.uint8)
    y, x = np.array([(y, x) for y in range(5, 15) for x in range(6 + y % 2, 16, 2)]).T
    ring = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
    bits = np.array([patch[0, 0, y + dy, x + dx] >= patch[0, 0, y, x] for dy, dx in ring])
    codes = np.where((bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2, bits.sum(axis=0), 9)
    values = surface_values(patch, (6, 5))[0]
    ratios = (128 * (patch[0, 2, y, x] - 128.0) // (patch[0, 0, y, x] + 20.0)).clip(-128, 127) / 128
    tints = (np.sign(ratios) * np.abs(ratios) ** 0.5 * 20 + 16).clip(0, 31).astype(int)
    assert values[78:] == pytest.approx(127 * np.bincount(tints, minlength=32).cumsum() / len(y), abs=0.51)
    assert np.array_equal(values[:10], np.rint(127 * np.sqrt(np.bincount(codes, minlength=10) / len(y))))
    assert values[30:46] == pytest.approx(
        127 * np.bincount(patch[0, 0, y, x] // 16, minlength=16).cumsum() / len(y), abs=0.51
    )


@pytest.mark.kernel
def test_a_perceptron_learns_what_no_linear_scorer_can():
    random = np.random.default_rng(0)
    rows = random.integers(0, 128, (2000, 2), np.uint8).repeat(10, axis=1)
    wanted = ((rows[:, :1] > 63) ^ (rows[:, -1:] > 63)) * 2.0 - 1
    members = [Member(Scaling(np.full(20, 64, "f"), np.full(20, 1 / 37, "f")), 16, 1, own) for own in random.spawn(2)]
    for member in members:
        member.learn(rows, random.integers(2000, size=100_000), lambda outputs, which: outputs - wanted[which], (0, 1))
    perceptron = joined(members)
    assert (np.sign(perceptron(rows)) == wanted).mean() > 0.93
    nudged = rows[:1] + np.eye(20)[3] / 8
    assert (perceptron(nudged) - perceptron(rows[:1])).item() * 8 == pytest.approx(
        perceptron.slopes(rows[0], np.ones(1))[3], abs=1e-4
    )
