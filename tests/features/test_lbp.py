import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data, feature

import handcraft as hc
from handcraft.compat import skimage as ours
from handcraft.image.resize import halve

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:Applying")]
PHOTO = data.camera()[100:210, 150:450]


def exact_differences(image, points, radius):
    """Each sample less its centre, in whole 1e-10ths."""
    margin, (height, width) = int(radius) + 2, image.shape
    padded, planes = np.pad(image.astype(np.int64), margin), []
    for angle in 2 * np.pi * np.arange(points) / points:
        (y, down), (x, across) = (divmod(round(1e5 * radius * v), 10**5) for v in (-np.sin(angle), np.cos(angle)))
        plane = image.astype(np.int64) * -(10**10)
        for row, row_weight in enumerate((10**5 - down, down)):
            for column, weight in enumerate((10**5 - across, across)):
                plane += row_weight * weight * padded[margin + y + row :, margin + x + column :][:height, :width]
        planes.append(plane)
    return np.array(planes)


def packed(bits):
    return np.tensordot(1 << np.arange(len(bits)), bits, 1)


@given(
    st.integers(1, 32),
    st.sampled_from([0.3, 0.5, 1, 1.5, 2, 2.2, 3, 7.77, 40]),
    st.tuples(st.integers(1, 110), st.integers(1, 300)),
    st.sampled_from([(0, 255), (7, 8, 9), (0, 1, 127, 128, 254, 255), tuple(range(256))]),
)
def test_every_bit_is_that_of_exact_arithmetic(points, radius, shape, levels):
    image = np.random.default_rng(points).choice(levels, shape).astype(np.uint8)
    expected = packed(exact_differences(image, points, radius) >= 0)
    assert np.array_equal(hc.LBP(points, radius, "default").codes(image), expected)
    assert np.array_equal(ours.local_binary_pattern(image.astype(np.uint16) * 257, points, radius), expected)


@pytest.mark.parametrize("method", ["default", "ror", "uniform", "nri_uniform"])
@pytest.mark.parametrize(("points", "radius"), [(8, 1), (24, 3), (5, 1.5), (16, 2), (2, 1)])
def test_labels_equal_scikit_image_away_from_ties(method, points, radius):
    untied = (exact_differences(PHOTO, points, radius) != 0).all(axis=0)
    expected = feature.local_binary_pattern(PHOTO, points, radius, method)
    found = ours.local_binary_pattern(PHOTO, points, radius, method)
    assert found.dtype == np.float64
    assert np.array_equal(found[untied], expected[untied])
    assert np.array_equal(hc.LBP(points, radius, method).codes(PHOTO), found)


def test_floats_and_variance_equal_scikit_image():
    noise = np.random.default_rng(0).normal(size=(60, 45))
    assert np.array_equal(ours.local_binary_pattern(noise, 12, 2.5), feature.local_binary_pattern(noise, 12, 2.5))
    found, expected = (library.local_binary_pattern(PHOTO, 8, 1, "var") for library in (ours, feature))
    assert np.allclose(np.nan_to_num(found), np.nan_to_num(expected), atol=1e-8)
    assert np.isnan(ours.local_binary_pattern(np.ones((5, 5)), 8, 1, "var")[2, 2])


def test_flat_images_give_all_ones():
    for level in range(256):
        flat = np.full((5, 5), level, np.uint8)
        for image in (flat, flat / 255):
            assert (ours.local_binary_pattern(image, 8, 1)[1:-1, 1:-1] == 255).all()
    assert (hc.LBP(32, 2, "default").codes(np.zeros((9, 9), np.uint8)) == 2**32 - 1).all()


