import json
from dataclasses import dataclass

import annotated
import numpy as np
import pytest
from PIL import Image

import handcraft as hc
from handcraft.cli.evaluate import show_evaluation

BOX = (8, 12, 24, 36)


@dataclass
class Fixed:
    """Finds the same box in every image, and a weaker false one."""

    labels: tuple = ("cat",)
    threshold: float = 0.5
    bits: int | None = None
    fingerprints: frozenset = frozenset()

    def detect(self, image, *, threshold=None):
        self.brightest = image.max()
        found = hc.Detections([BOX, (40, 0, 60, 9)], [0.9, 0.2], [self.labels[0]] * 2)
        return found[found.scores >= threshold]


@pytest.fixture
def cats(tmp_path):
    annotated.voc(tmp_path, "a", [("cat", *BOX), ("cat", 30, 20, 50, 40)])
    return tmp_path


@pytest.mark.filterwarnings("error")
def test_figures(cats, capsys):
    result = hc.evaluate(Fixed(), cats)
    assert (result.average_precision, result.precision, result.recall) == (51 / 101, 1, 0.5)
    assert result.classes["cat"].scores.tolist() == [0.9, 0.2]
    assert json.loads(json.dumps(result.summary()))["classes"]["cat"]["objects"] == 2
    show_evaluation(result)
    assert "AP 0.505 at IoU 0.5" in capsys.readouterr().out


def test_training_images_are_pointed_out(cats):
    dataset = hc.read_dataset(cats)
    with pytest.warns(hc.HandcraftWarning, match="trained on 1 of these 1 images"):
        hc.evaluate(Fixed(fingerprints=frozenset([dataset.samples[0].fingerprint])), dataset)


def test_classes_of_model_and_data(cats):
    with pytest.warns(hc.HandcraftWarning, match="'cat' was taken to be the model's class 'object'"):
        assert hc.evaluate(Fixed(("object",)), cats).recall == 0.5
    annotated.voc(cats, "b", [("dog", *BOX)])
    with pytest.warns(hc.HandcraftWarning, match="not scored: dog"):
        assert list(hc.evaluate(Fixed(), cats).classes) == ["cat"]
    with pytest.raises(hc.HandcraftError, match="model has car, and the data has cat, dog"):
        hc.evaluate(Fixed(("car",)), cats)


def test_deep_images_are_read_at_the_models_depth(cats):
    Image.fromarray(np.full((48, 64), 1023, np.uint16)).save(cats / "JPEGImages" / "a.png")
    model = Fixed(bits=12)
    with pytest.warns(hc.HandcraftWarning):
        hc.evaluate(model, cats)
    assert model.brightest == 64


@pytest.mark.parametrize("iou", [0, 50, float("nan")])
def test_bad_iou(cats, iou):
    with pytest.raises(hc.HandcraftError, match="iou"):
        hc.evaluate(Fixed(), cats, iou=iou)
