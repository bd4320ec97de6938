"""The learners' kernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import LinearSVC

import handcraft as hc
from handcraft.detect.cascade.samples import Packer
from handcraft.detect.cascade.values import LANES, WIDENING
from handcraft.learn.boosting import resample
from handcraft.learn.cholesky import solve_positive
from handcraft.learn.svm import fit_svm
from handcraft.learn.tree_boosting import arrange, boost_trees, find_leaves
from handcraft.train.classify.learners import Ridge
from handcraft.train.detect.stumps import StumpSearch, feature_pool, feature_values, goes_left

pytestmark = pytest.mark.kernel
PATCHES = np.random.default_rng(0).integers(0, 256, (32, 24, 24), np.uint8)
PATCHES[:8] = np.where(np.indices((8, 24, 24))[2] < 12, 255, PATCHES[:8] // 64)  # values at the edge of 16 bits


def test_the_pool_has_every_haar_feature():
    assert len(np.unique(feature_pool("haar", (24, 24)).shapes, axis=0)) == 162_336


@given(st.integers(0, 162_335))
def test_haar_values_are_chessboard_sums_over_the_deviation(feature):
    pool, packs = feature_pool("haar", (24, 24)), Packer()(PATCHES, np.arange(32))
    kind, x, y, w, h = pool.shapes[feature]
    columns, rows = [(2, 1), (1, 2), (3, 1), (1, 3), (2, 2)][kind]
    cells = PATCHES[:, y : y + rows * h, x : x + columns * w].reshape(32, rows, h, columns, w).sum((2, 4), int)
    signs = np.where(np.indices((rows, columns)).sum(axis=0) % 2, max(rows, columns) - 1, -1)
    gains = 1 / (22 * 22 * PATCHES[:, 1:-1, 1:-1].std(axis=(1, 2)))
    np.testing.assert_allclose(packs.gains * WIDENING, gains, rtol=1e-6)
    np.testing.assert_allclose(
        feature_values(pool, feature, packs), (cells * signs).sum(axis=(1, 2)) * gains, rtol=1e-5
    )


@given(st.integers(0, 8463))
def test_lbp_codes_compare_eight_blocks_with_the_centre(feature):
    pool = feature_pool("lbp", (24, 24))
    _, x, y, w, h = pool.shapes[feature]
    cells = PATCHES[:, y : y + 3 * h, x : x + 3 * w].reshape(32, 3, h, 3, w).sum((2, 4), int)
    codes = ((cells >= cells[:, 1:2, 1:2]) * [[128, 64, 32], [1, 0, 16], [2, 4, 8]]).sum(axis=(1, 2))
    np.testing.assert_array_equal(feature_values(pool, feature, Packer()(PATCHES, np.arange(32))), codes)


@pytest.mark.parametrize("method", ["haar", "lbp"])
def test_the_search_finds_a_planted_difference(method):
    random = np.random.default_rng(0)
    patches = random.integers(0, 160, (640, 12, 12), np.uint8)
    patches[:320, 4:8, 4:8] += 90
    search, weights = StumpSearch(feature_pool(method, (12, 12)), random), np.full(640, 1 / 320, np.float32)
    search.use(patches, np.arange(640), 320)
    *_, feature = (search.best_feature(weights) for _ in range(4))  # a round sees only a share of the features
    values = feature_values(search.pool, feature, Packer()(patches, np.arange(640)))
    stump = search.fit(feature, values, weights)
    assert ((np.where(goes_left(stump, values), *stump.leaves) > 0) == (np.arange(640) < 320)).mean() > 0.9


def test_trees_learn_a_difference_that_no_single_cell_shows():
    random = np.random.default_rng(0)
    values = random.integers(0, 100, (2000, 70)).astype(np.int8)
    values[:, 41] = values[:, 38] + np.where(np.arange(2000) < 1000, 5, 0)
    samples = arrange(values)
    trees = boost_trees(samples, 1000, 2, 0.5, 70, lambda _, shape: np.full(shape, 3), random, lambda _: None)
    assert trees.cells[0, 0].tolist() == [38, 41]
    assert (
        (trees.leaves[0, find_leaves(samples, trees.cells[0], trees.thresholds[0])] > 0) == (np.arange(2000) < 1000)
    ).all()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30).filter(lambda weights: sum(weights) > 0.01))
def test_resampling_gives_each_its_share(weights):
    counts = np.bincount(resample(np.array(weights), 100, np.random.default_rng(0)), minlength=len(weights))
    np.testing.assert_allclose(counts, 100 * np.array(weights) / sum(weights), atol=1.001)


def test_the_svm_is_scikit_learns():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 32)).astype(np.float32)
    signs = np.sign(rows[:, :5].sum(axis=1) + random.normal(size=300))
    ours = fit_svm(rows, signs, np.full(300, 0.02), np.zeros(300), random).weights
    np.testing.assert_allclose(ours, LinearSVC(C=0.02, fit_intercept=False).fit(rows, signs).coef_[0], atol=0.01)


@pytest.mark.parametrize("size", [1, 96, 250])
def test_a_nearly_singular_system_is_solved_from_its_lower_triangle(size):
    random = np.random.default_rng(size)
    rows, targets = random.normal(size=(size, 20)) / 20**0.5, random.normal(size=(size, 3))
    system = rows @ rows.T + 1 + 0.03 * np.eye(size)
    expected = np.linalg.solve(system, targets)
    solved = solve_positive(np.tril(system).astype(np.float32), targets)
    np.testing.assert_allclose(solved, expected, atol=0.02 * abs(expected).max())
    alike = 1 + 0.003 * np.eye(size)  # as from copies of one image
    expected = np.linalg.solve(alike, targets)
    np.testing.assert_allclose(solve_positive(alike.astype("f4"), targets), expected, atol=0.02 * abs(expected).max())


@given(st.integers(3, 40), st.integers(3, 40))
def test_packs_hold_each_patchs_integral_table_whatever_its_size(width, height):
    random, pack = np.random.default_rng(width), Packer()
    patches, which = random.integers(0, 256, (9, height, width), np.uint8), random.integers(9, size=64)
    pack(patches, which[::-1])  # the next call fills the same memory
    packs = pack(patches, which)
    tables = packs.tables.reshape(64 // LANES, height + 1, -1, LANES).transpose(0, 3, 1, 2).reshape(64, height + 1, -1)
    expected = np.array([hc.integral(patch) for patch in patches[which]]).astype(np.int16)
    np.testing.assert_array_equal(tables[..., : width + 1], expected)
    spreads = (width - 2) * (height - 2) * patches[which, 1:-1, 1:-1].std(axis=(1, 2))
    np.testing.assert_allclose(packs.gains * WIDENING * spreads, spreads > 0, rtol=1e-6)


def test_ridge_may_start_from_the_products_of_its_first_features_and_validate_on_them():
    random, weights, classes = np.random.default_rng(0), [np.ones(90), np.ones(40), np.ones(70)], np.arange(60) % 3
    vectors = (random.normal(size=(60, 200)) * random.uniform(0.1, 5, 200) + classes[:, None]).astype(np.float32)
    start = Ridge(vectors[:, :130], weights[:2], classes, 0).products
    rows, held = np.arange(45), np.arange(45, 60)
    expected = Ridge(vectors, weights, classes, 0).fit(rows, 0.3).scores(vectors[held])
    scores = Ridge(vectors, weights, classes, 0, start).held_out_scores(rows, 0.3, held)
    np.testing.assert_allclose(scores, expected, atol=1e-4)
