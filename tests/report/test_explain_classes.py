from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

import handcraft as hc
from handcraft.train.classify.learners import LEARNERS
from handcraft.train.classify.recipes import RECIPE_FEATURES

pytestmark = pytest.mark.filterwarnings("ignore::handcraft.HandcraftWarning")

SIDE = 96
BRICK, GRAVEL = data.brick(), data.gravel()
OWN = {
    "haar": hc.Haar(count=300),
    "dense": hc.DenseSIFT(step=16),
    "opencv-hog": hc.HOG(cell=(16, 8), convention="dalal-triggs"),
    "pca": hc.PCA(hc.LBP(), dimensions=4),
    "vlad-pyramid": hc.VLAD(words=8, pyramid=(1, 2)),
    "keypoints": hc.BagOfWords(hc.SIFT(), words=8),
}
# Words learned from two textures each belong to one, and their residuals then tell little. These come from photos.
GENERAL = {"general-vlad": hc.VLAD(words=16), "general-fisher": hc.FisherVector(words=16, positions=True)}
POOLED = ["lbp", "color", "words", "textons", *GENERAL]
OTHER_SCORERS = sorted(set(LEARNERS) - {"ridge"})


def _patches(texture, count, seed=0):
    corners = np.random.default_rng(seed).integers(0, np.array(texture.shape) - SIDE, (count, 2))
    return [texture[y : y + SIDE, x : x + SIDE].copy() for y, x in corners]


@cache
def _textures(name):
    """Brick against gravel, by that recipe, feature or scorer."""
    images, labels = _patches(BRICK[:256], 16) + _patches(GRAVEL[:256], 16), ["brick"] * 16 + ["gravel"] * 16
    if name in GENERAL:
        feature = GENERAL[name].fit([data.camera(), data.coins(), data.astronaut()])
        return hc.train_classifier(images, labels, feature=feature, groups=range(32))
    if name in OWN:
        return hc.train_classifier(images, labels, feature=OWN[name], groups=range(32))
    options = {"method": "lbp", "classifier": name} if name in LEARNERS else {"method": name}
    return hc.train_classifier(images, labels, groups=range(32), **options)


