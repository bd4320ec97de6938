import json
from dataclasses import dataclass, field

import annotated
import numpy as np
import pytest
from PIL import Image

import handcraft as hc
from handcraft.datasets.labelled import read_unlabelled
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


def test_threshold_sizes_and_label(cats):
    annotated.voc(cats, "b", [("dog", *BOX)])
    model = Fixed(("cat", "dog"))
    with pytest.warns(hc.HandcraftWarning, match="not asked for"):
        result = hc.evaluate(model, cats, threshold=0.1, min_size=5, max_size=50, label="cat")
    assert (list(result.classes), result.precision) == (["cat"], 0.25)
    assert model.calls[0][1][:3] == (0, 5, 50)


def test_bits_override_the_models_depth(cats):
    Image.fromarray(np.full((48, 64), 1023, np.uint16)).save(cats / "JPEGImages" / "a.png")
    hc.evaluate(model := Fixed(bits=12), cats, bits=14)
    assert model.calls[0][0] == 16


def test_the_figure_without_near_copies(tmp_path):
    annotated.voc(tmp_path, "a", [("cat", *BOX)])
    annotated.voc(tmp_path, "b", [("cat", 30, 20, 50, 40)])
    for seed, name in enumerate("ab"):
        coarse = np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8)
        Image.fromarray(coarse).resize((64, 48)).save(tmp_path / "JPEGImages" / f"{name}.png")
    model = Fixed(**remembered(read_unlabelled([np.fliplr(hc.read_image(tmp_path / "JPEGImages" / "a.png"))]).samples))
    with pytest.warns(hc.HandcraftWarning, match="1 of these 2 images.*without them: AP 0.000"):
        result = hc.evaluate(model, tmp_path)
    assert (result.recall, result.summary()["without_near_copies"]["recall"]) == (0.5, 0)
    assert "on 1 images, without the near-copies" in next(result.text())
