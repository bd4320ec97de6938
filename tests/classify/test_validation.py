"""Validation must not flatter, and scores must mean what they say."""

import numpy as np
import pytest
import skimage.data
from boards import boards
from PIL import Image

import handcraft as hc
from handcraft.datasets.folds import assign_folds
from handcraft.learn.scorers import softmax
from handcraft.train.classify.calibration import class_threshold, fit_inverse_temperature
from handcraft.train.classify.validation import Trial, unbiased_probabilities


def test_near_duplicates_cannot_make_random_labels_look_learnable():
    originals, _ = boards({"good": 24}, side=100)
    images = [image[shift : 96 + shift, shift : 96 + shift] for image in originals for shift in range(3)]
    with pytest.warns(hc.HandcraftWarning, match="Near-duplicates"):
        model = hc.train_classifier(images, np.arange(72) // 3 % 2, method="hog")
    assert model.validation.sources == 24
    assert model.validation.accuracy < 0.8


def test_folds_keep_sources_whole_and_spread_classes():
    sources, classes = np.arange(60) // 3, (np.arange(60) < 15).astype(int)
    folds = assign_folds(sources, classes, 0)
    assert (folds.reshape(20, 3) == folds[::3, None]).all()
    assert np.bincount(folds[classes == 1]).tolist() == [3] * 5


def test_the_luck_of_the_winner_is_not_reported():
    random, classes = np.random.default_rng(0), np.arange(100) % 2
    recipes = [[Trial("noise", 1, np.ones(2, bool), random.normal(size=(100, 2, 2)), classes)] for _ in range(40)]
    reported = np.mean(unbiased_probabilities(recipes, np.arange(100) // 20).argmax(axis=2) == classes[:, None])
    assert reported < max(trials[0].right.mean() for trials in recipes)


def test_calibration_finds_the_true_sharpness():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 1, 3))
    classes = (softmax(2.5 * scores[:, 0]).cumsum(axis=1) < random.random((4000, 1))).sum(axis=1)
    assert fit_inverse_temperature(scores, classes) == pytest.approx(2.5, rel=0.1)


def test_the_class_threshold_keeps_the_wanted_share():
    assert class_threshold(np.arange(1, 200) / 200, 0.95) == pytest.approx(0.05)


def test_recall_trades_misses_for_false_alarms():
    counts = {"good": 25, "crack": 25}
    model = hc.train_classifier(*boards(counts, side=64), method="color", recall={"crack": 0.95})
    assert model.predict(boards({"crack": 40}, seed=1, side=64)[0]).count("crack") >= 34
    assert any("false alarms" in line for line in model.describe())


def test_a_vocabulary_does_not_turn_held_out_images_into_their_opposites():
    textures = {"brick": skimage.data.brick(), "gravel": skimage.data.gravel()}
    patches = [image[y : y + 64, x : x + 64] for image in textures.values() for y in (0, 64) for x in range(0, 512, 64)]
    model = hc.train_classifier(patches, np.repeat(list(textures), 16), method="fisher")
    assert model.validation.accuracy > 0.9


def test_a_file_format_is_no_clue_to_the_class(tmp_path):
    gravel = skimage.data.gravel()
    for number, (y, x) in enumerate(np.random.default_rng(0).permutation(list(np.ndindex(8, 8))) * 64):
        kind = ("jpg", "png")[number % 2]
        (tmp_path / kind).mkdir(exist_ok=True)
        Image.fromarray(gravel[y : y + 64, x : x + 64]).save(tmp_path / kind / f"{number}.{kind}", quality=40)
    with pytest.warns(hc.HandcraftWarning, match="trained as JPEG"):
        assert hc.train_classifier(tmp_path, method="lbp").validation.accuracy < 0.7