def _ninth(index):
    return tuple(slice(at * SIDE // 3, (at + 1) * SIDE // 3) for at in divmod(index, 3))


def _brick_with_gravel(index):
    image = _patches(BRICK[256:], 1, index)[0]
    image[_ninth(index)] = _patches(GRAVEL[256:], 1, index)[0][_ninth(index)]
    return image


def _log_odds(model, image, label):
    scores = model.framed_scores(model.preprocessing(image))
    return 2 * scores[model.labels.index(label)] - scores.sum()


def _costliest_ninth(model, image, label, cover=None):
    painted = np.repeat(image[None], 9, axis=0)
    for index, each in enumerate(painted):
        each[_ninth(index)] = image.mean() if cover is None else cover[_ninth(index)]
    return np.argmin([_log_odds(model, each, label) for each in painted])


@pytest.mark.parametrize("name", [*RECIPE_FEATURES, "lbp+hog+spots", *OWN, *OTHER_SCORERS])
def test_contributions_add_up_to_the_models_log_odds(name):
    model, image = _textures(name), _brick_with_gravel(2)
    for label in model.labels:
        found = hc.explain(model, image, label=label)
        gap = found.heat.sum() + found.base - _log_odds(model, image, label)
        assert abs(gap) < 1e-4 * (abs(found.heat).sum() + abs(found.base)) and found.heat.any()


def test_a_linear_models_base_is_its_bias():
    model = _textures("lbp")
    bias = model.scorer.bias * model.inverse_temperature
    assert hc.explain(model, _brick_with_gravel(0), label="brick").base == pytest.approx(bias[0] - bias[1])


@pytest.mark.parametrize("name", [*POOLED, *OTHER_SCORERS])
def test_evidence_for_a_texture_lies_on_its_patch_and_hiding_that_costs_most(name, hottest_ninth):
    model, images = _textures(name), [_brick_with_gravel(index) for index in range(9)]
    hottest = np.array([hottest_ninth(hc.explain(model, image, label="gravel").heat) for image in images])
    costliest = [_costliest_ninth(model, image, "gravel") for image in images]
    assert hottest.tolist() == list(range(9))
    assert (hottest == costliest).sum() >= (6 if "vlad" in name else 8)  # VLAD gives the paint's one word full weight


@pytest.mark.parametrize("method", ["hog", "grid", "pyramid"])
def test_evidence_for_a_mark_lies_on_it_and_hiding_that_costs_most(method, hottest_ninth):
    """For the features that know where things are, so the mark keeps its place."""
    random, images = np.random.default_rng(0), _patches(data.grass() // 8 + 110, 70)
    for image in images[30:]:
        picture, size = Image.fromarray(image[_ninth(5)]), random.uniform(10, 13)
        ImageDraw.Draw(picture).line((16 - size, 16, 16 + size, 16, 16, 16, 16, 16 - size, 16, 16 + size), 30, 4)
        image[_ninth(5)] = picture
    model = hc.train_classifier(images[:60], ["plain"] * 30 + ["marked"] * 30, method=method, groups=range(60))
    for image in images[60:]:
        costliest = _costliest_ninth(model, image, "marked", images[0])  # flat paint would look like a mark
        assert hottest_ninth(hc.explain(model, image, label="marked").heat) == 5 == costliest


@pytest.mark.parametrize("method", ["spots", "lbp+spots"])
def test_evidence_for_a_defect_lies_on_it(method, hottest_ninth):
    def cracked(board, index):
        picture, (rows, columns) = Image.fromarray(board), _ninth(index % 9)
        ImageDraw.Draw(picture).line((columns.start + 8, rows.start + 10, columns.stop - 8, rows.stop - 12), 10, 2)
        return np.asarray(picture)

    boards = _patches(data.grass() // 3 + 100, 49)
    images = boards[:20] + [cracked(board, index) for index, board in enumerate(boards[20:40])]
    model = hc.train_classifier(images, ["good"] * 20 + ["cracked"] * 20, method=method, groups=range(40))
    for index, board in enumerate(boards[40:]):
        found = hc.explain(model, image := cracked(board, index))
        assert found.label == "cracked"
        assert hottest_ninth(found.heat) == index == _costliest_ninth(model, image, "cracked")


@pytest.mark.parametrize("name", ["lbp+hog+spots", "grid", "fisher", "keypoints"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (40, 9), (3000, 4000)])
def test_flat_images_of_any_size(name, shape):
    found = hc.explain(_textures(name), np.full(shape, 90, np.uint8))
    assert found.heat.sum() + found.base == pytest.approx(found.total, abs=1e-2) and max(found.heat.shape) == 48
    assert max(found.draw().size) < 1500


@pytest.mark.parametrize(
    "feature",
    [
        RECIPE_FEATURES["lbp"].feature,
        RECIPE_FEATURES["grid"].feature,
        hc.LBP(points=(8, 12), radius=(1, 2.5), method="ror", grid=(3, 2), completed=True, levels=2),
        hc.LBP(method="var", grid=2),
        *(hc.ColorHistogram(space, grid=(3, 2)) for space in ("hs", "hsv", "rgb", "lab")),
    ],
    ids=repr,
)
def test_counting_the_bin_maps_gives_the_histograms(feature):
    image = data.astronaut()[100:175, 180:281]
    vector = feature(image)
    counted = sum(
        np.bincount(each.bins.ravel(), minlength=len(vector)) for each in feature.bin_maps(feature.read(image))
    )
    assert np.array_equal(counted > 0, vector > 0)
    cells = np.cumsum(vector, dtype=float) - vector / 2  # each histogram sums to 1, so this numbers them
    sizes = np.bincount(cells.astype(int), counted)[cells.astype(int)]
    assert (counted / np.maximum(sizes, 1))[vector > 0] == pytest.approx(vector[vector > 0], rel=1e-5)
