import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import feature, transform

import handcraft as hc
from handcraft.compat import skimage as ours
from handcraft.features.haar.shapes import count_shapes, enumerate_shapes

pytestmark = pytest.mark.kernel
CROPS = np.random.default_rng(0).integers(0, 256, (19, 7, 9), np.uint8)
TABLE = transform.integral_image(CROPS[0])


def test_the_textbook_counts():
    assert count_shapes(24, 24) == 162_336
    assert len(enumerate_shapes(25, 25)) == 190_736


def test_values_equal_scikit_image():
    expected = [feature.haar_like_feature(transform.integral_image(crop), 0, 0, 9, 7) for crop in CROPS]
    assert np.array_equal(hc.Haar()(CROPS), expected)
    assert np.array_equal(hc.Haar()(list(CROPS)), expected)
    assert np.array_equal(hc.Haar()(CROPS[3]), expected[3])


def test_a_sample_is_part_of_the_whole():
    sample, places = hc.Haar((9, 7), count=50), {tuple(row): i for i, row in enumerate(enumerate_shapes(9, 7))}
    assert np.array_equal(sample(CROPS), hc.Haar()(CROPS)[:, [places[tuple(row)] for row in sample.shapes()]])
    assert sample([np.zeros((30, 40, 3), np.uint8), CROPS[0]]).shape == (2, 50)


def test_the_drawing_shows_what_is_added_and_subtracted():
    for index in range(0, count_shapes(9, 7), 37):
        picture = hc.Haar().draw(CROPS[0], index).astype(int)
        assert (np.sign(picture[..., 0] - picture[..., 1]) * CROPS[0]).sum() == hc.Haar()(CROPS[0])[index]


@pytest.mark.parametrize("settings", [{"window": 3}, {"types": ()}, {"types": "x"}, {"count": 0}, {"seed": -1}])
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(hc.HandcraftError, match=next(iter(settings))):
        hc.Haar(**settings)


@pytest.mark.parametrize("images", [np.zeros((480, 640), np.uint8), [CROPS[0], CROPS[0].T]])
def test_large_or_mixed_images_ask_for_a_window(images):
    with pytest.raises(hc.HandcraftError, match="window"):
        hc.Haar()(images)


@given(st.integers(1, 40), st.integers(1, 40))
def test_integrals_equal_opencv(height, width):
    image = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    for kind, expected in zip(("plain", "squared", "tilted"), cv2.integral3(image), strict=True):
        assert np.array_equal(hc.integral(image, kind), expected)


def test_rectangle_sums():
    table = hc.integral(CROPS[0])
    assert hc.rectangle_sums(table, [(1, 2, 9, 5), (3, 3, 3, 3)]).tolist() == [CROPS[0, 2:5, 1:].sum(), 0]
    assert hc.rectangle_sums(hc.integral(np.full((20, 20), 1, np.uint8), "tilted"), (8, 2, 5, 3), tilted=True) == 30
    assert hc.integral(np.full((300, 300), 255, np.uint8), "squared")[-1, -1] == 300 * 300 * 255**2
    for box in [(0, 0, 10, 1), (-1, 0, 1, 1), (2, 2, 1, 3), (0, 0, 1.5, 1), (0, 0, np.nan, 1), (1, 2, 3)]:
        with pytest.raises(hc.HandcraftError, match="box"):
            hc.rectangle_sums(table, box)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4", "f8", "bool"])
def test_drop_in_values_and_dtypes(dtype):
    image = CROPS[0].astype(dtype)
    table = transform.integral_image(image)
    np.testing.assert_array_equal(ours.integral_image(image), table, strict=True)
    for arguments in [(0, 0, 9, 7), (2, 1, 5, 4, "type-4"), (1, 0, 4, 6, ["type-3-y", "type-2-x"])]:
        expected = feature.haar_like_feature(table, *arguments)
        np.testing.assert_array_equal(ours.haar_like_feature(table, *arguments), expected, strict=True)
    coordinates = ours.haar_like_feature_coord(4, 5)[0]
    drawn = [
        each.draw_haar_like_feature(image, 1, 2, 4, 5, coordinates, max_n_features=3, rng=1) for each in (ours, feature)
    ]
    np.testing.assert_allclose(*drawn, atol=1e-12, strict=True)


def test_drop_in_coordinates():
    for found, expected in zip(ours.haar_like_feature_coord(5, 6), feature.haar_like_feature_coord(5, 6), strict=True):
        assert found.dtype == expected.dtype
        assert pickle.loads(pickle.dumps(found)).tolist() == expected.tolist()


@pytest.mark.parametrize("source", [ours, feature])
def test_changed_coordinates_never_give_stale_values(source):
    coordinates, types = (array[::-29].copy() for array in source.haar_like_feature_coord(9, 7))

    def check():
        expected = ours.haar_like_feature(TABLE, 0, 0, 9, 7, types, coordinates)
        plain = np.fromiter(([list(cell) for cell in cells] for cells in coordinates), object)
        assert np.array_equal(expected, feature.haar_like_feature(TABLE, 0, 0, 9, 7, types, plain))

    check()
    check()
    coordinates[0][0][0] = (0, 0)
    check()
    coordinates[1].reverse()
    check()
    coordinates[2] = coordinates[3]
    check()
    coordinates[0][0][0] = point = [0, 0]
    check()
    point[1] = 1
    check()


def test_the_drop_in_refuses_what_would_leave_the_image():
    coordinates, types = ours.haar_like_feature_coord(9, 7)
    for arguments in [
        (0, 0, 10, 7),
        (-1, 0, 3, 3),
        (1, 0, 9, 7, types, coordinates),
        (0, 0, 9, 7, types[1:], coordinates),
    ]:
        with pytest.raises(hc.HandcraftError):
            ours.haar_like_feature(TABLE, *arguments)
