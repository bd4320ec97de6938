"""Training, saving and running classifiers."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from boards import boards, on_the_line
from support import data

import handcraft as hc
from handcraft.features.spots import Spots
from handcraft.learn.scorers import Linear, Trees
from handcraft.train.classify.learners import LEARNERS, Ridge

pytestmark = pytest.mark.filterwarnings("ignore:Near-duplicates")  # stripes of one period are alike


def stripes(count, seed=0, side=32):
    """Noisy stripes that are level, upright or absent."""
    random = np.random.default_rng(seed)
    images, labels = [], []
    for label, across, down in [("level", 0, 1), ("upright", 1, 0), ("plain", 0, 0)] * count:
        y, x = np.indices((side + random.integers(8), side))
        wave = np.sin((across * x + down * y) * random.uniform(0.8, 1.2) + random.uniform(0, 6))
        images.append((120 + 40 * wave + random.normal(0, 10, x.shape)).clip(0, 255).astype(np.uint8))
        labels.append(label)
    return images, labels


def accuracy(model, images, labels):
    return np.mean(np.array(model.predict(images)) == labels)


@pytest.fixture(scope="module")
def model():
    return hc.train_classifier(*stripes(5), method="lbp")


def test_small_defects_are_found_under_other_light():
    trained = hc.train_classifier(*boards({"good": 24, "crack": 10, "knot": 10}))
    images, labels = boards({"good": 20, "crack": 20, "knot": 20}, seed=1)
    random = np.random.default_rng(0)
    assert accuracy(trained, [on_the_line(image, random) for image in images], labels) >= 0.93


@pytest.mark.parametrize(
    "options",
    [{"classifier": name, "feature": hc.LBP(method="nri_uniform")} for name in LEARNERS]
    + [{"method": name} for name in ("hog", "lbp+grid")]
    + [{"feature": hc.HOG()}, {"feature": hc.VLAD(words=4, samples=500)}],
    ids=str,
)
def test_each_kind_learns_and_survives_saving(options, tmp_path):
    trained, (images, labels) = hc.train_classifier(*stripes(4), **options), stripes(8, seed=1)
    assert accuracy(trained, images, labels) >= 0.85
    trained.save(tmp_path / "model.hcm")
    for copy in hc.load(tmp_path / "model.hcm"), pickle.loads(pickle.dumps(trained)):
        np.testing.assert_array_equal(copy.probabilities(images), trained.probabilities(images))
        assert copy.describe() == trained.describe()


@pytest.mark.parametrize("length", [5, 80])
def test_ridge_equals_scikit_learns(length):
    from sklearn.linear_model import Ridge as Reference

    vectors, classes = np.random.default_rng(0).random((30, length), np.float32), np.arange(30) % 3
    scores = Ridge(vectors, [np.ones(length)], classes, 0).fit(np.arange(30), 0.1).scores(vectors)
    standard = (vectors - vectors.mean(axis=0)) / np.sqrt(vectors.var(axis=0).sum())
    expected = Reference(0.1).fit(standard, np.eye(3)[classes] - 1 / 3).predict(standard)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_threads_change_nothing(model):
    hc.set_threads(1)
    np.testing.assert_array_equal(hc.train_classifier(*stripes(5), method="lbp").scorer.weights, model.scorer.weights)


def test_running_imports_no_training(model, tmp_path):
    model.save(tmp_path / "model.hcm")
    code = (
        "import sys, numpy, handcraft; handcraft.load(sys.argv[1]).predict(numpy.zeros((9, 9), 'uint8'));"
        "assert not {'sklearn', 'handcraft.train'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "model.hcm"]).returncode == 0


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (500, 400, 3)])
def test_any_image_gets_probabilities(model, shape):
    assert model.probabilities(np.zeros(shape, np.uint8)).sum() == pytest.approx(1)


def test_a_low_score_is_unsure(model):
    images, labels = stripes(1, seed=2)
    assert model.predict(images, threshold=0.5) == labels
    assert model.predict(images[0], threshold=1) == "unsure"


def test_damaged_models_are_refused(model):
    with pytest.raises(hc.HandcraftError, match="other classes"):
        replace(model, scorer=Linear(np.zeros((2, 5)), np.zeros(2)))
    with pytest.raises(hc.HandcraftError, match="child is out of range"):
        Trees(1, [0], [0, 0], [0, 0], [[1, 1], [0, 0]], np.zeros((2, 3)))


def test_a_region_hides_the_rest():
    images, labels = stripes(4)
    trained = hc.train_classifier(images, labels, method="lbp", region=(4, 4, 24, 24))
    changed = images[0].copy()
    changed[:4] = changed[:, 28:] = 0
    np.testing.assert_array_equal(trained.probabilities(changed), trained.probabilities(images[0]))


def test_twelve_bit_images_keep_their_depth():
    images, labels = stripes(4)
    deep = [image.astype(np.uint16) * 16 for image in images]
    with pytest.warns(hc.HandcraftWarning, match="12 bits"):
        trained = hc.train_classifier(deep, labels, method="lbp")
    assert trained.bits == 12
    assert trained.predict(deep) == labels


def test_a_faint_line_stands_out_at_any_brightness():
    plain = np.random.default_rng(0).normal(150, 5, (64, 64))
    marked = plain.copy()
    marked[20:40, 30] -= 30
    first, second, dim = (Spots(1)(image.astype(np.uint8))[0] for image in (plain, marked, marked * 0.6))
    assert second > first + 0.8
    assert dim == pytest.approx(second, abs=0.1)


def test_textures():
    trained = hc.train_classifier(data("textures"))
    assert trained.counts.sum() == 400
    assert trained.validation.accuracy >= 0.98
