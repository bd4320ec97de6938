import zlib

import numpy as np
import pytest
from skimage import data as pictures

from handcraft.core.errors import HandcraftError
from handcraft.evaluation.retrieval import average_precision, mean_average_precision
from handcraft.kernels.buffers import frozen
from handcraft.learn.ranking import best_first
from handcraft.search.crops import is_crop
from handcraft.search.diffusion import diffuse
from handcraft.search.geometry import check_geometry
from handcraft.search.histograms import HistogramTable
from handcraft.search.inverted import InvertedIndex
from handcraft.search.keypoints import Keypoints, KeypointTable
from handcraft.search.products import dot_products, inverse_lengths
from handcraft.search.sources import fingerprint
from handcraft.search.vectors import AppearanceTable, VectorTable

pytestmark = pytest.mark.kernel


@pytest.fixture(scope="module")
def table():
    return KeypointTable.learn([pictures.camera()], 0)[0]


def random_keypoints(random, count, words=50):
    return Keypoints(
        np.array([random.choice(words, 4, replace=False) for _ in range(count)], np.uint16).reshape(-1, 4),
        random.integers(0, 2**64, (2, count), np.uint64),
        random.integers(64, 128, (count, 4), np.uint8),
    )


@pytest.mark.parametrize("rows", [1, 3, 4, 37])
def test_products_are_exact(rows):
    left, right = (np.random.default_rng(rows).integers(-128, 128, (count, 48), np.int8) for count in (5, rows))
    assert np.array_equal(dot_products(left, right), left.astype(int) @ right.T)
    assert np.allclose(inverse_lengths(right), 1 / np.linalg.norm(right, axis=1))


def test_votes_equal_a_plain_tf_idf(table):
    random = np.random.default_rng(0)
    images = [random_keypoints(random, count) for count in (30, 0, 11, 40)]
    for image in images:
        image.signatures[:] &= np.uint64(2**30 - 1)  # so that some are within reach and some are not
    query = images[0]
    holders = np.array([sum(word in image.words[:, 0] for image in images) for word in range(50)])
    weights, expected = np.log1p(4 / np.maximum(holders, 1)) ** 2, np.zeros(4)
    for row, image in enumerate(images):
        for words, signature in zip(query.words, query.signatures[0], strict=True):
            distances = np.array([int(signature ^ other).bit_count() for other in image.signatures[0]])
            close = [(word, d) for word in words for d in distances[image.words[:, 0] == word] if d <= 16]
            expected[row] += sum(weights[word] * np.exp(-((d / 8) ** 2)) for word, d in close[:1])
        expected[row] /= max(np.sqrt(weights[image.words[:, 0]].sum() * weights[query.words[:, 0]].sum()), 1e-9)
    assert np.allclose(InvertedIndex(table.holding(images, 4)).similarities(query), expected, atol=1e-5)


def test_geometry_accepts_a_turn_and_zoom_but_not_a_shuffle(table):
    random = np.random.default_rng(0)
    query = random_keypoints(random, 45)
    x, y, size, angle = query.frames.astype(int).T
    turned = query._replace(frames=np.column_stack([255 - 2 * y, 2 * x, size + 16, angle + 64]).astype(np.uint8))
    shuffled = query._replace(frames=random.permutation(query.frames))
    stored = table.holding([turned, shuffled, random_keypoints(random, 45), random_keypoints(random, 0)], 4)
    inliers, zoom = check_geometry(query, stored, np.arange(4))
    assert inliers[0] == 44
    assert zoom[0] == pytest.approx(1, abs=0.01)
    assert inliers[1] <= 4
    assert inliers[2:].tolist() == [0, 0]


def test_diffusion_follows_a_chain():
    places = np.r_[np.arange(20), -14 - np.arange(20) / 10]
    reached = diffuse(np.exp(-abs(places[:, None] - places) / 10), np.eye(40)[0])
    assert reached[19] > reached[20:].max()


def test_best_keeps_ties_in_order():
    assert best_first(np.array([1.0, 3, 3, 0, 3]), 2).tolist() == [1, 2]
    assert best_first(np.array([1.0, 3]), 5).tolist() == [1, 0]


def test_mean_average_precision_leaves_the_query_out():
    assert average_precision("axbb", "abc") == pytest.approx((1 + 2 / 3) / 3)
    assert mean_average_precision({"a": "axb", "b": "bax", "x": "xab"}, {"a": 1, "b": 1, "x": 2}) == 0.75
    with pytest.raises(HandcraftError, match="no query shares"):
        mean_average_precision({"a": "a"}, {"a": 1})


def test_a_crop_is_not_a_second_shot(photos):
    whole = photos["astronaut"]
    part = np.ascontiguousarray(np.rot90(whole[20:200, 60:220]))
    moved = part.copy()
    moved[20:100, 30:110] = part[30:110, 15:95]
    assert is_crop(part, whole)
    assert not any(is_crop(*pair) for pair in [(whole, part), (moved, whole), (whole, whole), (part * 0, whole)])


@pytest.mark.parametrize("kind", [KeypointTable, VectorTable, AppearanceTable, HistogramTable])
def test_learning_gives_the_descriptions_that_describing_would(kind):
    photos = [frozen(pictures.astronaut()[:300]), frozen(pictures.chelsea())]
    table, descriptions = kind.learn(photos, 0)
    np.testing.assert_equal(descriptions, [table.describe(photo) for photo in photos])


def test_a_fingerprint_is_the_one_that_stored_indexes_hold():
    pixels = frozen(pictures.chelsea())
    assert fingerprint(pixels) == zlib.adler32(pixels.data, pixels.shape[1]) >> 1 << 32 | zlib.crc32(pixels.data)
