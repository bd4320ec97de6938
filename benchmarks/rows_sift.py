"""Dense and keypoint SIFT against OpenCV, and textons against NumPy."""

from functools import partial

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

import handcraft as hc
from benchmarks.harness import Row, photo
from handcraft.features.sift.keypoints import SIFT


def alike(ours, peer):
    """OpenCV blurs first and counts angles the other way round, so the descriptors are close and not equal."""
    theirs = peer[1].reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)
    mine = ours.values**2
    lengths = np.linalg.norm(mine, axis=1) * np.linalg.norm(theirs, axis=1)
    return np.median((mine * theirs).sum(axis=1) / np.maximum(lengths, 1e-9)) > 0.8


def same_places(ours, peer):
    """Most of OpenCV's keypoints are ours too. Its positions lie a quarter of a pixel further right and down."""
    distances, _ = KDTree(ours.positions).query([np.subtract(point.pt, 0.25) for point in peer[0]])
    return np.mean(distances < 1) > 0.7


def dense_row(width, height, sizes, step):
    grey, feature = photo(width, height), hc.DenseSIFT(sizes, step)
    found = feature.extract(grey)
    # OpenCV's bins are 1.5 times a keypoint's size.
    points = [
        cv2.KeyPoint(x, y, side / 6, 0) for x, y, side in np.column_stack([found.positions, found.sizes]).tolist()
    ]
    job = f"Dense SIFT, {width}×{height}, step {step}, bins of {', '.join(map(str, sizes))}"
    return Row(job, partial(feature.extract, grey), "OpenCV", partial(cv2.SIFT_create().compute, grey, points), alike)


def keypoint_row(width, height, limit=None, contrast=0.04):
    grey, feature = photo(width, height), SIFT(contrast, limit=limit)
    peer = partial(cv2.SIFT_create(limit or 0, contrastThreshold=contrast).detectAndCompute, grey, None)
    job = f"Keypoint SIFT, {width}×{height}, contrast {contrast}" + (f", best {limit}" if limit else "")
    return Row(job, partial(feature.extract, grey), "OpenCV", peer, same_places)


def plain_textons(grey):
    patches = sliding_window_view(grey.astype(np.float32), (7, 7))[::3, ::3].reshape(-1, 49)
    return (patches - patches.mean(axis=1, keepdims=True)) / (patches.std(axis=1, keepdims=True) + 5)


def rows():
    yield dense_row(640, 480, (4,), 4)
    yield dense_row(64, 64, (4,), 4)
    yield dense_row(640, 480, (5,), 3)
    yield dense_row(640, 480, (4, 6, 8), 8)
    yield dense_row(4000, 3000, (4,), 8)
    yield keypoint_row(640, 480)
    yield keypoint_row(200, 200)
    yield keypoint_row(640, 480, contrast=0.01)
    yield keypoint_row(640, 480, limit=500)
    yield keypoint_row(2000, 1500)
    grey = photo(640, 480)
    yield Row(
        "Textons, 640×480",
        partial(hc.Textons().extract, grey),
        "NumPy",
        partial(plain_textons, grey),
        lambda ours, peer: np.allclose(ours.values, peer, atol=1e-4),
    )
