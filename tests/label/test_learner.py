"""What is proposed, what is learned from the user's answers, and which photo comes next."""

import numpy as np
import pytest
from labelling import box, draw_photos
from PIL import Image

import handcraft as hc
from handcraft.datasets.drawn import draw_tray
from handcraft.detect.detections import Detections, iou
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners
from handcraft.label.boxes import from_shape, rectangles_of
from handcraft.label.chances import Chances, doubt
from handcraft.label.learner import Learner, QuickModel
from handcraft.label.proposals import Proposer
from handcraft.label.store import Store


def test_the_copies_of_a_turned_box_are_turned_as_their_objects(tmp_path):
    picture, placed = draw_tray(np.random.default_rng(0), 12, (640, 480))
    picture.save(tmp_path / "tray.png")
    first, *others = (corners for name, corners in placed if name == "key")
    store, example = Store(tmp_path), from_shape("1", "key", (0, 0, 0, 0), first, "object")
    store.edit(0, [{"id": "1", "label": "key", "rectangle": list(example.rectangle)}])
    found = rectangle_corners(rectangles_of(each.box for each in Proposer(store).propose(0, None)))
    assert len(found) == len(others) == 3
    assert np.abs(found[:, None] - others).max(axis=(2, 3)).min(axis=0).max() < 2


@pytest.mark.parametrize("corners", [(0, 0, 2, 2), (0, 0, 100, 80), (10, 10, 90, 12), (-9e5, -9e5, 9e5, 9e5)])
def test_a_box_with_nothing_to_match_proposes_nothing(tmp_path, corners):
    Image.new("L", (100, 80), 50).save(tmp_path / "flat.png")
    (store := Store(tmp_path)).edit(0, [box("1", *corners)])
    assert Proposer(store).propose(0, None) == []


def candidates(sides, scores):
    corners = np.arange(len(sides))[:, None] * [200, 0]
    return Detections(np.hstack([corners, corners + np.array(sides)[:, None]]), scores, ["a"] * len(sides))


@pytest.mark.parametrize("wanted", [True, False])
def test_finished_photos_teach_whether_odd_sizes_are_wanted(wanted):
    found, chances = candidates([80, 80, 80, 20], [0.97, 0.95, 0.9, 0.9]), Chances()
    for _ in range(6):
        chances = chances.after(found, found.boxes[: 3 + wanted])
    assert (chances(found) > 0.5).tolist() == [True, True, True, wanted]
    assert len(chances.after(Detections.empty(), found.boxes).after(found, np.zeros((0, 4)))(Detections.empty())) == 0


def test_middling_chances_and_finding_nothing_are_doubtful():
    assert doubt(np.array([0.99, 0.01])) < min(doubt(np.array([0.99, 0.5])), doubt(np.zeros(0)))


def test_it_learns_proposes_saves_and_puts_the_unsure_photo_first(tmp_path):
    truth = draw_photos(tmp_path, 7)
    Image.new("RGB", (320, 240), "grey").save(tmp_path / "07.png")
    store = Store(tmp_path)
    for photo in range(4):
        store.edit(photo, [box(f"p-{n}", *corners) for n, corners in enumerate(truth[photo].tolist())], done=True)
    store.edit(6, [box("1", label="unfinished")])
    learner = Learner(store, tmp_path / "model.hcm")
    assert learner.next_photo(3) == 4
    dataset = learner.learn()
    assert isinstance(learner.model, QuickModel) and learner.model.detector.labels == ("star",)
    assert learner.model.detector.training.validation is None  # the newest photo is never held out
    stars = rectangles_of(each for each, _ in Proposer(store).propose(4, learner.model) if each.label == "star")
    assert (iou(truth[4], enclosing_boxes(rectangle_corners(stars))).max(axis=1) > 0.6).all()
    assert len(stars) == len(truth[4])
    learner.rate(np.inf)
    assert learner.next_photo(3) == 7
    learner.save(dataset)
    assert hc.load(learner.output).training.validation["average_precision"] == learner.summary()["average_precision"]
