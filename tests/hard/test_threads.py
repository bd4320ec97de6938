"""Eight threads that share one model, from its first use on, get the lone call's results."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cascades import STOCK
from skimage.data import astronaut

import handcraft as hc
from handcraft.compat import opencv

IMAGES = [astronaut()[: 200 + 9 * index : 2, 100 : 330 + 7 * index : 2] for index in range(8)]


@pytest.fixture
def originals(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from tools.fuzz import originals

    return originals


def check_sharing(model, use):
    shared = pickle.loads(pickle.dumps(model))  # with nothing prepared yet
    alone = [use(model, image) for image in IMAGES]
    assert len(set(map(repr, alone))) > 1
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda image: use(shared, image), IMAGES * 3)) == alone * 3


def test_detectors(originals, tmp_path):
    def detect(model, image):
        found = model.detect(image, threshold=0)
        return found.boxes.tolist(), found.scores.tolist(), found.labels.tolist()

    models = originals.detectors(tmp_path)
    assert {model.method for model in models} == {"haar", "lbp", "hog", "channels"}
    for model in {(type(model), model.method): model for model in models}.values():
        check_sharing(model, detect)


def test_classifiers(originals):
    def classify(model, image):
        return model.probabilities(image).tolist(), model.parts[0].describe(image).tolist()

    for model in originals.classifiers():
        check_sharing(model, classify)


@pytest.mark.parametrize("method", ["auto", "vlad", "words", "chi-squared"])
def test_indexes(method):
    check_sharing(hc.Index.build([image[4:] for image in IMAGES], method), lambda index, image: index.search(image))


def test_a_spawned_process_gets_the_same_boxes():
    cascade, hog = opencv.CascadeClassifier(STOCK / "haarcascade_frontalface_default.xml"), opencv.HOGDescriptor()
    hog.setSVMDetector(hog.getDefaultPeopleDetector())
    image, face = astronaut()[:256, 100:356], hc.load("face")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for call, arguments, boxes in (
            (cascade.detectMultiScale, (image,), lambda found: found),
            (hog.detectMultiScale, (image, -3), lambda found: found[0]),
            (face.detect, (image,), lambda found: found.boxes),
        ):
            alone = boxes(call(*arguments))
            assert len(alone)
            np.testing.assert_array_equal(boxes(pool.submit(call, *arguments).result()), alone)
