import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

import handcraft as hc

pytestmark = pytest.mark.kernel


def noise(height, width):
    return np.random.default_rng(height * 1000 + width).integers(0, 256, (height, width), np.uint8)


def plain_sift(grey, size, step):
    padded = np.pad(grey.astype(float), 1, mode="edge")
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    apart = (np.arctan2(down, across)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
    votes = np.hypot(across, down)[..., None] * np.maximum(1 - abs(apart), 0)

    def weights(extent):
        centres = np.arange(0, extent - 4 * size + 1, step)[:, None] + size // 2 + size * np.arange(4)
        window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)[:, None]
        return np.maximum(size - abs(np.arange(extent) - centres[..., None]), 0) * window

    cells = np.einsum("riy,yxo,cjx->rcijo", weights(len(grey)), votes, weights(grey.shape[1]), optimize=True)
    cells = cells.reshape(*cells.shape[:2], 128)
    cells = np.minimum(cells, 0.2 * np.linalg.norm(cells, axis=2, keepdims=True))
    return cells / np.maximum(np.linalg.norm(cells, axis=2, keepdims=True), 1e-12)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 30), st.integers(0, 30))
def test_sift_equals_the_plain_reference(size, step, taller, wider):
    grey = noise(4 * size + taller, 4 * size + wider)
    (ours,) = hc.DenseSIFT((size,), step, root=False).dense(grey)
    np.testing.assert_allclose(ours, plain_sift(grey, size, step), atol=2e-5)


@pytest.mark.parametrize(("size", "tolerance"), [(4, 5e-5), (16, 1e-3), (32, 5e-3)])
def test_sift_of_a_photo_in_several_bands(size, tolerance):
    (ours,) = hc.DenseSIFT((size,), root=False).dense(data.camera())
    np.testing.assert_allclose(ours, plain_sift(data.camera(), size, 4), atol=tolerance)


def test_the_strongest_gradients_do_not_overflow():
    stripes = np.tile(np.uint8([0, 0, 255, 255]), (80, 20))
    np.testing.assert_allclose(hc.DenseSIFT((16,), root=False).dense(stripes)[0], plain_sift(stripes, 16, 4), atol=1e-4)


def test_root_sift_is_the_root_of_the_shares():
    plain, root = (hc.DenseSIFT(root=root).extract(noise(40, 50)).values for root in (False, True))
    np.testing.assert_allclose(root**2, plain / plain.sum(axis=1, keepdims=True), atol=1e-6)


def test_sizes_follow_one_another_with_their_positions():
    feature = hc.DenseSIFT((4, 6, 20), 8)
    found = feature.extract(noise(24, 32))
    assert [part.shape for part in feature.dense(noise(24, 32))] == [(2, 3, 128), (1, 2, 128), (0, 0, 128)]
    assert found.positions.tolist() == [[8, 8], [16, 8], [24, 8], [8, 16], [16, 16], [24, 16], [12, 12], [20, 12]]
    assert found.sizes.tolist() == [16] * 6 + [24] * 2


@given(st.integers(2, 18), st.integers(1, 5), st.integers(0, 20), st.integers(0, 20))
def test_textons_equal_the_plain_reference(size, step, taller, wider):
    grey = noise(size + taller, size + wider)
    patches = sliding_window_view(grey, (size, size))[::step, ::step].reshape(-1, size * size)
    expected = (patches - patches.mean(axis=1, keepdims=True)) / (patches.std(axis=1, keepdims=True) + 5)
    np.testing.assert_allclose(hc.Textons(size, step).extract(grey).values, expected, atol=1e-5)


@pytest.mark.parametrize("feature", [hc.DenseSIFT(), hc.Textons(damping=0)])
def test_flat_tiny_and_large_images(feature):
    assert not feature(np.full((30, 30), 77, np.uint8)).any()
    assert len(feature.extract(noise(3, 100))) == len(feature.extract(noise(0, 0))) == 0
    with pytest.raises(hc.HandcraftError, match=r"100x3.*needs"):
        feature(noise(3, 100))
    hc.set_threads(3)
    whole = feature.extract(data.camera()).values
    assert np.array_equal(
        whole, np.concatenate([piece().values for piece in feature.pieces(feature.read(data.camera()))])
    )


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (hc.DenseSIFT, "bin_sizes", ()),
        (hc.DenseSIFT, "bin_sizes", (4, 33)),
        (hc.DenseSIFT, "step", 0),
        (hc.DenseSIFT, "root", "yes"),
        (hc.Textons, "size", 1),
        (hc.Textons, "damping", -1),
    ],
)
def test_bad_settings_are_refused_by_name(kind, name, value):
    with pytest.raises(hc.HandcraftError, match=name):
        kind(**{name: value})
