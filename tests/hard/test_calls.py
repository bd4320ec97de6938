"""The exact calls that people bring from OpenCV and scikit-image."""

import cv2
import numpy as np
import pytest
from cascades import STOCK
from skimage.data import astronaut

import handcraft as hc
from handcraft.compat import opencv, skimage

BGR = np.ascontiguousarray(astronaut()[:256, 100:356, ::-1])
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)


@pytest.fixture(scope="module")
def cascades():
    return [module.CascadeClassifier(str(STOCK / "haarcascade_frontalface_default.xml")) for module in (opencv, cv2)]


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((1.1, 3, 0, (40, 40)), {}),
        ((1.2, 4), {"minSize": (20, 20)}),
        ((), {"flags": opencv.CASCADE_SCALE_IMAGE}),
        ((1.1, 1), {"minSize": (97, 97), "maxSize": (97, 97)}),
    ],
)
def test_tutorial_calls(cascades, arguments, options):
    ours, theirs = (cascade.detectMultiScale(GREY, *arguments, **options) for cascade in cascades)
    assert (ours.dtype, type(ours[0, 0].item())) == (np.int32, int)
    assert sorted(ours.tolist()) == sorted(theirs.tolist())


@pytest.mark.parametrize("image", [BGR, cv2.cvtColor(BGR, cv2.COLOR_BGR2BGRA)], ids=["BGR", "BGRA"])
def test_levels_weights_and_counts(cascades, image):
    for call in (
        lambda cascade: cascade.detectMultiScale3(image, 1.1, 10, outputRejectLevels=True),
        lambda cascade: cascade.detectMultiScale2(image, 1.1, 10),
    ):
        for ours, theirs in zip(*map(call, cascades), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4, strict=True)


@pytest.mark.parametrize("length", [3780, 3781])
def test_weights_with_and_without_a_bias(length):
    hog = opencv.HOGDescriptor()
    hog.setSVMDetector(np.r_[np.zeros(3780), 2.5][:length])
    assert hog.detect(GREY[:128, :64], -1)[1].tolist() == [2.5 * (length - 3780)]


def test_hog_sizes_and_types():
    compute = opencv.HOGDescriptor().compute
    results = skimage.hog(GREY[:128, :64]), compute(GREY[:128, :64]), compute(GREY[:136, :72])
    assert [(len(each), each.dtype) for each in results] == [(6804, "float64"), (3780, "float32"), (15120, "float32")]
    with pytest.raises(hc.HandcraftError, match="64x128"):
        compute(GREY[:16, :193])


def test_lbp_codes_and_types():
    codes = skimage.local_binary_pattern(np.zeros((9, 9), np.uint8), 32, 2)
    assert (codes.dtype, set(codes.flat)) == (np.float64, {4294967295})
    assert hc.LBP(method="default").codes(GREY).dtype.kind == "u"
    with pytest.raises(hc.HandcraftError, match="P"):
        skimage.local_binary_pattern(GREY, 64, 2)


@pytest.mark.parametrize(
    "feature",
    [hc.HOG(size=32), hc.LBP(method="default"), hc.ColorHistogram(), hc.BagOfWords(words=8)],
    ids=lambda feature: type(feature).__name__,
)
def test_one_length_for_any_image(feature):
    feature = feature.fit([GREY]) if hasattr(feature, "fit") else feature
    stripes = np.tile(np.uint8([0, 255]), (30, 20))
    vectors = [feature(image) for image in (BGR, GREY[:7, :90], np.zeros((40, 40), np.uint8), stripes)]
    assert len({vector.shape for vector in vectors}) == 1
    assert np.isfinite(vectors).all()
