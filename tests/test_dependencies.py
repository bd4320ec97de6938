"""One short use of each dependency that the tests of files and kernels leave out. `.ci/other-versions` runs them."""

import json

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import run

import handcraft as hc
from handcraft.models.load import BUNDLED


@pytest.fixture
def textures(tmp_path):
    random = np.random.default_rng(0)
    for name, side in (("coarse", 6), ("fine", 32)):
        (tmp_path / "set" / name).mkdir(parents=True)
        for number in range(10):
            picture = Image.fromarray(random.integers(0, 256, (side, side), np.uint8)).resize((64, 64))
            picture.save(tmp_path / "set" / name / f"{number}.png")
    return tmp_path / "set"


def test_the_commands_train_report_and_draw(textures, tmp_path):
    model, page = tmp_path / "a.hcm", tmp_path / "a.html"
    assert "detect" in run("--help").stdout
    assert not run("train", "classifier", textures, "--method", "lbp", "-o", model).returncode
    assert not run("evaluate", model, textures, "--report", page).returncode
    assert "coarse" in page.read_text()
    done = run("classify", model, textures / "fine" / "0.png", "--json", "--draw", tmp_path / "drawn")
    assert json.loads(done.stdout)["label"] == "fine"


def test_a_feature_goes_into_a_scikit_learn_pipeline(textures):
    from handcraft.sklearn import LBP

    files = sorted(textures.glob("*/*.png"))
    images, labels = [hc.read_image(file) for file in files], [file.parent.name for file in files]
    assert make_pipeline(LBP(), LogisticRegression()).fit(images, labels).score(images, labels) == 1


def test_a_data_yaml_is_read(tmp_path):
    import annotated

    assert hc.read_dataset(annotated.yolo(tmp_path, "a", [("cat", 8, 12, 24, 36)])).samples[0].labels == ("cat",)


def test_the_bundled_detector_finds_the_face():
    (box,) = hc.load("face").detect(BUNDLED / "astronaut.jpg").boxes
    assert box[0] < 225 < box[2]
    assert box[1] < 120 < box[3]
