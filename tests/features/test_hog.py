import math
import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import color, data, feature

import handcraft as hc
from handcraft.compat.skimage._hog import hog
from handcraft.features.hog.grid import DalalTriggs, block_planes

pytestmark = pytest.mark.kernel

COLOUR = data.astronaut()[30:171, 150:301]
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_RGB2GRAY)
KINDS = {
    "bytes": GREY,
    "colour": COLOUR,
    "float64": color.rgb2gray(COLOUR),
    "float32": GREY / np.float32(255),
    "colour float64": COLOUR / 255,
    "colour float32": COLOUR / np.float32(255),
    "int16": GREY.astype(np.int16) * 9,
    "five channels": np.dstack([COLOUR, GREY, GREY[::-1]]),
}


def close(ours, expected, tolerance=1e-5):
    assert ours.shape == expected.shape
    assert np.abs(ours - expected).max() <= tolerance


def noise(seed, shape, levels=256):
    return np.random.default_rng(seed).integers(0, levels, shape, np.uint8)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def opencv(image, settings):
    """OpenCV's blocks of the whole padded image, as (values, rows, columns). It crashes below four values."""
    block, stride, cell, bins, sigma, clip, gamma, signed, padding = settings
    descriptor = cv2.HOGDescriptor(block, block, stride, cell, bins, 1, sigma, 0, clip, gamma, 64, signed)
    rows = (len(image) + 2 * padding[1] - block[1]) // stride[1] + 1
    return (
        descriptor.compute(image, stride, padding).reshape(rows, -1, descriptor.getDescriptorSize()).transpose(2, 0, 1)
    )


def scikit_images(image, bins, **options):
    """With AVX-512, NumPy's arctan2 is off in the last bit, which moves scikit-image's votes across a bin's edge."""
    exact = np.vectorize(math.atan2, [float])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "arctan2", lambda y, x: exact(y, x).astype(np.asarray(y).dtype))
        return feature.hog(image, bins, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("bins", "root"), [(9, False), (8, False), (9, True), (12, True)])
