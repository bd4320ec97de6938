"""The scanner against OpenCV's own boxes."""

import weakref

import cv2
import numpy as np
import pytest
from cascades import FILES, STOCK, random_cascade
from hypothesis import given
from hypothesis import strategies as st
from skimage import data as pictures

import handcraft as hc
from handcraft.compat.opencv import CascadeClassifier
from handcraft.detect.pyramid import Pyramid
from handcraft.opencv.cascade_reader import read_cascade
from handcraft.opencv.grouping import group_boxes
from handcraft.opencv.scan_plan import opencv_hits

pytestmark = pytest.mark.kernel
PHOTO = cv2.cvtColor(pictures.astronaut(), cv2.COLOR_RGB2GRAY)


def listed(boxes):
    return sorted(np.reshape(boxes, (-1, 4)).tolist())


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_real_cascades_give_opencvs_boxes(path):
    ours, theirs = CascadeClassifier(path), cv2.CascadeClassifier(str(path))
    image = PHOTO[:301, 60:397]
    for neighbours in (0, 1):
        assert listed(ours.detectMultiScale(image, 1.15, neighbours)) == listed(
            theirs.detectMultiScale(image, 1.15, neighbours)
        )


@pytest.mark.parametrize("window", [(24, 24), (9, 13), (63, 54)])
@pytest.mark.parametrize("kind", ["haar", "haar trees", "haar tilted", "haar tilted trees", "lbp", "lbp trees"])
def test_random_cascades_give_opencvs_many_raw_boxes(tmp_path, kind, window):
    path = tmp_path / "random.xml"
    path.write_text(random_cascade(len(kind), "lbp" in kind, window, "trees" in kind, "tilted" in kind))
    image = PHOTO[100:333, 50:291]
    expected = listed(cv2.CascadeClassifier(str(path)).detectMultiScale(image, 1.3, 0))
    assert len(expected) > 10
    assert listed(CascadeClassifier(path).detectMultiScale(image, 1.3, 0)) == expected


@pytest.fixture(scope="module")
def lenient(tmp_path_factory):
    path = tmp_path_factory.mktemp("cascade") / "lenient.xml"
    path.write_text(random_cascade(1, False, (12, 10), tilted=True, stages=3))
    return CascadeClassifier(path), cv2.CascadeClassifier(str(path))


@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.floats(1.05, 2.5),
    st.integers(0, 3),
    st.integers(0, 40),
    st.integers(0, 90),
)
def test_any_size_and_arguments(lenient, width, height, factor, neighbours, smallest, largest):
    arguments = PHOTO[80 : 80 + height, 150 : 150 + width], factor, neighbours, 0, (smallest,) * 2, (largest,) * 2
    assert listed(lenient[0].detectMultiScale(*arguments)) == listed(lenient[1].detectMultiScale(*arguments))


def test_bands_and_threads_change_nothing(lenient):
    image = np.tile(PHOTO, (3, 2))[:1300, :700]
    expected = listed(lenient[1].detectMultiScale(image, 1.9, 0))
    results = []
    for threads in (1, 3):
        hc.set_threads(threads)
        results.append(lenient[0].detectMultiScale(image, 1.9, 0))
    assert listed(results[0]) == expected
    np.testing.assert_array_equal(*results)


def test_a_cascade_that_passes_everything_overflows_nothing(tmp_path):
    path = tmp_path / "all.xml"
    path.write_text(random_cascade(0, True, (6, 6), stages=2).replace(">-0.3<", ">-99<"))
    assert len(CascadeClassifier(path).detectMultiScale(PHOTO[:106, :206], 100, 0)) == 101 * 51


@given(st.integers(0, 2**32), st.integers(1, 3), st.floats(0.05, 0.5))
def test_grouping_is_opencvs(seed, threshold, eps):
    random = np.random.default_rng(seed)
    boxes = (random.integers(10, 90, (6, 4))[random.integers(6, size=50)] + random.integers(0, 9, (50, 4))).astype(
        np.int32
    )
    expected, counts = cv2.groupRectangles(boxes.tolist(), threshold, eps)
    groups = group_boxes(boxes, np.zeros(50), threshold, eps)
    assert groups.boxes.tolist() == np.reshape(expected, (-1, 4)).tolist()
    assert groups.counts.tolist() == np.ravel(counts).tolist()


@pytest.mark.parametrize("eps", [0, 0.05, 0.2, 3])
@pytest.mark.parametrize("share", [0.03, 0.3, 1])
def test_grouping_of_rows_of_windows_is_opencvs(eps, share):
    x, y, w, h = np.indices((14, 8, 4, 3)).reshape(4, -1)
    boxes = np.column_stack([3 * x - 9, 4 * y, 10 + 3 * w, 12 + 5 * h])
    boxes = boxes[np.random.default_rng(0).integers(len(boxes), size=int(share * len(boxes)))]
    expected, counts = cv2.groupRectangles(boxes.tolist(), 1, eps)
    groups = group_boxes(boxes, np.zeros(len(boxes)), 1, eps)
    assert groups.boxes.tolist() == np.reshape(expected, (-1, 4)).tolist()
    assert groups.counts.tolist() == np.ravel(counts).tolist()


def test_only_the_best_hits_are_kept_if_there_are_too_many(monkeypatch):
    monkeypatch.setattr("handcraft.detect.gather._JOBS_IN_HAND", 1)
    model = hc.load(STOCK / "haarcascade_frontalface_default.xml")
    scan = model.pyramid(PHOTO), model.templates[0].scorer, 1.1, (0, 0), (0, 0)
    (boxes, scores), (kept, _) = opencv_hits(*scan), opencv_hits(*scan, 5)
    assert kept.tolist() == boxes[np.sort(np.argsort(-scores, kind="stable")[:5])].tolist()


def test_a_loaded_cascade_gives_opencvs_default_boxes():
    path = STOCK / "haarcascade_frontalface_default.xml"
    found = hc.load(path).detect(pictures.astronaut())
    corners = np.hstack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]])
    assert len(found) > 0
    assert listed(corners) == listed(cv2.CascadeClassifier(str(path)).detectMultiScale(PHOTO))
    assert ((found.scores >= 0.5) & (found.scores < 1)).all()


def test_a_huge_scale_factor_scans_one_level(lenient):
    boxes = [lenient[0].detectMultiScale(PHOTO[:60, :60], factor, 0) for factor in (1e308, 100)]
    assert listed(boxes[0]) == listed(boxes[1]) != []


def test_cascades_that_are_loaded_for_one_image_each_do_not_pile_up(tmp_path):
    (path := tmp_path / "small.xml").write_text(random_cascade(0, True, (6, 6), stages=1))
    cascades = weakref.WeakSet()
    for _ in range(200):
        cascades.add(cascade := read_cascade(path))
        opencv_hits(Pyramid(PHOTO[None, :20, :20]), cascade, 1.5, (0, 0), (0, 0))
    assert len(cascades) <= 128
