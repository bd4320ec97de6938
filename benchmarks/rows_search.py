"""Indexing photos, and one query among 100,000 images whose descriptions are generated."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

import handcraft as hc
from benchmarks.harness import Row, photo
from handcraft.search.keypoints import WORDS, KeypointTable
from handcraft.search.vectors import SHORT_LENGTH


def crops(count):
    collage, corners = photo(1024, 812, colour=True), np.random.default_rng(0).integers(0, 330, (count, 2))
    return [collage[top : top + 480, left : left + 640] for top, left in corners]


def generated(images):
    """A default index in the form that it takes at this size."""
    small, random = hc.Index.build(crops(4)), np.random.default_rng(0)
    appearance, keypoints = dict(small.contents["appearance"]), dict(small.contents["keypoints"])
    width = KeypointTable(**keypoints).holding([], images).words.shape[1]
    appearance["axes"] = random.normal(0, 0.01, (len(appearance["mean"]), SHORT_LENGTH)).astype(np.float32)
    appearance["vectors"] = random.integers(-127, 128, (images, SHORT_LENGTH), np.int8)
    keypoints["counts"] = np.full(images, width, np.int32)
    keypoints["words"] = random.integers(0, WORDS, (images, width), np.uint16)
    keypoints["signatures"] = random.integers(0, 2**64, (images, 2, width), np.uint64)
    keypoints["frames"] = random.integers(0, 256, (images, width, 4), np.uint8)
    return replace(
        small,
        names=tuple(f"{row}.jpg" for row in range(images)),
        stamps=np.zeros((images, 3), np.int64),
        contents={"appearance": appearance, "keypoints": keypoints},
    )


def rows():
    warnings.filterwarnings("ignore", "all the index.s files are gone")  # the generated images have none
    images = crops(100)
    yield Row("Index 100 photos, 640×480", partial(hc.Index.build, images))
    yield Row("One query among 100 photos", partial(hc.Index.build(images).search, photo(640, 480, colour=True)))
    yield Row("One query among 100,000 images", partial(generated(100_000).search, images[0]))
