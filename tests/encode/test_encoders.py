import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load, save
from scipy.spatial.distance import cdist
from scipy.special import softmax
from skimage import data
from sklearn import cluster, decomposition, svm

import handcraft as hc
from handcraft.encode.fisher import FisherVector
from handcraft.encode.pca import PCA
from handcraft.encode.vlad import VLAD
from handcraft.encode.words import BagOfWords, SpatialPyramid
from handcraft.features.sift.keypoints import SIFT
from handcraft.learn.affine import Affine
from handcraft.learn.vocabulary import fit_axes, fit_mixture, kmeans

pytestmark = pytest.mark.kernel

TEXTURES = [data.brick(), data.grass(), data.gravel()]
TRAIN = [texture[y : y + 64, x : x + 64] for texture in TEXTURES for y in (0, 128) for x in range(0, 512, 64)]
TEST = [texture[y : y + 64, x : x + 64] for texture in TEXTURES for y in (256, 384) for x in range(0, 512, 64)]
PHOTO = data.camera()[100:228, 150:310]


def unit(vector):
    return vector / max(np.linalg.norm(vector), 1e-12)


def root(values):
    return np.sign(values) * np.sqrt(abs(values))


@given(st.integers(0, 20), st.integers(1, 40), st.integers(1, 40))
def test_affine_is_a_matrix_product(count, inputs, outputs):
    points, weights, bias = map(np.random.default_rng(0).random, [(count, inputs), (inputs, outputs), outputs])
    np.testing.assert_allclose(Affine(weights, bias)(points), points @ weights + bias, rtol=1e-5)


def test_k_means_is_as_tight_as_scikit_learns():
    points = hc.DenseSIFT().extract(PHOTO).values
    ours = cdist(points, kmeans(points, 20, np.random.default_rng(0)), "sqeuclidean").min(axis=1).sum()
    assert ours < 1.05 * cluster.KMeans(20, random_state=0).fit(points).inertia_


def test_the_mixture_recovers_its_gaussians():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(0, (1, 0.5), (9000, 2)), random.normal(4, (0.7, 1.5), (3000, 2))])
    weights, means, variances = fit_mixture(points.astype(np.float32), 2, random)
    found = np.column_stack([weights, means, np.sqrt(variances)])[np.argsort(-weights)]
    np.testing.assert_allclose(found, [[0.75, 0, 0, 1, 0.5], [0.25, 4, 4, 0.7, 1.5]], atol=0.06)


@pytest.mark.parametrize("shape", [(200, 12), (12, 200)])
@pytest.mark.parametrize("whiten", [False, True])
def test_axes_equal_scikit_learns(shape, whiten):
    points = np.random.default_rng(0).random(shape, np.float32)
    mean, axes = fit_axes(points, 5, whiten=whiten)
    expected = decomposition.PCA(5, whiten=whiten, svd_solver="full").fit_transform(points)
    np.testing.assert_allclose((points - mean) @ axes, expected, atol=1e-3)


def test_the_pyramid_equals_the_plain_reference():
    fitted = SpatialPyramid(words=70).fit(TRAIN)
    words, found = fitted.assign(PHOTO)
    assert np.array_equal(words, cdist(found.values, fitted.arrays["centres"]).argmin(axis=1))
    samples, limits = np.column_stack([found.positions[:, ::-1] + 0.5, words]), [(0, 128), (0, 160), (0, 70)]
    levels = [np.histogramdd(samples, (n, n, 70), limits)[0].ravel() * w for n, w in [(1, 0.25), (2, 0.25), (4, 0.5)]]
    np.testing.assert_allclose(fitted(PHOTO), np.sqrt(np.concatenate(levels) / len(words)), atol=1e-6)


def test_vlad_equals_the_plain_reference():
    fitted = VLAD(hc.Textons(), words=10).fit(TRAIN)
    words, found = fitted.assign(PHOTO)
    parts = [(found.values[words == word] - centre).sum(axis=0) for word, centre in enumerate(fitted.arrays["centres"])]
    np.testing.assert_allclose(fitted(PHOTO), unit(np.concatenate([unit(root(part)) for part in parts])), atol=1e-3)


def test_the_fisher_vector_equals_the_plain_reference():
    fitted, photo = FisherVector(words=6, dimensions=9, positions=True).fit(TRAIN), data.camera()
    mean, axes, weights, means, variances = map(fitted.arrays.get, ["mean", "axes", "weights", "means", "variances"])
    found = hc.DenseSIFT().extract(photo)
    points = np.hstack([(found.values - mean) @ axes, (found.positions + 0.5) / 512 - 0.5]).astype(float)
    scaled = (points[:, None] - means) / np.sqrt(variances)
    shares = softmax(np.log(weights) - 0.5 * (scaled**2 + np.log(variances)).sum(axis=2), axis=1)[..., None]
    gradients = np.hstack([(shares * scaled).sum(axis=0), (shares * (scaled**2 - 1)).sum(axis=0) / np.sqrt(2)])
    assert fitted(photo) @ unit(root(gradients / np.sqrt(weights[:, None])).ravel()) > 0.9999


