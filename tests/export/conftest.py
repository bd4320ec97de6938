"""Tiny trained models, made once and only when a test asks for them."""

from functools import cache
from unittest import mock

import numpy as np
import pytest
from goods import cloth

import handcraft as hc
from handcraft.datasets.drawn import draw_scene, write_scenes
from handcraft.train.detect.windows import train_windows


@pytest.fixture(scope="session")
def scenes():
    random = np.random.default_rng(1)
    sizes = [(160, 120), (233, 171), (131, 250)]
    return [np.asarray(draw_scene(random, ["star", "key", "star", "disk"], size, (30, 56))[0]) for size in sizes]


@pytest.fixture(scope="session")
def annotations(tmp_path_factory):
    random = np.random.default_rng(0)
    drawn = [draw_scene(random, ["star", "key", "star", "disk"], (200, 150), (30, 56)) for _ in range(16)]
    return write_scenes(tmp_path_factory.mktemp("scenes"), drawn, ["star", "key"])


@pytest.fixture(scope="session")
def cloth_model():
    random = np.random.default_rng(0)
    return hc.train_anomaly([cloth(random, size=(128, 96))[0] for _ in range(12)])


@pytest.fixture(scope="session")
def detector(annotations):
    @cache
    def train(method):
        if method == "two-stage":
            return hc.train_detector(annotations, rotations=True)
        if method == "channels":  # in one stage, whatever training would choose
            with mock.patch("handcraft.train.detector.train_on_scenes", lambda job, _: train_windows(job, method)):
                return hc.train_detector(annotations, stages=1)
        cascade = method in ("haar", "lbp")
        return hc.train_detector(
            annotations, method=method, stages=4 if cascade else 1, label="star" if cascade else None
        )

    return train


@pytest.fixture(scope="session")
def classifier():
    random = np.random.default_rng(2)
    labels = ["star", "disk", "key"] * 8
    images = [np.asarray(draw_scene(random, [name] * 3, (96, 96), (20, 40))[0]) for name in labels]
    return cache(lambda method, **options: hc.train_classifier(images, labels, method=method, **options))
