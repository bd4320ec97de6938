import pickle
import weakref

import numpy as np
from skimage import data

import handcraft as hc
from handcraft.detect.geometry import enclosing_boxes, rectangle_corners
from handcraft.report.heat import _straightened

GREY = np.full((480, 640), 128, np.uint8)


def inked(found, **options):
    return (np.asarray(hc.draw_detections(GREY, found, **options)) != 128).any(axis=2)


def turned(*rectangle):
    rectangles = np.array([rectangle], float)
    return hc.Detections(enclosing_boxes(rectangle_corners(rectangles)), [0.9], ["a"], rectangles)


def test_a_turned_object_gets_its_own_rectangle_and_an_arrow():
    found = turned(300, 200, 200, 80, 30)
    ink, corners = inked(found), found.corners[0]
    assert all(ink[y - 1 : y + 2, x - 1 : x + 2].any() for x, y in corners.astype(int))
    assert not ink[int(found.boxes[0, 3]) - 1, int(found.boxes[0, 2]) - 1]
    (front_x, front_y), (back_x, back_y) = (
        np.array([300, 200]) + np.outer([104, -104], [np.cos(np.pi / 6), -0.5])
    ).astype(int)
    assert ink[front_y, front_x] and not ink[back_y, back_x]


def test_a_crowd_does_not_bury_the_image():
    starts = np.array(list(np.ndindex(12, 10))) * 36 + 30
    found = hc.Detections(np.hstack([starts, starts + 32]), np.full(120, 0.9), ["a long name"] * 120)
    assert inked(found).mean() < 0.08
    assert inked(found)[-10:].any() and not inked(found, count=False)[-10:].any()


def test_classes_get_different_colours_and_never_grey():
    boxes = np.array([[10, 50, 60, 100]]) + np.arange(9)[:, None] * [70, 0, 70, 0]
    picture = np.asarray(hc.draw_detections(GREY, hc.Detections(boxes, np.ones(9), list("abcdefghi"))))
    colours = {tuple(max(picture[80, x - 1 : x + 2], key=np.ptp)) for x in boxes[:, 0]}
    assert len(colours) == 9 and all(np.ptp(colour) > 100 for colour in colours)


def test_an_explanation_stands_its_object_upright():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 20), np.uint8)
    assert np.allclose(_straightened(pixels, turned(10, 20, 40, 20, 90).corners[0]), np.rot90(pixels, -1), atol=1)


def test_a_notebook_shows_the_picture_but_results_do_not_hoard_images():
    face, image = hc.load("face"), data.astronaut()[:200, 130:330]
    first = face.detect(image.copy())
    assert "<img" in first._repr_html_() and len(pickle.dumps(first)) < 2000
    pixels = weakref.ref(first.source.pixels)
    later = [face.detect(image) for _ in range(3)]
    assert pixels() is None and "<img" not in first._repr_html_() and "<img" in later[-1]._repr_html_()
