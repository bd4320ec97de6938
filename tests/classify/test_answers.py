"""What a classifier answers, and what its figures mean."""

import numpy as np
import pytest
from boards import boards, save_in_folders

import handcraft as hc


@pytest.fixture(scope="module")
def trained():
    images, names = boards({"good": 18, "knot": 6}, side=64)
    labels = np.where(np.array(names) == "good", 2, 10)
    return hc.train_classifier(images, labels, method="lbp+spots"), images, labels


def test_integer_labels_stay_integers(trained, tmp_path):
    model, images, labels = trained
    model.save(tmp_path / "model.hcm")
    model = hc.load(tmp_path / "model.hcm")
    assert model.labels == (2, 10)
    answers = model.predict([*images, np.zeros((64, 64), np.uint8)])
    assert (np.array(answers) == [*labels, 2]).tolist() == [True] * 24 + [False]
    assert answers[-1] == "unsure"
    with pytest.warns(hc.HandcraftWarning, match="trained on 24 of"):
        assert hc.evaluate(model, save_in_folders(tmp_path, images, map(str, labels))).recalls == {2: 1, 10: 1}


@pytest.mark.parametrize("method", ["lbp", "hog", "color", "spots"])
def test_a_dead_camera_is_unsure_and_new_boards_are_not(method):
    model = hc.train_classifier(*boards({"good": 12, "knot": 12}, side=64), method=method)
    dark = np.random.default_rng(0).integers(0, 3, (64, 64), np.uint8)
    assert model.classify([dark, dark * 0, dark * 0 + 255]) == [("unsure", 0)] * 3
    assert "unsure" not in model.predict(boards({"good": 25, "knot": 25}, seed=1, side=64)[0])


def test_a_colour_that_training_never_showed_is_unsure():
    random = np.random.default_rng(0)

    def part(colour):
        image = random.normal(random.uniform(120, 200), 4, (48, 48, 1)).repeat(3, axis=2)
        image[12:36, 12:36] = colour
        return image.clip(0, 255).astype(np.uint8)

    model = hc.train_classifier(
        [part(each) for each in [(200, 30, 30), (30, 30, 200)] * 15], ["red", "blue"] * 15, method="color"
    )
    answers = model.predict([part(each) for each in [(200, 30, 30), (30, 30, 200), (30, 200, 30)] * 5])
    assert answers == ["red", "blue", "unsure"] * 5


def test_other_pictures_are_unsure(trained):
    squares = (np.indices((64, 64)) // 8).sum(axis=0) % 2 * 200
    assert trained[0].predict(squares.astype(np.uint8)) == "unsure"


def test_accuracy_is_the_share_of_images_that_predict_gets_right(trained):
    model = trained[0]
    images, labels = (
        [*boards({"good": 5, "knot": 1}, seed=1, side=64)[0], np.zeros((64, 64), np.uint8)],
        [2] * 5 + [10] * 2,
    )
    result = hc.evaluate(model, images, labels)
    assert result.accuracy == np.mean(np.array(model.predict(images)) == labels)
    assert (result.images, result.unsure.tolist(), result.mistakes[-1].predicted) == (7, [0, 1], "unsure")
    assert hc.evaluate(model, images, labels, threshold=1).accuracy == 0


def test_validation_means_the_same_by_accuracy():
    model = hc.train_classifier(boards({"good": 24}, side=32)[0], ["a"] * 18 + ["b"] * 6, method="hog")
    figures = model.validation
    assert figures.accuracy == pytest.approx(model.counts @ figures.recalls / 24)
    assert figures.accuracy != pytest.approx(figures.mean_accuracy)


def test_near_copies_of_training_images_are_scored_apart(trained):
    model, images, _ = trained
    new = boards({"good": 4}, seed=1, side=64)[0]
    with pytest.warns(hc.HandcraftWarning, match="3 of these 7"):
        result = hc.evaluate(model, [*map(np.fliplr, images[:3]), *new], [2] * 7)
    assert (result.near_copies, result.without_near_copies.images) == (("image 0", "image 1", "image 2"), 4)


def test_classes_called_valid_and_train(tmp_path):
    folder = save_in_folders(tmp_path, boards({"good": 9}, side=32)[0], ["valid", "invalid", "train"] * 3)
    assert hc.train_classifier(folder, method="color").labels == ("invalid", "train", "valid")


def test_bits(trained):
    _, images, labels = trained
    deep = [image.astype(np.uint16) * 15 for image in images]
    with pytest.warns(hc.HandcraftWarning, match="12 bits"):
        assert hc.train_classifier(deep, labels, method="color").bits == 12
    assert hc.train_classifier(deep, labels, method="color", bits=14).bits == 14
