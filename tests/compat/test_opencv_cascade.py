"""`CascadeClassifier` and `groupRectangles` against OpenCV's."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from cascades import FILES, STOCK

import handcraft as hc
from handcraft.compat import opencv

FACE = str(STOCK / "haarcascade_frontalface_default.xml")


@pytest.fixture(scope="module")
def faces():
    return opencv.CascadeClassifier(FACE)


@pytest.mark.parametrize("path", [file for file in FILES if "face" in file.id][::2])
def test_sweep(path, portrait, same):
    ours, theirs = opencv.CascadeClassifier(path), cv2.CascadeClassifier(str(path))
    assert ours.getOriginalWindowSize() == theirs.getOriginalWindowSize()
    assert ours.getFeatureType() == theirs.getFeatureType()
    random = np.random.default_rng(len(path.name))
    for _ in range(8):
        image = cv2.resize(portrait[:280, 100:380], random.integers(70, 150) + random.integers(0, 20, 2))
        image = [image, image[..., 1], np.dstack([image, image[..., 0]])][random.integers(3)]
        low, high = [(0, 0), (30, 30), (25, 40)][random.integers(3)], [(0, 0), (60, 60), (30, 30)][random.integers(3)]
        arguments = image, random.uniform(1.05, 1.4), int(random.integers(-1, 4)), int(random.integers(9)), low, high
        same(ours.detectMultiScale(*arguments), theirs.detectMultiScale(*arguments))
        same(ours.detectMultiScale2(*arguments), theirs.detectMultiScale2(*arguments))
        same(ours.detectMultiScale3(*arguments, True), theirs.detectMultiScale3(*arguments, True))


def test_group_rectangles(same):
    random = np.random.default_rng(0)
    for count in range(0, 120, 3):
        boxes = random.integers([-10, -10, 20, 20], [30, 30, 45, 45], (count, 4)).tolist()
        arguments = boxes, int(random.integers(4)), random.uniform(0, 0.5)
        same(opencv.groupRectangles(*arguments), cv2.groupRectangles(*arguments))
    with pytest.raises(hc.HandcraftError, match="rectList"):
        opencv.groupRectangles([[1, 2, 3]], 1)


def test_constants():
    names = [name for name in dir(cv2) if name.startswith(("CASCADE_", "HOGDescriptor_", "HOGDESCRIPTOR_"))]
    assert set(names) <= set(opencv.__all__)
    assert all(getattr(opencv, name) == getattr(cv2, name) for name in names if "_get" not in name)


@pytest.mark.parametrize("shape", [(10, 10), (0, 50), (50, 0, 3), (60, 60, 1)])
def test_nothing_found(faces, shape):
    image = np.zeros(shape, np.uint8)
    assert faces.detectMultiScale(image) == ()
    assert faces.detectMultiScale2(image) == ((), ())
    assert faces.detectMultiScale3(image) == ((), (), ())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("scaleFactor", value) for value in (1.0, 0.9, np.nan, 1 + 1e-12, "2")],
        *[("minSize", value) for value in (30, (30.5, 30), (1, 2, 3))],
        *[("image", value) for value in (None, np.zeros((40, 40)), np.zeros((40, 40, 2), np.uint8), "a.png")],
        ("minNeighbors", 2.5),
    ],
)
def test_bad_arguments(faces, portrait, name, value):
    with pytest.raises(hc.HandcraftError, match=name):
        faces.detectMultiScale(**{"image": portrait, name: value})


def test_whole_floats_and_reject_levels(faces, portrait, same):
    same(faces.detectMultiScale(portrait, minSize=(70.0, 70.0)), faces.detectMultiScale(portrait, minSize=(70, 70)))
    with pytest.raises(hc.HandcraftError, match="outputRejectLevels"):
        faces.detectMultiScale3(portrait)


def test_missing_and_damaged_files(tmp_path, portrait):
    classifier = opencv.CascadeClassifier(FACE)
    assert classifier.load(tmp_path / "mine.xml") is False
    assert classifier.empty()
    with pytest.raises(hc.HandcraftError, match=r"mine\.xml"):
        classifier.detectMultiScale(portrait)
    with pytest.warns(hc.HandcraftWarning, match='handcraft fetch opencv-cascades.*"face"'):
        assert not classifier.load(opencv.data.haarcascades + "haarcascade_eye.xml")
    (tmp_path / "cut.xml").write_text("<?xml version='1.0'?><opencv_storage><cascade>")
    with pytest.raises(hc.HandcraftError, match=r"cut\.xml"):
        classifier.load(tmp_path / "cut.xml")


def test_threads_and_copies(faces, portrait, same):
    images = [portrait[: 200 + 9 * index, 100 : 330 + 7 * index] for index in range(8)]
    alone = tuple(map(faces.detectMultiScale2, images))
    with ThreadPoolExecutor(8) as pool:
        same(tuple(pool.map(faces.detectMultiScale2, images * 2)), alone * 2, 0)
    for twin in (copy.deepcopy(faces), pickle.loads(pickle.dumps(faces))):
        same(twin.detectMultiScale2(images[0]), alone[0], 0)


def test_handcraft_detector(portrait):
    classifier, expected = opencv.CascadeClassifier("face"), hc.load("face").detect(portrait[..., ::-1])
    boxes, counts = classifier.detectMultiScale2(portrait)
    assert boxes.dtype == counts.dtype == np.int32
    np.testing.assert_allclose(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), expected.boxes, atol=0.5)
    assert len(classifier.detectMultiScale(portrait, 1.1, 5, minSize=(30, 30)))
    assert classifier.detectMultiScale(portrait, minNeighbors=int(counts.max()) + 1) == ()
    assert classifier.detectMultiScale(portrait, minSize=(300, 300)) == ()


@pytest.mark.parametrize("path", [file for file in FILES if file.id.endswith(("alt2", "lbp-trees"))])
def test_a_cascade_is_read_from_memory(path, portrait):
    storage = cv2.FileStorage(path.read_text(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    ours = opencv.CascadeClassifier()
    assert ours.read(storage.getNode("absent")) is False
    assert ours.read(storage.getFirstTopLevelNode()) is True
    found = ours.detectMultiScale(portrait, minNeighbors=0)
    assert len(found)
    assert np.array_equal(found, opencv.CascadeClassifier(path).detectMultiScale(portrait, minNeighbors=0))


def test_a_stock_cascade_sought_beside_cv2_is_the_fetched_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDCRAFT_CASCADES", str(STOCK))
    assert opencv.CascadeClassifier(tmp_path / "cv2/data/haarcascade_eye.xml").getOriginalWindowSize() == (20, 20)


@pytest.mark.parametrize("page", ["\n\n<!DOCTYPE html>\n<html hidden>", "<html><body>404</body></html>"])
def test_a_web_page_is_called_one(tmp_path, page):
    (tmp_path / "a.xml").write_text(page)
    with pytest.raises(ValueError, match=r"a\.xml: this is a web page"):
        opencv.CascadeClassifier(tmp_path / "a.xml")
