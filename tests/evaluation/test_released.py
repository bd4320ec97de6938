"""Models of format 1 still recognise the images that they were trained on."""

from pathlib import Path

import numpy as np
import pytest

import handcraft as hc
from handcraft.datasets.drawn import draw_scene, write_scenes

RELEASED = Path(__file__).parents[1] / "models" / "format-1"  # its make.py drew the same images


def test_training_images_are_recognised(tmp_path):
    random = np.random.default_rng(0)
    scenes = [draw_scene(random, ["star", "star", "disk"], (160, 120), (30, 44)) for _ in range(11)]
    shape = np.asarray(draw_scene(random, ["star"], (64, 64), (44, 56))[0])
    with pytest.warns(hc.HandcraftWarning, match="trained on 10 of these 11"):
        hc.evaluate(RELEASED / "detector-hog.hcm", write_scenes(tmp_path / "stars", scenes, ["star"]))
    with pytest.warns(hc.HandcraftWarning, match="trained on 1 of these 2"):
        hc.evaluate(RELEASED / "classifier-linear.hcm", [shape, 255 - shape], ["star", "disk"])
