"""`HOGDescriptor` against OpenCV's."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from support import data

import handcraft as hc
from handcraft.compat import opencv
from handcraft.compat.opencv import _hog_windows
from handcraft.compat.opencv._hog_parameters import NAMES

# L2HysThreshold stays 0.2, since OpenCV keeps the first that a process uses.
SETTINGS = [
    (),
    ((48, 96), (16, 16), (8, 8), (8, 8), 9),
    ((20, 20), (10, 10), (5, 5), (10, 10), 9, 1, -1.0, 0, 0.2, True, 64, True),
    ((36, 24), (12, 8), (6, 4), (4, 4), 7, 1, 3.0, 0, 0.2, False, 3),
    ((32, 32), (16, 16), (16, 16), (8, 8), 12),
]


def pair(settings=(), seed=0):
    both = opencv.HOGDescriptor(*settings), cv2.HOGDescriptor(*settings)
    weights = np.random.default_rng(seed).normal(0, 0.05, both[1].getDescriptorSize() + seed % 2).astype(np.float32)
    for hog in both:
        hog.setSVMDetector(weights if settings else cv2.HOGDescriptor_getDefaultPeopleDetector())
    return both


def clear_threshold(scores, share):
    """One that about `share` of the scores pass, and that none is within rounding of."""
    ranked = np.sort(scores)[::-1][int(share * len(scores)) :][:20]
    ranked = np.append(ranked, ranked[-1] - 1e-6)
    widest = np.diff(ranked).argmin()
    return float(ranked[widest : widest + 2].mean()) if len(ranked) > 2 else -100.0


@pytest.mark.parametrize("seed", range(30))
def test_sweep(seed, portrait, same):
    random, (ours, theirs) = np.random.default_rng(seed), pair(SETTINGS[seed % 5], seed)
    image = cv2.resize(portrait[:350], ours.winSize + random.integers(0, 70, 2))
    image = image if seed % 3 else image[..., 1]
    strides = [(0, 0), (4, 4), (8, 8), (16, 8), (3, 5), (2, 12)] if seed % 5 in (0, 1, 4) else [ours.blockStride]
    stride = strides[random.integers(len(strides))]
    padding = tuple(random.integers(0, 20, 2).tolist()) if len(strides) > 1 else (0, 0)
    same(ours.compute(image, stride, padding), theirs.compute(image, stride, padding), 1e-4)
    threshold = clear_threshold(theirs.detect(image, -100, stride, padding)[1], 0.3)
    same(ours.detect(image, threshold, stride, padding), theirs.detect(image, threshold, stride, padding))

    places = random.integers(-10, 40, (12, 2)).tolist()
    same(ours.compute(image, stride, padding, places), theirs.compute(image, stride, padding, places), 1e-4)
    same(ours.detect(image, -100, stride, padding, places), theirs.detect(image, -100, stride, padding, places))

    scan = stride, padding, [1.05, 1.2, 1.13, 1.0][seed % 4]
    threshold = clear_threshold(theirs.detectMultiScale(image, -100, *scan, 0)[1], 0.1)
    for groups in (0, 1, 2.5):
        arguments = image, threshold, *scan, groups
        same(ours.detectMultiScale(*arguments), theirs.detectMultiScale(*arguments))


@pytest.mark.parametrize("seed", range(4))
def test_mean_shift(seed, portrait, same):
    ours, theirs = pair(SETTINGS[1], seed)
    image = portrait[40 * seed :][:220, 100:300]
    weights = ours.svmDetector[: ours.getDescriptorSize()]
    for hog in (ours, theirs):
        hog.setSVMDetector(weights)
    bias = -clear_threshold(theirs.detectMultiScale(image, -100, groupThreshold=0)[1], 0.05)
    for hog in (ours, theirs):
        hog.setSVMDetector(np.append(weights, bias).astype(np.float32))
    found = ours.detectMultiScale(image, groupThreshold=0.01, useMeanshiftGrouping=True)
    assert len(found[0])
    same(found, theirs.detectMultiScale(image, groupThreshold=0.01, useMeanshiftGrouping=True))


def test_bands_change_nothing(portrait, same, monkeypatch):
    monkeypatch.setattr(_hog_windows, "_BAND_VALUES", 1)
    ours, theirs = pair(SETTINGS[4])
    arguments = (4, 12), (8, 6)
    same(ours.compute(portrait[:, :75], *arguments), theirs.compute(portrait[:, :75], *arguments), 1e-4)
    same(ours.detect(portrait[:, :75], -100, *arguments), theirs.detect(portrait[:, :75], -100, *arguments))


def test_one_window_and_gradients(portrait, same):
    ours, theirs = pair()
    window = portrait[:128, 200:264]
    same(ours.compute(window), theirs.compute(window), 1e-4)
    arguments = window & 0xF0, np.zeros((1, 1, 2), np.float32), np.zeros((1, 1, 2), np.uint8), (3, 1), (2, 4)
    results = ours.computeGradient(*arguments), theirs.computeGradient(*arguments)
    histograms = [(votes[..., None] * (bins[..., None] == np.arange(9))).sum(axis=2) for votes, bins in results]
    same(*histograms, 0.02)


@pytest.mark.parametrize("suffix", [".xml", ".yml", ".json"])
@pytest.mark.parametrize("settings", [(), SETTINGS[2]])
def test_files_go_both_ways(tmp_path, suffix, settings):
    ours, theirs = pair(settings)
    ours.save(tmp_path / f"1 of ours{suffix}")
    theirs.save(str(tmp_path / f"theirs{suffix}"), "named")
    expected = cv2.HOGDescriptor(str(tmp_path / f"theirs{suffix}"))
    written = str(tmp_path / f"1 of ours{suffix}")
    for loaded in cv2.HOGDescriptor(written), *map(opencv.HOGDescriptor, (written, tmp_path / f"theirs{suffix}")):
        assert [getattr(loaded, name) for name in NAMES] == [getattr(expected, name) for name in NAMES]
        np.testing.assert_array_equal(loaded.svmDetector, expected.svmDetector)
    assert ours.load(tmp_path / f"theirs{suffix}", "named")
    assert not ours.load(tmp_path / f"theirs{suffix}", "other")
    assert not ours.load(tmp_path / "absent.xml")


@pytest.mark.parametrize("text", ["<a><b>", "{", "a: [", "a: {winSize: x}", "a: &b [*b]", "<a><b><c/></b></a>"])
def test_damaged_files(tmp_path, text):
    (tmp_path / "bad.xml").write_text(text)
    with pytest.raises(hc.HandcraftError, match=r"bad\.xml"):
        opencv.HOGDescriptor().load(tmp_path / "bad.xml")


def test_properties():
    named = {"_winSize": (32, 32), "_blockSize": (8, 8), "_blockStride": (4, 4), "_cellSize": (4, 4), "_nbins": 6}
    for ours, theirs in [*map(pair, SETTINGS), (opencv.HOGDescriptor(**named), cv2.HOGDescriptor(**named))]:
        assert [getattr(ours, name) for name in NAMES] == [getattr(theirs, name) for name in NAMES]
        assert (ours.getDescriptorSize(), ours.getWinSigma()) == (theirs.getDescriptorSize(), theirs.getWinSigma())


@pytest.mark.parametrize("shape", [(101, 77), (10, 10, 3), (0, 80), (1, 1)])
def test_small_images(shape):
    hog, image = pair()[0], np.zeros(shape, np.uint8)
    assert hog.detectMultiScale(image, -100, winStride=(4, 4), padding=(8, 8)) == ((), ())
    assert hog.detectMultiScale(image, useMeanshiftGrouping=True) == ((), ())
    assert hog.detect(image, -100) == hog.detect(image, -100, searchLocations=[(0, 0)]) == ((), ())
    with pytest.raises(hc.HandcraftError, match="64x128"):
        hog.compute(image)


def test_bad_arguments(portrait):
    hog = opencv.HOGDescriptor()
    assert hog.detectMultiScale(portrait) == ((), ())
    for message, call in {
        "1765.*64x128.*3780.*3781": lambda: hog.setSVMDetector(np.zeros(1765)),
        "NaN": lambda: hog.setSVMDetector(np.full(3780, np.nan)),
        "Daimler": opencv.HOGDescriptor_getDaimlerPeopleDetector,
        "winStride": lambda: hog.compute(portrait, (0, 8)),
        "GB": lambda: hog.compute(np.zeros((2000, 2000), np.uint8), (1, 1)),
        "scale": lambda: hog.detectMultiScale(portrait, scale=np.nan),
        "blockStride": lambda: opencv.HOGDescriptor((60, 128), (16, 16), (8, 8), (8, 8), 9),
        "cellSize": lambda: opencv.HOGDescriptor((64, 128), (16, 16), (8, 8), (0, 0), 9),
        "absent": lambda: opencv.HOGDescriptor("absent.xml"),
    }.items():
        with pytest.raises(hc.HandcraftError, match=message):
            call()


def test_threads_copies_and_the_older_name(portrait, same):
    hog, images = pair()[0], [portrait[: 160 + 9 * index, 100 : 200 + 7 * index] for index in range(8)]
    alone = tuple(hog.detectMultiScale(image, -3, groupThreshold=1) for image in images)
    assert len(alone[0][0])
    with ThreadPoolExecutor(8) as pool:
        same(tuple(pool.map(lambda image: hog.detectMultiScale(image, -3, finalThreshold=1), images)), alone, 0)
    for twin in (copy.deepcopy(hog), pickle.loads(pickle.dumps(hog))):
        same(twin.detectMultiScale(images[0], -3, groupThreshold=1), alone[0], 0)


def test_our_people_weights_work_in_opencv():
    weights, hog = opencv.HOGDescriptor_getDefaultPeopleDetector(), cv2.HOGDescriptor()
    assert (weights.dtype, weights.shape) == (np.float32, (3781,))
    assert not np.allclose(weights, cv2.HOGDescriptor_getDefaultPeopleDetector(), atol=0.05)
    hog.setSVMDetector(weights)

    def share_found(paths):
        return np.mean([len(hog.detect(cv2.imread(str(path))[16:144, 16:80])[0]) for path in paths])

    assert share_found(sorted(data("people/crops").glob("*.jpg"))[::24]) > 0.8
    assert share_found(sorted(data("backgrounds").glob("UMD*.jpg"))) < 0.05
