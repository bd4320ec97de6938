import json
from dataclasses import dataclass, field

import annotated
import numpy as np
import pytest
from PIL import Image

import handcraft as hc
from handcraft.datasets.seen import remembered

BOX = (8, 12, 24, 36)


@dataclass(frozen=True, eq=False, repr=False)
class Fixed(hc.Detector):
    """Finds the same box in every image, and a weaker false one."""

    labels: tuple = ("cat",)
    method: str = "fixed"
    calls: list = field(default_factory=list)

    def find(self, pixels, options):
        self.calls.append((pixels.max(), options))
        found = hc.Detections([BOX, (40, 0, 60, 9)], [0.9, 0.2], [self.labels[0]] * 2)
        return found[found.scores >= options.threshold]

    def describe(self):
        return []


@pytest.fixture
def cats(tmp_path):
    annotated.voc(tmp_path, "a", [("cat", *BOX), ("cat", 30, 20, 50, 40)])
    return tmp_path


@pytest.mark.filterwarnings("error")
def test_figures(cats):
    result = hc.evaluate(Fixed(), cats)
    assert (result.average_precision, result.precision, result.recall) == (51 / 101, 1, 0.5)
    assert result.classes["cat"].scores.tolist() == [0.9, 0.2]
    assert json.loads(json.dumps(result.summary()))["classes"]["cat"]["objects"] == 2
    assert "AP 0.505 at IoU 0.5" in next(result.text())


def test_training_images_are_pointed_out(cats):
    dataset = hc.read_dataset(cats)
    with pytest.warns(hc.HandcraftWarning, match="trained on 1 of these 1 images"):
        hc.evaluate(Fixed(**remembered(dataset.samples)), dataset)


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
    assert model.calls[0][0] == 64


@pytest.mark.parametrize("iou", [0, 50, float("nan")])
def test_bad_iou(cats, iou):
    with pytest.raises(hc.HandcraftError, match="iou"):
        hc.evaluate(Fixed(), cats, iou=iou)
