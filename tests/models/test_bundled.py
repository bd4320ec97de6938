"""The bundled detectors on real photos."""

from dataclasses import replace

import numpy as np
import pytest
from support import data

import handcraft as hc
from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import iou
from handcraft.evaluation.boxes import score_detections
from handcraft.models.load import BUNDLED
from handcraft.train.detect.collage import turned_scene


def scored(name, samples, overlap):
    model = hc.load(name)
    found = [model.detect(sample.pixels(), threshold=0) for sample in samples]
    return score_detections(found, [replace(each, labels=(name,) * len(each.boxes)) for each in samples], iou=overlap)


@pytest.mark.parametrize("angle", [-45, -30, -15, 0, 15, 30, 45])
def test_a_box_frames_the_head_however_it_tilts(angle):
    portrait = Sample("", BUNDLED / "astronaut.jpg", (512, 512), "", np.array([[163.0, 52, 288, 177]]))
    portrait = turned_scene(portrait, angle, 2)
    found = hc.load("face").detect(portrait.pixels())
    assert iou(found.boxes, portrait.boxes)[0, 0] > 0.7
    assert found.scores[0] > 0.75 and found.rectangles is None


@pytest.mark.parametrize("gain", [0.3, 2.0])
def test_a_face_is_found_in_faint_and_in_harsh_light(gain):
    pixels = ((hc.read_image(BUNDLED / "astronaut.jpg") - 128.0) * gain + 128).clip(0, 255).astype(np.uint8)
    assert iou(hc.load("face").detect(pixels).boxes[:1], np.array([[163.0, 52, 288, 177]]))[0, 0] > 0.7


@pytest.mark.parametrize(("angle", "least"), [(0, 0.946), (30, 0.86), (45, 0.83)])
def test_faces_in_photos(angle, least):
    samples = hc.read_dataset(data("faces/test")).samples
    turned = [turned_scene(sample, angle * (-1) ** number, 2) for number, sample in enumerate(samples)]
    assert scored("face", turned, 0.3).average_precision > least


def test_people_in_streets_and_their_boxes():
    samples = hc.read_dataset(data("people/street"), split="test").samples
    assert scored("person", samples, 0.5).average_precision > 0.87
    assert scored("person", samples, 0.7).average_precision > 0.64