@pytest.mark.parametrize("local", [hc.DenseSIFT((4, 6)), SIFT(), hc.Textons()], ids=lambda local: type(local).__name__)
@pytest.mark.parametrize("kind", [BagOfWords, SpatialPyramid, VLAD, FisherVector])
def test_every_encoder_with_every_descriptor(kind, local):
    settings = kind(local, words=8, samples=5000)
    fitted = settings.fit(TRAIN)
    vectors = fitted([PHOTO, np.zeros((50, 50), np.uint8), np.zeros((2, 3), np.uint8), np.zeros((0, 0), np.uint8)])
    assert vectors.shape == (4, settings.length) and vectors.dtype == np.float32 and np.isfinite(vectors).all()
    assert np.linalg.norm(vectors[0]) == pytest.approx(1, abs=1e-4)
    for copy in (settings.restore(load(save(dict(fitted.arrays)))), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy(PHOTO), vectors[0])


@pytest.mark.parametrize(
    "settings",
    [BagOfWords(hc.Textons(), 100), FisherVector(words=8), PCA(VLAD(hc.Textons(), 8), 8, whiten=True)],
    ids=["textons", "fisher", "pca"],
)
def test_textures_are_told_apart(settings):
    fitted, labels = settings.fit(TRAIN), np.arange(48) // 16
    assert svm.LinearSVC(C=10).fit(fitted(TRAIN), labels).score(fitted(TEST), labels) > 0.93


def test_results_depend_on_the_seed_and_not_on_threads():
    def vector(threads, seed):
        hc.set_threads(threads)
        return PCA(FisherVector(words=4, dimensions=16, samples=20000), 2).fit(TEXTURES, seed)(data.camera())

    assert np.array_equal(vector(1, 0), vector(3, 0))
    assert not np.array_equal(vector(3, 0), vector(3, 1))


@pytest.mark.parametrize("settings", [VLAD(words=4), FisherVector(words=4, whiten=True), PCA(VLAD(words=2), 2, True)])
def test_fitting_to_blank_images_stays_finite(settings):
    assert np.isfinite(settings.fit([np.zeros((64, 64), np.uint8)] * 3)(PHOTO)).all()


def test_a_huge_image_is_never_described_all_at_once():
    settings, huge = BagOfWords(words=4, samples=1000), np.tile(data.camera(), (4, 6))
    hc.set_threads(1)
    settings.fit(TRAIN)(PHOTO)
    tracemalloc.start()
    settings.fit([huge])(huge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # its descriptors come to 200 MB


def test_encoding_imports_no_training_code():
    script = """import sys, numpy as np
from handcraft.encode.vlad import VLAD
VLAD(words=2).restore({"centres": np.eye(2, 128)})(np.eye(40))
assert not {"sklearn", "threadpoolctl", "handcraft.learn.vocabulary"} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_damaged_arrays_are_refused():
    fitted = FisherVector(words=2, dimensions=4).fit(TRAIN)
    arrays = dict(fitted.arrays)
    for name, bad in {
        "means": arrays["means"][:1],
        "axes": arrays["axes"] * np.nan,
        "variances": np.zeros((2, 4)),
    }.items():
        with pytest.raises(hc.HandcraftError, match=name):
            fitted.settings.restore(arrays | {name: bad})
    with pytest.raises(hc.HandcraftError, match="needs the arrays"):
        fitted.settings.restore({})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VLAD(words=0), "words"),
        (lambda: VLAD(local="sift"), "local"),
        (lambda: VLAD(pyramid=(1, 0)), "pyramid"),
        (lambda: VLAD(whiten=True), "whiten needs dimensions"),
        (lambda: VLAD(samples=3), "samples"),
        (lambda: VLAD()(PHOTO), "not fitted"),
        (lambda: VLAD().fit([]), "list of training images"),
        (lambda: VLAD().fit(PHOTO), "list of training images"),
        (lambda: VLAD().fit([PHOTO[:20, :20]]), "needs 64 descriptors.*gave 4"),
        (lambda: PCA().fit(TRAIN), "needs more images"),
        (lambda: PCA(hc.Textons(), 2).fit(TRAIN[:3])(PHOTO), "resize"),
    ],
)
def test_bad_input_gets_a_clear_message(call, message):
    with pytest.raises(hc.HandcraftError, match=message):
        call()
