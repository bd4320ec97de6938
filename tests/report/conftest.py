import warnings

import numpy as np
import pytest

import handcraft as hc
from handcraft.datasets.drawn import draw_scene, write_scenes

MARKUP = "<img src=x> $a_b$"


def _scenes(folder, count, seed):
    random = np.random.default_rng(seed)
    scenes = [draw_scene(random, ["star", "star", "disk", "square"], (200, 150), (30, 44)) for _ in range(count)]
    renamed = [(picture, [(name.replace("star", MARKUP), box) for name, box in placed]) for picture, placed in scenes]
    return write_scenes(folder, renamed, [MARKUP])


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return _scenes(tmp_path_factory.mktemp("test"), 10, 1)


@pytest.fixture(scope="session")
def detectors(tmp_path_factory):
    data = _scenes(tmp_path_factory.mktemp("train"), 10, 0)
    with warnings.catch_warnings(action="ignore"):
        stages = {"hog": 1, "channels": 1, "haar": 2, "lbp": 2}
        return {method: hc.train_detector(data, method=method, stages=count) for method, count in stages.items()}


@pytest.fixture(scope="session")
def shapes():
    random, names = np.random.default_rng(0), ["star", "disk"] * 12
    images = [np.asarray(draw_scene(random, [name], (64, 64), (50, 56))[0]) for name in names]
    return images, [name.replace("star", MARKUP) for name in names]


@pytest.fixture(scope="session")
def classifier(shapes):
    return hc.train_classifier(*shapes, method="hog")


@pytest.fixture(scope="session")
def hottest_ninth():
    def hottest(heat):
        """Of 3 × 3 equal regions, row by row."""
        return np.kron(heat, np.ones((3, 3))).reshape(3, len(heat), 3, -1).sum(axis=(1, 3)).argmax()

    return hottest
