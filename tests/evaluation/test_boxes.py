import numpy as np
import pytest

from handcraft import Detections
from handcraft.datasets.dataset import Sample
from handcraft.evaluation.boxes import score_detections
from handcraft.evaluation.matching import match_detections


def sample(boxes, labels, ignored=(), crowds=()):
    boxes = np.reshape(boxes, (-1, 4)).astype(float)
    return Sample("a", np.zeros((1, 1)), (99, 99), "a", boxes, tuple(labels), np.array(ignored), np.array(crowds))


def test_matching():
    plain, difficult, crowd = [0, 0, 10, 10], [20, 0, 30, 10], [0, 20, 90, 90]
    truth = sample([plain, difficult, crowd], "aaa", [False, True, True], [False, False, True])
    boxes = [plain, plain, difficult, difficult, [5, 30, 9, 40], plain]
    matches = match_detections(Detections(boxes, [0.5, 0.6, 0.4, 0.4, 0.3, 0.9], list("aaaaab")), truth)
    assert matches.box.tolist() == [-1, 0, 1, 1, 2, -1]
    assert [np.flatnonzero(mask).tolist() for mask in matches[:3]] == [[1], [0, 5], [2, 3, 4]]


def test_figures_at_a_threshold_and_by_false_positives():
    first, second, wrong = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]
    found = [Detections([first, second, wrong], [0.9, 0.5, 0.5], list("aaa")), Detections([], [], [])]
    result = score_detections(found, [sample([first, second], "aa"), sample([], "")], threshold=0.5)
    assert (result.precision, result.recall) == (2 / 3, 1)
    assert (result.recall_at(0.1), result.recall_at(0.5)) == (0.5, 1)
    with pytest.raises(ValueError, match="false_positives_per_image"):
        result.recall_at(-1)


def test_nothing_found():
    result = score_detections([Detections([], [], [])], [sample([0, 0, 5, 5], "a")])
    assert (result.average_precision, result.precision, result.recall, result.recall_at(1)) == (0, 0, 0, 0)


@pytest.mark.parametrize(("seed", "iou"), [(0, 0.3), (1, 0.5), (2, 0.5), (3, 0.75)])
def test_average_precision_equals_pycocotools(seed, iou):
    coco, cocoeval = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.cocoeval")
    rng, samples, found, annotations, results = np.random.default_rng(seed), [], [], [], []

    def entry(image, box, label, **more):
        return {"image_id": image, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])], **more}

    for image in range(12):
        corners = rng.integers(0, 40, (8, 2))
        boxes, labels = np.hstack([corners, corners + rng.integers(10, 30, (8, 2))]), rng.choice(list("123"), 8)
        crowds, near = rng.random(8) < 0.15, rng.integers(0, 8, 400 if image == 0 else 12)
        guesses = boxes[near] + rng.integers(-4, 5, (len(near), 4))
        samples.append(sample(boxes, labels.tolist(), crowds, crowds))
        found.append(Detections(guesses, rng.random(len(near)).round(2), labels[near]))
        for box, label, crowd in zip(boxes, labels, crowds, strict=True):
            annotations.append(entry(image, box, label, id=len(annotations) + 1, iscrowd=int(crowd), area=1))
        results += [entry(image, guesses[i], labels[at], score=found[-1].scores[i]) for i, at in enumerate(near)]
    truth = coco.COCO()
    images, categories = [{"id": id} for id in range(12)], [{"id": id} for id in (1, 2, 3)]
    truth.dataset = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    truth.createIndex()
    peer = cocoeval.COCOeval(truth, truth.loadRes(results), "bbox")
    peer.params.iouThrs, peer.params.maxDets = np.array([iou]), [10_000]
    peer.evaluate()
    peer.accumulate()
    expected = peer.eval["precision"][0, :, :, 0, 0].mean(0)
    result = score_detections(found, samples, iou=iou)
    assert list(result.average_precisions.values()) == pytest.approx(expected, abs=1e-12)
    assert result.average_precision == pytest.approx(expected.mean(), abs=1e-12)
