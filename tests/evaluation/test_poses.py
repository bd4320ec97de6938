"""Turned rectangles, angles, counts, and finding the boxes that touch."""

from dataclasses import replace

import numpy as np
import pytest

from handcraft import Detections
from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import intersections
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners, rectangle_overlaps
from handcraft.evaluation.boxes import score_detections
from handcraft.evaluation.overlaps import paired_rectangle_overlaps, touching_pairs


def corners(*rectangles):
    return rectangle_corners(np.array(rectangles, float))


def scene(outlines):
    boxes = enclosing_boxes(np.array(outlines))
    return Sample("a", np.zeros((1, 1)), (999, 999), "a", boxes, ("a",) * len(boxes), outlines=tuple(outlines))


def detections(*rectangles):
    count = len(rectangles)
    return Detections(enclosing_boxes(corners(*rectangles)), [0.9] * count, ["a"] * count, rectangles)


def test_crossed_bars_share_a_box_but_do_not_match():
    bar, crossed = scene(corners((50, 50, 80, 10, 45))), detections((50, 50, 80, 10, -45))
    result = score_detections([crossed], [bar])
    assert (result.average_precision, result.upright_average_precision, result.angle_error) == (0, 1, None)
    assert score_detections([replace(crossed, rectangles=None)], [bar]).average_precision == 1
    assert score_detections([crossed], [replace(bar, outlines=(None,))]).average_precision == 1


def test_upright_boxes_written_as_corners_are_not_poses():
    found = detections((50, 50, 80, 10, 45))
    result = score_detections([found], [scene(replace(found, rectangles=None).corners)])
    assert (result.average_precision, result.angle_error) == (1, None)


@pytest.mark.parametrize(
    ("truth", "found"),
    [((80, 30, 20), (80, 30, -157)), ((80, 30, 89), (30, 80, 2)), ((40, 38, 20), (40, 38, 113))],
    ids=["half a turn", "sides swapped", "nearly square"],
)
def test_angle_error(truth, found):
    result = score_detections([detections((50, 50, *found))], [scene(corners((50, 50, *truth)))])
    assert result.summary()["angle_error"] == pytest.approx(3, abs=0.1)


def test_round_objects_have_no_angle():
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False) + 0.1
    samples = [scene([50 + 20 * np.c_[np.cos(turns), np.sin(turns)]]), scene(corners((50, 50, 80, 30, 20)))]
    result = score_detections([detections((50, 50, 40, 40, 10)), detections((50, 50, 80, 30, 21))], samples)
    assert (result.recall, result.angle_error) == (1, pytest.approx(1, abs=0.1))


def test_average_precision_over_ious():
    result = score_detections([detections((50, 50, 72, 10, 30))], [scene(corners((50, 50, 100, 10, 30)))])
    assert result.average_precision_50_95 == 0.5  # an IoU of 0.72 passes five of the ten


def test_counts():
    one, two = (50, 50, 20, 10, 0), (150, 50, 20, 10, 0)
    samples = [scene(corners(one)), scene(corners(one, two)), scene(corners(one))]
    found = [detections(one, two, two), detections(one), detections(two)]
    figures = score_detections(found, samples, threshold=0.5).summary()
    assert [figures[name] for name in ("count_error", "count_bias", "exact_counts")] == [1, 1 / 3, 1 / 3]
    assert score_detections(found, samples, threshold=0.95).count_errors.tolist() == [-1, -2, -1]


@pytest.mark.parametrize("seed", range(5))
def test_touching_pairs_are_those_of_the_whole_matrix(seed):
    random = np.random.default_rng(seed)
    starts = random.integers(-50, 500, (2, 200, 2)).astype(float)
    first, second = np.concatenate([starts, starts + random.lognormal(2.5, 1.2, starts.shape).round()], axis=2)
    expected = np.argwhere(intersections(first, second) > 0).tolist()
    assert sorted(np.transpose(touching_pairs(first, second)).tolist()) == expected


@pytest.mark.kernel
def test_paired_overlaps_are_the_matrix_diagonal():
    first, second = np.random.default_rng(0).uniform((0, 0, 5, 5, -180), (20, 20, 40, 40, 180), (2, 50, 5))
    np.testing.assert_allclose(paired_rectangle_overlaps(first, second), rectangle_overlaps(first, second).diagonal())
