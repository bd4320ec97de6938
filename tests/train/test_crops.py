"""Training from crops: at any angle, and with too little background."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import handcraft as hc
from handcraft.datasets.dataset import Sample
from handcraft.datasets.drawn import draw_scene
from handcraft.detect.detections import iou
from handcraft.detect.geometry import rectangle_corners, upright_rectangles
from handcraft.train.crops.sheets import lay_out
from handcraft.train.detect.collage import turned_scene
from handcraft.train.two_stage.photos import Photo


class Notes(hc.Progress):
    text = ""

    def note(self, message):
        self.text += message + "\n"


def write_crops(folder, shapes, backgrounds, size=(240, 200)):
    random = np.random.default_rng(0)
    for shape in shapes:
        (folder / "crops" / shape).mkdir(parents=True)
        for number in range(30):
            picture, [(_, box)] = draw_scene(random, [shape], (80, 80), (40, 44), tilt=2)
            picture.crop(tuple(box)).save(folder / "crops" / shape / f"{number}.png")
    (folder / "backgrounds").mkdir()
    for number in range(backgrounds):
        draw_scene(random, ["disk", "square"], (240, 200))[0].resize(size).save(folder / f"backgrounds/{number}.png")
    return {"data": folder / "crops", "backgrounds": folder / "backgrounds"}


def test_upright_crops_are_found_at_any_angle_with_their_pose_and_class(tmp_path):
    shapes, random = ["right arrow", "star"], np.random.default_rng(1)
    hc.train_detector(**write_crops(tmp_path, shapes, 16), rotations=True, stages=2).save(tmp_path / "a.hcm")
    model, right, errors = hc.load(tmp_path / "a.hcm"), [], []
    for angle in range(-170, 180, 25):
        picture, placed = draw_scene(random, shapes, (240, 200), (40, 56), tilt=0)
        scene = Sample("", np.asarray(picture), picture.size, "", np.array([box for _, box in placed]))
        scene = turned_scene(scene, angle, 2)
        found = model.detect(scene.pixels())[:2]
        assert found.rectangles is not None
        right += [
            (iou(found.boxes, scene.boxes)[found.labels == name, at] > 0.5).any() for at, name in enumerate(shapes)
        ]
        errors += list(abs((found.angles[found.labels == "right arrow"] - angle + 180) % 360 - 180))
    assert np.mean(right) > 0.85 and np.median(errors) < 6


def test_too_little_background_is_named_and_no_rate_is_claimed(tmp_path):
    notes = Notes()
    hc.train_detector(**write_crops(tmp_path, ["star"], 1, (66, 28)), method="haar", window=(12, 12), progress=notes)
    assert "too little background: 1,848 pixels" in notes.text and "500,000" not in notes.text


def test_a_sheet_holds_each_crop_at_its_rectangle():
    crop = Image.new("L", (50, 40))
    ImageDraw.Draw(crop).rectangle((10, 10, 39, 29), 255)
    sample = Sample("", np.asarray(crop), crop.size, "", box := np.array([[10.0, 10, 40, 30]]))
    photo, ground = Photo(sample, upright_rectangles(box), np.array([3]), box[:0]), np.zeros((9, 7), np.uint8)
    sheet = lay_out([photo], [Sample("", ground, (7, 9), "")], False, np.random.default_rng(0))[0]
    assert set(sheet.classes) == {3}
    for growth, bright in (0.8, True), (1.25, False):
        x, y = rectangle_corners(sheet.rectangles * [1, 1, growth, growth, 1]).astype(int).T
        assert ((sheet.sample.pixels()[y, x] > 128) == bright).all()


@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_scene_keeps_its_boxes_on_its_objects(quarters):
    pixels = np.zeros((30, 50), np.uint8)
    pixels[4:10, 30:44] = 200
    turned = turned_scene(Sample("", pixels, (50, 30), "", np.array([[30.0, 4, 44, 10]])), 90 * quarters, 1)
    y, x = np.nonzero(expected := np.rot90(pixels, quarters))
    assert np.allclose(turned.pixels(), expected, atol=1)
    assert np.allclose(turned.boxes, [x.min(), y.min(), x.max() + 1, y.max() + 1])
