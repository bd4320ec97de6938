import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import handcraft as hc
from handcraft.image.hsv import to_hsv
from handcraft.image.lab import to_lab

pytestmark = pytest.mark.kernel

CAT = data.chelsea()
CODES = {"hs": cv2.COLOR_RGB2HSV, "hsv": cv2.COLOR_RGB2HSV, "lab": cv2.COLOR_RGB2Lab}


def opencv(image, space, bins, mask=None):
    converted = cv2.cvtColor(image, CODES[space]) if space in CODES else image
    ranges = [0, 180 if space[0] == "h" else 256, 0, 256, 0, 256][: 2 * len(bins)]
    counts = cv2.calcHist([converted], list(range(len(bins))), mask, list(bins), ranges).ravel()
    return counts / max(counts.sum(), 1)


@pytest.mark.parametrize(("convert", "space"), [(to_hsv, "hsv"), (to_lab, "lab")])
def test_conversion_equals_opencv_on_every_colour(convert, space):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert np.array_equal(convert(colours), cv2.cvtColor(colours, CODES[space]))


def test_default_is_hue_by_saturation():
    assert np.array_equal(hc.ColorHistogram()(CAT), opencv(CAT, "hs", (30, 32)))


def test_every_number_of_bins_equals_opencv():
    image = np.random.default_rng(0).integers(0, 256, (61, 67, 3), np.uint8)
    for count in range(1, 257):
        bins = (min(count, 180), count)
        assert np.array_equal(hc.ColorHistogram("hs", bins)(image), opencv(image, "hs", bins))


@given(st.sampled_from(["hsv", "rgb", "lab"]), st.tuples(*[st.integers(1, 30)] * 3), st.integers(1, 300), st.booleans())
def test_any_space_width_and_mask_equals_opencv(space, bins, width, masked):
    random = np.random.default_rng(width)
    image = random.integers(0, 256, (3, width, 3), np.uint8)
    mask = random.integers(0, 3, (3, width), np.uint8) if masked else None
    assert np.array_equal(hc.ColorHistogram(space, bins)(image, mask), opencv(image, space, bins, mask))


def test_grid_regions_are_histograms_of_crops():
    mask = CAT[..., 0] > 100
    regions = hc.ColorHistogram(grid=(3, 2)).dense(CAT, mask)
    assert regions.shape == (2, 3, 30, 32)
    assert np.array_equal(regions[1, 1].ravel(), hc.ColorHistogram()(CAT[150:, 150:300], mask[150:, 150:300]))


def test_bands_add_up():
    image = np.tile(CAT, (4, 3, 1))
    mask = (image[..., 1] > 90).astype(np.uint8)
    assert np.array_equal(hc.ColorHistogram()(image, mask), opencv(image, "hs", (30, 32), mask))


def test_grey_empty_and_masked_batches():
    histogram = hc.ColorHistogram()
    assert histogram(CAT[..., 0])[0] == 1
    assert not histogram(CAT[:0]).any()
    assert not histogram([CAT, CAT], np.zeros(CAT.shape[:2])).any()
    with pytest.raises(hc.HandcraftError, match="mask"):
        histogram(CAT, np.ones((3, 3)))


@pytest.mark.parametrize("setting", [{"space": "xyz"}, {"bins": 0}, {"bins": 181}, {"bins": (2, 2, 2)}, {"grid": 0}])
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(hc.HandcraftError, match=next(iter(setting))):
        hc.ColorHistogram(**setting)


def test_textbook_colour_retrieval():
    query = CAT[:, :225]
    others = [CAT[:, 225:], np.rot90(query)[::-1], (query * 0.6).astype(np.uint8), data.coffee(), data.astronaut()]
    wanted, found = hc.ColorHistogram()(query), hc.ColorHistogram()(others)
    assert hc.intersection(wanted, found) == pytest.approx([0.720, 1, 0.981, 0.356, 0.151], abs=5e-4)
    assert hc.bhattacharyya(wanted, found) == pytest.approx([0.282, 0, 0.055, 0.649, 0.788], abs=5e-4)
