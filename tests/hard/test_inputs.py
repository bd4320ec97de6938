"""Awkward images and annotations, followed through to a model's results."""

import os
import subprocess
import sys

import annotated
import numpy as np
import pytest
from annotated import noted, objects_of, picture, voc_text, write
from PIL import Image
from skimage.data import astronaut
from support import data

import handcraft as hc

CAT = ("cat", 8, 12, 24, 36)
PORTRAIT = np.ascontiguousarray(astronaut()[:256, 100:420])


@pytest.fixture(scope="module")
def face():
    return hc.load("face")


def test_detections_are_in_upright_coordinates(face, tmp_path):
    stored = Image.fromarray(PORTRAIT).transpose(Image.Transpose.ROTATE_90)
    stored.getexif()[274] = 6
    stored.save(tmp_path / "a.jpg", exif=stored.getexif(), quality=98)
    np.testing.assert_allclose(face.detect(tmp_path / "a.jpg").boxes[0], face.detect(PORTRAIT).boxes[0], atol=6)


def test_a_model_takes_any_form_of_array(face):
    grey, opaque = PORTRAIT[..., 1].copy(), np.full(PORTRAIT.shape[:2], 255, np.uint8)
    for given, plain in [
        (grey[..., None], grey),
        (np.dstack([PORTRAIT, opaque]), PORTRAIT),
        (np.broadcast_to(PORTRAIT, PORTRAIT.shape), PORTRAIT),
        (PORTRAIT[..., ::-1].copy()[..., ::-1], PORTRAIT),
        (PORTRAIT / 255, PORTRAIT),
        (PORTRAIT.astype(np.uint16) * 257, PORTRAIT),
    ]:
        before = given.copy()
        assert face.detect(given).boxes.tolist() == face.detect(plain).boxes.tolist() != []
        assert np.array_equal(given, before)
    for given, cause in ((None, "None"), (grey * np.nan, "NaN")):
        with pytest.raises(hc.HandcraftError, match=cause):
            face.detect(given)


def test_twelve_bit_copies_give_the_eight_bit_pixels(tmp_path):
    levels = np.arange(256).reshape(16, 16)
    Image.fromarray(np.rint(levels * 4095 / 255).astype(np.uint16)).save(tmp_path / "a.png")
    assert np.array_equal(hc.read_dataset(tmp_path).samples[0].pixels(), levels)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names do not follow the locale")
def test_names_in_other_scripts_under_an_ascii_locale(tmp_path):
    file = annotated.coco(tmp_path / "données", "猫 1", [("猫", *CAT[1:])])
    script = (
        "import sys, handcraft as hc\n"
        "hc.load('face').save(sys.argv[2])\n"
        "(sample,) = hc.read_dataset(sys.argv[1]).samples\n"
        "print(sys.getfilesystemencoding(), ascii(sample.labels[0]), sample.size, *hc.load(sys.argv[2]).labels)"
    )
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", script, file, file.with_name("猫.hcm")]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "ascii '\\u732b' (64, 48) face\n", done.stderr


@pytest.mark.parametrize(
    ("stem", "naming"),
    [
        ("a", ""),
        ("a", "<filename>gone.png</filename><path>C:\\Users\\me\\gone.png</path>"),
        ("other", "<filename>a</filename>"),
        ("other", "<path>C:\\Users\\me\\a.png</path>"),
    ],
)
def test_voc_without_a_size_or_a_usable_name(tmp_path, stem, naming):
    picture(tmp_path / "a.png")
    objects = voc_text([CAT]).partition("</size>")[2]
    dataset = hc.read_dataset(write(tmp_path / f"{stem}.xml", f"<annotation>{naming}{objects}"))
    assert (objects_of(dataset), dataset.samples[0].size) == ([CAT], (64, 48))