def cell_shares(labels, bins, columns, rows):
    ys, xs = (np.arange(parts + 1) * side // parts for parts, side in zip((rows, columns), labels.shape, strict=True))
    cells = [labels[ys[y] : ys[y + 1], xs[x] : xs[x + 1]].ravel() for y in range(rows) for x in range(columns)]
    return np.array([np.bincount(cell, minlength=bins) / max(len(cell), 1) for cell in cells])


@given(
    st.sampled_from([(8, 1, 59), (12, 2, 135)]),
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
    st.tuples(st.integers(1, 110), st.integers(1, 300)),
    st.sampled_from(["zero", "skip"]),
)
def test_completed_histograms_count_the_code_images(circle, grid, shape, border):
    (points, radius, bins), image = circle, PHOTO[: shape[0], : shape[1]]
    inside = (slice(radius, -radius) if border == "skip" else slice(None),) * 2
    lbp, uniform = hc.LBP(points, radius, "nri_uniform", grid, 1, True, border), hc.LBP(points, radius)
    joint = uniform.codes(image).astype(int) * (points + 2) + uniform.magnitude_codes(image)
    parts = [(lbp.codes(image), bins), (lbp.magnitude_codes(image), bins), (joint, (points + 2) ** 2)]
    expected = np.hstack([cell_shares(labels[inside], count, *grid) for labels, count in parts])
    assert np.allclose(lbp(image), expected.ravel())


def test_magnitudes_are_compared_with_the_mean_contrast():
    wide = PHOTO.astype(int)
    mean = np.abs(np.r_[(wide[2:] - wide[:-2]).ravel(), (wide[:, 2:] - wide[:, :-2]).ravel()]).mean()
    excess = np.abs(exact_differences(PHOTO, 8, 2)) / 1e10 - mean
    clear = (np.abs(excess) > 0.006).all(axis=0)
    assert np.array_equal(hc.LBP(8, 2, "default").magnitude_codes(PHOTO)[clear], packed(excess >= 0)[clear])


def test_histograms_of_the_other_methods():
    codes = hc.LBP(method="ror").codes(data.gravel())
    assert np.allclose(hc.LBP(method="ror")(data.gravel()), np.unique(codes, return_counts=True)[1] / codes.size)
    octaves = np.log2(1 + hc.LBP(method="var").codes(PHOTO)).astype(int)
    assert np.allclose(hc.LBP(method="var", grid=2)(PHOTO), cell_shares(octaves, 16, 2, 2).ravel(), atol=1e-3)


def test_several_scales_are_the_single_ones_in_order():
    expected = [hc.LBP(*pair)(level) for level in (PHOTO, halve(PHOTO)) for pair in ((8, 1), (16, 2))]
    assert np.array_equal(hc.LBP((8, 16), (1, 2), levels=2)(PHOTO), np.concatenate(expected))


def test_any_image_gives_the_same_length():
    lbp = pickle.loads(pickle.dumps(hc.LBP.multiscale()))
    matrix = lbp([PHOTO, np.zeros((1, 1), np.uint8), np.ones((9, 40, 3))])
    assert matrix.shape == (3, 8 * (59 + 59 + 100))
    assert np.isfinite(matrix).all()


def test_uniform_histograms_ignore_quarter_turns():
    lbp = hc.LBP(radius=(1, 2))
    assert np.array_equal(lbp(PHOTO), lbp(np.rot90(PHOTO)))


def test_threads_change_nothing():
    image, lbp, results = np.tile(PHOTO, (5, 3)), hc.LBP(grid=3, completed=True), []
    for threads in (1, 3):
        hc.set_threads(threads)
        results.append(np.r_[lbp(image), lbp.codes(image).ravel()])
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    "settings",
    [
        {"points": 33},
        {"points": (8, 16), "radius": (1, 2, 3)},
        {"radius": 0},
        {"radius": float("nan")},
        {"method": "x"},
        {"grid": (1, 2, 3)},
        {"levels": 0},
        {"border": "wrap"},
        {"completed": True, "method": "var"},
    ],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(hc.HandcraftError, match=next(iter(settings))):
        hc.LBP(**settings)


@pytest.mark.parametrize("image", [None, np.zeros((4, 4, 3)), np.zeros((0, 4)), np.full((4, 4), np.nan)])
def test_the_drop_in_refuses_bad_images(image):
    with pytest.raises(hc.HandcraftError, match="image"):
        ours.local_binary_pattern(image, 8, 1)


@given(st.integers(0, 9), st.integers(0, 9), st.integers(1, 30), st.integers(1, 30))
def test_multiblock_equals_scikit_image(r, c, width, height):
    table = ours.integral_image(PHOTO)
    assert ours.multiblock_lbp(table, r, c, width, height) == feature.multiblock_lbp(table, r, c, width, height)
