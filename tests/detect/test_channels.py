"""Channels, forests, HOG templates and suppression, each against a plain twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate
from skimage import data as pictures

import handcraft as hc
from handcraft.detect.channels.compute import MARGIN, patch_channels
from handcraft.detect.channels.model import SoftCascade
from handcraft.detect.channels.turning import mirrored_cascade
from handcraft.detect.detections import areas, intersections, iou
from handcraft.detect.hog.template import slide
from handcraft.detect.pyramid import Hits, Pyramid, level_at
from handcraft.detect.suppression import CONTAINED, SAME_OBJECT, suppress, vote
from handcraft.image.planes import to_planes
from handcraft.kernels.buffers import frozen

pytestmark = pytest.mark.kernel


def plain_channels(patch):
    def cells(values):
        return values.reshape(len(values) // 2, 2, -1, 2).sum(axis=(1, 3))

    def blurred(values, taps):
        return correlate(values, np.outer(taps, taps))[2:-2, 2:-2]

    grey = patch[0].astype(np.int64)
    across, down = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
    sizes = np.abs([x * across + y * down for x, y in [(8, 0), (7, 4), (4, 7), (0, 8), (-4, 7), (-7, 4)]])
    largest = sizes.max(axis=0)
    brightness, magnitude = cells(grey[1:-1, 1:-1]), cells(largest) >> 4
    gain = (np.float32(65535 * 150) / (blurred(magnitude, [1] * 5) + 150).astype(np.float32)).astype(np.int64)
    detail = 25 * brightness[2:-2, 2:-2] - blurred(brightness, [1] * 5)
    channels = [brightness[2:-2, 2:-2] >> 3, 127 - (gain >> 8), (detail * (gain >> 3) >> 16) + 64]
    channels.append(6 * magnitude[2:-2, 2:-2] * gain >> 16)
    for votes in np.maximum(sizes - (largest - (largest >> 3)), 0):
        channels.append(blurred(cells(votes), [1, 2, 1]) * (gain >> 2) >> 16)
    channels += [(cells(plane[5:-5, 5:-5].astype(int)) >> 2) - 64 for plane in patch[1:]]
    return np.clip(channels, 0, 127)


@given(st.integers(1, 40), st.integers(1, 12), st.sampled_from([1, 3]), st.sampled_from([1, 12, 255]), st.booleans())
def test_channels_follow_their_definition(columns, rows, planes, contrast, extreme):
    patch = np.random.default_rng(columns).integers(0, contrast + 1, (planes, 2 * rows + 10, 2 * columns + 10))
    patch = (255 * (patch > contrast / 2) if extreme else patch).astype(np.uint8)
    np.testing.assert_array_equal(patch_channels(patch[None])[0], plain_channels(patch))


def random_forest(window, colour, seed):
    random, cells = np.random.default_rng(seed), (12 if colour else 10) * window[0] * window[1] // 4
    pairs = random.integers(cells, size=(24, 7, 2))
    pairs[:, ::3, 1] = cells
    leaves = random.integers(-99, 99, (24, 8))
    return SoftCascade(window, colour, pairs, random.integers(-20, 30, (24, 7)), leaves, np.arange(6) * 12)


def plain_sums(forest, channels):
    """Each window's sum, or NaN if it is dropped."""
    values = np.pad(channels.reshape(len(channels), -1).astype(int), [(0, 0), (0, 1)])
    sums, rows = np.zeros(len(values)), np.arange(len(values))
    for tree, (cells, thresholds) in enumerate(zip(forest.cells, forest.thresholds, strict=True)):
        node = np.zeros(len(values), int)
        for _ in range(3):
            node = 2 * node + 1 + (values[rows, cells[node, 0]] - values[rows, cells[node, 1]] > thresholds[node])
        sums += forest.leaves[tree, node - 7]
        if tree % 4 == 3:
            sums[sums < forest.rejection_thresholds[tree // 4]] = np.nan
    return sums / 256


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_scanning_gives_what_training_would_compute_window_by_window(colour, threads, monkeypatch):
    for name, value in {"_JOB_PIXELS": 3000, "_BAND_PIXELS": 3000, "_STRIP_WIDTH": 50}.items():
        monkeypatch.setattr(f"handcraft.detect.channels.scan.{name}", value)
    hc.set_threads(threads)
    pyramid = Pyramid(to_planes(pictures.astronaut()[:200, 100:361], colour=colour))
    levels = tuple(level_at(pyramid.size, scale, (3, 4)) for scale in (1.1, 2.3, 30))
    forests = [random_forest((12, 16), colour, 1), random_forest((20, 8), colour, 2)]
    for forest, hits in zip(forests, SoftCascade.plan(levels, forests, [range(3)] * 2)(pyramid), strict=True):
        places = [
            (index, x, y)
            for index, (left, top, columns, rows) in enumerate(level.region for level in levels)
            for y in range(top, top + rows - forest.window[1] + 1, 2)
            for x in range(left, left + columns - forest.window[0] + 1, 2)
        ]
        everywhere = Hits(*np.transpose(places), np.zeros(len(places)))
        sums = plain_sums(forest, patch_channels(pyramid.cut(levels, everywhere, forest.window, MARGIN)))
        expected = everywhere._replace(scores=sums).take(~np.isnan(sums))
        assert 10 < len(expected.x) < len(places)
        np.testing.assert_array_equal(hits.take(np.lexsort((hits.x, hits.y, hits.levels))), expected)


@given(st.integers(1, 9), st.integers(1, 40), st.integers(1, 4), st.integers(1, 9))
def test_a_template_slides_as_a_correlation(rows, columns, down, across):
    random = np.random.default_rng(rows * columns)
    planes, weights = random.random((5, rows, -(-columns // 16) * 16), np.float32), random.random((5, down, across))
    scores = slide(planes, columns, frozen(weights, np.float32))
    assert scores.size == max(rows - down + 1, 0) * max(columns - across + 1, 0)
    for y, x in np.ndindex(scores.shape):
        assert scores[y, x] == pytest.approx((planes[:, y : y + down, x : x + across] * weights).sum(), rel=1e-4)


@given(st.integers(0, 2**32), st.integers(0, 60))
def test_suppression_is_greedy_by_overlap_and_containment(seed, count):
    random = np.random.default_rng(seed)
    corners, classes = random.uniform(0, 80, (count, 2)), random.integers(2, size=count)
    boxes = np.hstack([corners, corners + random.uniform(5, 50, (count, 2))])
    within = intersections(boxes, boxes) > CONTAINED * np.minimum.outer(areas(boxes), areas(boxes))
    rivals = np.where(classes[:, None] == classes, within | (iou(boxes, boxes) > 0.3), iou(boxes, boxes) > SAME_OBJECT)
    expected = []
    for index in range(count):
        expected.append(next((kept for kept in sorted(set(expected)) if rivals[index, kept]), index))
    assert suppress(boxes, 0.3, classes).tolist() == expected


@given(st.integers(1, 60), st.integers(0, 99))
def test_votes_move_each_kept_box_to_the_mean_of_its_neighbours(count, seed):
    random = np.random.default_rng(seed)
    corners, votes = random.uniform(0, 40, (count, 2)), random.uniform(0.1, 2, count)
    boxes = np.hstack([corners, corners + random.uniform(15, 25, (count, 2))])
    leaders = suppress(boxes, 0.3, np.zeros(count))
    weights = [votes * (leaders == kept) * (iou(boxes[[kept]], boxes)[0] >= 0.5) for kept in np.unique(leaders)]
    moved, mass = vote(boxes, votes, 0.3)
    np.testing.assert_allclose(mass, np.sum(weights, axis=1))
    np.testing.assert_allclose(moved, [np.average(boxes, axis=0, weights=each) for each in weights])


@pytest.mark.parametrize("planes", [1, 3])
def test_a_mirrored_cascade_reads_the_same_values_in_the_mirror_image(planes):
    random = np.random.default_rng(0)
    patch = random.integers(0, 256, (1, planes, 8 + 2 * MARGIN, 12 + 2 * MARGIN), np.uint8)
    plain, mirrored = (np.append(patch_channels(each), 0) for each in (patch, patch[..., ::-1]))
    cells = np.resize(np.arange(len(plain)), (24, 7, 2))
    cascade = SoftCascade((12, 8), planes == 3, cells, np.zeros((24, 7)), np.zeros((24, 8)), np.zeros(6))
    assert np.array_equal(mirrored[mirrored_cascade(cascade).cells], plain[cascade.cells])