@pytest.mark.parametrize(("format", "file"), [("coco", "instances_default.json"), ("yolo", "a.txt")])
def test_a_negative_height_is_put_in_order(tmp_path, format, file):
    dataset = hc.read_dataset(getattr(annotated, format)(tmp_path, "a", [("cat", 8, 36, 24, 12)]))
    assert objects_of(dataset) == [CAT]
    assert noted(dataset, "reversed", file)


@pytest.mark.parametrize("names", ["['stop']", "{0: stop}"])
def test_roboflows_paths_from_any_folder(tmp_path, monkeypatch, names):
    picture(tmp_path / "set/train/images/a.png")
    picture(tmp_path / "train/images/stranger.png")
    write(tmp_path / "set/train/labels/a.txt", "0 .25 .5 .25 .5")
    write(tmp_path / "set/data.yaml", f"train: ../train/images\nnames: {names}")
    for folder, path in (("set", "data.yaml"), ("set/train", "../data.yaml"), (".", "set")):
        monkeypatch.chdir(tmp_path / folder)
        assert objects_of(hc.read_dataset(path)) == [("stop", *CAT[1:])]


def test_a_spreadsheets_spaces_titles_and_digits(tmp_path):
    picture(tmp_path / "a.png")
    rows = "Boxes of Monday\na.png,\uff18\uff0e\uff10,12,24,36,big\xa0cat\na.png,8,12,24,36,big\tcat\0\n"
    assert objects_of(hc.read_dataset(write(tmp_path / "a.csv", rows))) == [("big cat", *CAT[1:])] * 2


def test_the_stop_signs_splits():
    sets = [hc.read_dataset(data("stop-signs") / split) for split in ("train", "valid", "test")]
    assert [(len(each.samples), each.labels) for each in sets] == [(count, ("stop",)) for count in (78, 23, 11)]


def test_the_cars_vec(tmp_path):
    file = next(data("").rglob("cars-48x24.vec"), None) or pytest.skip("needs cars-48x24.vec")
    assert len(hc.read_dataset(file, window=(48, 24)).samples) == 550
    for window, cause in ((None, "1152 pixels.*--window"), ((24, 24), "1152.*576")):
        with pytest.raises(hc.HandcraftError, match=cause):
            hc.read_dataset(file, window=window)
    (tmp_path / "cut.vec").write_bytes(file.read_bytes()[:100_000])
    assert noted(hc.read_dataset(tmp_path / "cut.vec", window=(48, 24)), "promises 550 samples and holds 43")


@pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")
@pytest.mark.parametrize("format", ["voc", "coco", "imglab"])
def test_a_detection_on_an_ignored_box_is_no_false_alarm(face, tmp_path, format):
    twice = np.hstack([PORTRAIT, PORTRAIT])
    first, second = ([round(side) for side in box] for box in face.detect(twice).boxes.tolist())

    def precision(folder, objects):
        file = getattr(annotated, format)(folder, "a", [("face", *box) for box in objects])
        Image.fromarray(twice).save(next(folder.rglob("a.png")), compress_level=1)
        text = file.read_text().replace("<width>64<", "<width>0<").replace('"width": 64', '"width": 0')
        if len(objects) > 1:
            text = text.replace("<bndbox>", "<difficult>1</difficult><bndbox>", 1).replace(
                "<box ", "<box ignore='1' ", 1
            )
            text = text.replace('"bbox"', '"iscrowd": 1, "bbox"', 1)
        assert objects_of(hc.read_dataset(write(file, text))) == [("face", *second)]
        return hc.evaluate(face, file).precision

    assert precision(tmp_path / "ignored", [first, second]) == 1
    assert precision(tmp_path / "unlabelled", [second]) == 0.5


def test_a_cascade_of_hog_features_is_refused(tmp_path):
    text = "<opencv_storage><cascade><featureType>HOG</featureType></cascade></opencv_storage>"
    with pytest.raises(hc.HandcraftError, match=r"people\.xml.*HOG"):
        hc.load(write(tmp_path / "people.xml", text))
