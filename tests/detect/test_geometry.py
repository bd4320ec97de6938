import cv2
import numpy as np
import pytest

from handcraft.detect import geometry
from handcraft.detect.suppression import suppress_rectangles


def some_rectangles(seed, count=40):
    random = np.random.default_rng(seed)
    angles = np.where(random.random(count) < 0.3, 90 * random.integers(4, size=count), random.uniform(-400, 400, count))
    return np.column_stack([random.uniform(0, 60, (count, 2)), random.uniform(3, 50, (count, 2)), angles])


@pytest.mark.kernel
def test_overlaps_equal_opencvs():
    first, second = some_rectangles(0), some_rectangles(1)
    corners = [geometry.rectangle_corners(each).astype(np.float32) for each in (first, second)]
    shared = np.array([[cv2.intersectConvexConvex(a, b)[0] for b in corners[1]] for a in corners[0]])
    union = first[:, 2:4].prod(axis=1)[:, None] + second[:, 2:4].prod(axis=1) - shared
    assert 0.2 < (shared > 0).mean() < 0.8
    assert geometry.rectangle_overlaps(first, second) == pytest.approx(shared / union, abs=1e-4)


def test_a_quarter_turn_keeps_the_place():
    rectangles = some_rectangles(2)
    turned = geometry.quarter_turned(rectangles, np.arange(len(rectangles)) % 4)
    assert geometry.rectangle_overlaps(rectangles, turned).diagonal() == pytest.approx(1)


def test_angles_run_anticlockwise_as_seen():
    corners = geometry.rectangle_corners(np.array([[10.0, 10, 8, 2, 90]]))[0]
    assert corners == pytest.approx(np.array([[9, 14], [9, 6], [11, 6], [11, 14]]))


def test_the_tightest_rectangle_around_a_rectangle_is_itself():
    rectangles = some_rectangles(3)
    found = np.array([geometry.tightest_rectangle(each) for each in geometry.rectangle_corners(rectangles)])
    assert (geometry.rectangle_overlaps(found, rectangles).diagonal() > 0.98).all()
    assert (found[:, 2] >= found[:, 3]).all()


def test_a_discs_box_does_not_grow_as_it_turns():
    rectangle = np.array([[0.0, 0, 10, 10, 45]])
    assert geometry.shape_boxes(rectangle, 2)[0] == pytest.approx([-5, -5, 5, 5])
    assert geometry.shape_boxes(rectangle, 1) == pytest.approx(
        geometry.enclosing_boxes(geometry.rectangle_corners(rectangle))
    )


@pytest.mark.kernel
@pytest.mark.parametrize(("overlap", "contained"), [(0.2, 1), (0.5, 0.75), (0.7, 1)])
def test_suppression_equals_a_plain_loop(overlap, contained):
    rectangles, kept = some_rectangles(4, 300), []
    overlaps, areas = geometry.rectangle_overlaps(rectangles, rectangles), rectangles[:, 2:4].prod(axis=1)
    shares = overlaps / (1 + overlaps) * (areas[:, None] + areas) / np.minimum(areas[:, None], areas)
    for index in range(300):
        if not ((overlaps[index, kept] > overlap) | (shares[index, kept] > contained + 1e-6)).any():
            kept.append(index)
    assert len(kept) > 16
    assert suppress_rectangles(rectangles, overlap, contained).tolist() == kept
    assert suppress_rectangles(rectangles, overlap, contained, most=5).tolist() == kept[:5]