def test_drop_in_matches_scikit_image(kind, bins, root):
    image = KINDS[kind]
    options = {"transform_sqrt": root, "channel_axis": -1 if image.ndim == 3 else None, "feature_vector": False}
    ours, expected = hog(image, bins, **options), scikit_images(image, bins, **options)
    assert ours.dtype == expected.dtype
    close(ours, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_edges_fall_as_in_scikit_image_for_every_bin_count(dtype):
    image = noise(0, (32, 32), 4).astype(dtype)
    for bins in range(1, 65):
        close(hog(image, bins), feature.hog(image, bins))


@given(
    pairs(1, 11),
    pairs(1, 3),
    pairs(0, 40),
    st.integers(1, 20),
    st.sampled_from(["L1", "L1-sqrt", "L2", "L2-Hys"]),
    st.sampled_from([(), (3,)]),
    st.booleans(),
)
def test_any_geometry_matches_scikit_image(cell, block, spare, bins, norm, channels, floats):
    image = noise(bins, (*(np.multiply(cell, block) + spare), *channels))
    image = image / 255 if floats else image
    expected = feature.hog(image, bins, cell, block, norm, feature_vector=False, channel_axis=-1 if channels else None)
    close(hc.HOG(bins, cell[::-1], block[::-1], norm).dense(image), expected)


@pytest.mark.parametrize(("bins", "cell"), [(9, (8, 8)), (4, (16, 12)), (7, (5, 9)), (9, (2, 2)), (6, (21, 21))])
def test_stars_match_scikit_image(bins, cell):
    image = GREY[:64, :70]
    ours, expected = (function(image, bins, cell, visualize=True)[1] for function in (hog, feature.hog))
    assert ours.dtype == expected.dtype
    close(ours, expected, 1e-3)
    close(hc.HOG(bins, cell[::-1]).picture(image), expected / expected.max())


@pytest.mark.parametrize("bins", [5, 8, 18])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_signed_hard_bins_match_a_plain_reference(bins, dtype):
    padded = np.pad(GREY[:32, :32].astype(float), 1, mode="reflect")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    which = np.degrees(np.arctan2(dy, dx)) % 360 // (360 / bins)
    sums = np.bincount(which.astype(int).ravel(), np.hypot(dx, dy).ravel(), bins)
    close(hc.HOG(bins, 32, 1, "L1", signed=True)(GREY[:32, :32].astype(dtype)), sums / sums.sum())


@pytest.mark.parametrize("image", [GREY, COLOUR, noise(1, (50, 67, 3), 3)], ids=["grey", "colour", "ties"])
@pytest.mark.parametrize(
    "settings",
    [
        DalalTriggs(),
        DalalTriggs(gamma=False, padding=(16, 8)),
        DalalTriggs((18, 12), (6, 4), (6, 6), 18, 3.0, signed=True),
        DalalTriggs((10, 15), (3, 7), (5, 5), 4),
        DalalTriggs((8, 8), (16, 16), (8, 8), 5),
        DalalTriggs((4, 4), (1, 1), (2, 2), 2),
    ],
)
def test_planes_match_opencv(image, settings):
    planes, columns = block_planes(image, settings)
    close(planes[..., :columns], opencv(image, settings), 1e-4)
    assert planes.shape[2] % 16 == 0
    assert not planes[..., columns:].any()


@given(pairs(2, 7), pairs(1, 3), pairs(1, 9), pairs(0, 40), st.integers(4, 12), st.booleans())
def test_any_geometry_matches_opencv(cell, cells, stride, spare, bins, signed):
    block = (cell[0] * cells[0], cell[1] * cells[1])
    image, settings = noise(bins, np.add(block, spare)[::-1]), DalalTriggs(block, stride, cell, bins, signed=signed)
    planes, columns = block_planes(image, settings)
    close(planes[..., :columns], opencv(image, settings), 1e-4)


def test_a_single_bin_keeps_the_whole_vote():
    ramp = np.add.outer(np.arange(32), np.arange(32)).astype(np.uint8)  # 45°: the centre of the first of two bins
    one, two = (block_planes(ramp, DalalTriggs(bins=bins, gamma=False, clip=1))[0][:, 1, 1] for bins in (1, 2))
    close(one, two[::2], 1e-3)


def test_dalal_triggs_vector_and_map():
    window, ours = COLOUR[:128, :64], hc.HOG(convention="dalal-triggs")
    expected = cv2.HOGDescriptor().compute(window.copy())
    close(ours(window), expected, 1e-4)
    close(ours.dense(window), expected.reshape(7, 15, 2, 2, 9).transpose(1, 0, 3, 2, 4), 1e-4)


@pytest.mark.parametrize(
    ("convention", "dtype"), [("skimage", np.uint8), ("skimage", float), ("dalal-triggs", np.uint8)]
)
def test_bands_join_without_a_seam(convention, dtype):
    image, ours = noise(2, (600, 2048)).astype(dtype), hc.HOG(convention=convention)
    whole = ours.dense(image)
    close(whole[1:-1, :6], ours.dense(image[:, :64])[1:-1, :6], 1e-6)
    hc.set_threads(1)
    assert np.array_equal(ours.dense(image), whole)


def test_lengths_flat_images_and_mixed_sizes():
    assert hc.HOG()(GREY[:128, :64]).shape == (3780,)
    assert hc.HOG(cell=5)(GREY[:25, :25]).shape == (576,)
    assert hog(GREY[:128, :64]).shape == (6804,)
    assert not hog(np.full((32, 32), 7.0)).any()
    batch = pickle.loads(pickle.dumps(hc.HOG(size=(64, 128))))([GREY, COLOUR / 255, GREY[:9, :9], GREY * 0])
    assert batch.shape == (4, 3780)
    assert np.isfinite(batch).all()
    assert GREY.flags.writeable


@pytest.mark.parametrize(
    "setting",
    [
        {"bins": 0},
        {"cell": 2.5},
        {"block": (1, 2, 3)},
        {"norm": "L3"},
        {"convention": "x"},
        {"signed": "yes"},
        {"gamma": 0.5},
        {"clip": 0},
        {"sigma": 2},
        {"size": (8, 64)},
    ],
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(hc.HandcraftError, match=next(iter(setting))):
        hc.HOG(**setting)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((16, 193)), {}, "24 rows and 24 columns"),
        (GREY - 100.0, {"transform_sqrt": True}, "negative"),
        (COLOUR, {}, "channel_axis"),
        (np.where(GREY[50, 50] == GREY, np.nan, GREY), {}, "NaN"),
        (GREY, {"block_norm": "L3"}, "block_norm"),
        (None, {}, "None"),
    ],
)
def test_bad_input_is_refused(image, options, message):
    with pytest.raises(ValueError, match=message):
        hog(image, **options)
