import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from skimage import data

import handcraft as hc
from handcraft.features.sift.keypoints import SIFT

pytestmark = pytest.mark.kernel

CHANGES = {"turned": (30, 1, 1), "smaller": (0, 0.6, 1), "turned and larger": (70, 1.4, 1), "relit": (5, 1, 1.8)}


def ours(grey):
    found = SIFT(root=False).extract(grey)
    return found.positions, found.sizes, found.values


def opencv(grey):
    points, values = cv2.SIFT_create().detectAndCompute(grey, None)
    return np.array([point.pt for point in points]), np.array([point.size for point in points]), values


def repeat_and_match(detect, grey, degrees, scale, gamma):
    """Of the keypoints that stay in view: the shares found again and matched rightly, and the number matched."""
    height, width = grey.shape
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, scale)
    changed = cv2.warpAffine(np.uint8(255 * (grey / 255) ** gamma), motion, (width, height), flags=cv2.INTER_CUBIC)
    (places, sizes, values), (new_places, new_sizes, new_values) = detect(grey), detect(changed)
    moved = places @ motion[:, :2].T + motion[:, 2]
    seen = ((moved > 8) & (moved < (width - 8, height - 8))).all(axis=1)
    moved, sizes, values = moved[seen], sizes[seen] * scale, values[seen]
    near = KDTree(new_places).query_ball_point(moved, 2)
    repeated = [(abs(np.log(new_sizes[rows] / size)) < 0.25).any() for rows, size in zip(near, sizes, strict=True)]
    pairs = cv2.BFMatcher().knnMatch(values, new_values, 2)
    right = [a.distance < 0.8 * b.distance and a.trainIdx in near[a.queryIdx] for a, b in pairs]
    return np.mean(repeated), np.mean(right), np.sum(right)


@pytest.mark.parametrize("change", CHANGES)
def test_as_repeatable_as_opencv(change):
    photos = [data.camera(), cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2GRAY), data.coins()]
    mine, peer = (
        np.mean([repeat_and_match(detect, photo, *CHANGES[change]) for photo in photos], axis=0)
        for detect in (ours, opencv)
    )
    assert (mine[:2] > peer[:2] - 0.02).all()
    assert mine[2] > 0.9 * peer[2]


@pytest.mark.parametrize("upsample", [False, True])
@pytest.mark.parametrize("sigma", [3, 5, 9])
def test_a_blob_is_found_at_its_place_and_size(sigma, upsample):
    y, x = np.mgrid[:100, :120]
    found = SIFT(upsample=upsample).extract(np.exp(-((x - 60.3) ** 2 + (y - 47.6) ** 2) / (2 * sigma**2)))
    np.testing.assert_allclose(found.positions[0], (60.3, 47.6), atol=0.2)
    assert found.sizes[0] / 12 == pytest.approx(sigma / 2 ** (1 / 6), rel=0.05)


def test_a_quarter_turn_turns_the_angles():
    grey = data.camera()[:257, :257]
    found, turned = SIFT(limit=50).extract(grey), SIFT().extract(np.rot90(grey, -1))
    partners = (found.values @ turned.values.T).argmax(axis=1)
    assert np.median((turned.angles[partners] - found.angles) % (2 * np.pi)) == pytest.approx(np.pi / 2, abs=0.01)


def test_bands_and_limits_do_not_change_the_keypoints():
    grey = data.gravel()  # more keypoints than a band first has room for
    hc.set_threads(1)
    alone = SIFT(contrast=0.01).extract(grey)
    hc.set_threads(4)
    for limit in (None, 100):
        found = SIFT(contrast=0.01, limit=limit).extract(grey)
        assert np.array_equal(found.positions, alone.positions[:limit])
        assert np.array_equal(found.values, alone.values[:limit])


@given(st.integers(0, 70), st.integers(0, 140), st.booleans())
def test_any_size_gives_unit_descriptors_inside_the_image(height, width, upsample):
    grey = np.random.default_rng(width).integers(0, 2, (24, 47), np.uint8).repeat(3, 0).repeat(3, 1) * 255
    found = SIFT(contrast=0, upsample=upsample).extract(grey[:height, :width])
    np.testing.assert_allclose(np.linalg.norm(found.values, axis=1), 1, atol=1e-5)
    assert ((found.positions > 0) & (found.positions < (width, height))).all()


def test_a_blank_image_has_no_keypoints():
    assert np.array_equal(SIFT(contrast=0)(np.full((60, 60), 255, np.uint8)), np.zeros(128))


@pytest.mark.parametrize(("name", "value"), [("contrast", -1), ("edge", 0), ("limit", 0), ("upsample", 2)])
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(hc.HandcraftError, match=name):
        SIFT(**{name: value})


@pytest.mark.parametrize("limit", [1, 30, 200])
def test_a_limit_keeps_exactly_the_strongest(limit):
    image = np.kron(np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8), np.ones((4, 4), np.uint8))
    every, few = hc.SIFT().extract(image), hc.SIFT(limit=limit).extract(image)
    assert len(every) > 200
    np.testing.assert_array_equal(few.values, every.values[:limit])
