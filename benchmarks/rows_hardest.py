"""The jobs where the lead over the peers is least, and the slowest commands. It takes a few minutes."""

import re
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import feature

import handcraft as hc
from benchmarks import rows_cascades, rows_search, rows_sizes
from benchmarks.harness import DATA, Row, photo
from benchmarks.inputs import write_jpegs
from benchmarks.rows_commands import handcraft, opencv
from benchmarks.rows_lbp import equal_but_for_ties
from handcraft.compat import opencv as opencv_compat
from handcraft.compat import skimage
from handcraft.datasets.dataset import Sample
from handcraft.evaluation.boxes import score_detections


def matching(pattern, rows):
    return (row for row in rows if re.search(pattern, row.job))


def scoring(boxes, images=20):
    """Each object is found twice, a little off, and the images are as crowded whatever their number of boxes."""
    random, side, samples, found = np.random.default_rng(0), int(60 * boxes**0.5), [], []
    for _ in range(images):
        corners = random.uniform(0, side - 30, (boxes, 2))
        objects = np.hstack([corners, corners + 30])
        samples.append(Sample("", np.zeros((1, 1), np.uint8), (side, side), "", objects, ("part",) * boxes))
        near = objects.repeat(2, axis=0) + random.normal(0, 2, (2 * boxes, 4))
        found.append(hc.Detections(near, np.sort(random.random(2 * boxes))[::-1], ["part"] * 2 * boxes))
    return Row(f"Score {images} images of {boxes:,} boxes", lambda: score_detections(found, samples).summary())


def regions(path, smallest, largest, count=300):
    """As in a search for eyes in faces: views of a photo, of ever other sizes."""
    random, image = np.random.default_rng(0), photo(640, 480)
    places = np.hstack([random.integers(0, 350, (count, 2)), random.integers(smallest, largest, (count, 2))])
    views = [image[y : y + height, x : x + width] for x, y, width, height in places]
    ours, peer = (
        partial(lambda cascade: [cascade.detectMultiScale(view) for view in views], each.CascadeClassifier(str(path)))
        for each in (opencv_compat, cv2)
    )
    job = f"`{path.stem}`, {count} regions of {smallest} to {largest} pixels"
    return Row(job, ours, "OpenCV", peer, lambda *found: all(map(rows_cascades.same_boxes, *found)))


def calls(work):
    for sides in (30, 60), (60, 120):
        yield regions(rows_cascades.STOCK / "haarcascade_eye.xml", *sides)
    for name in "64×64", "640×480":
        colour = photo(*rows_sizes.SIZES[name], colour=True)
        if name == "64×64":
            yield from rows_sizes.detectors(name, colour)
        yield from rows_sizes.others(name, colour, work)
        yield from matching(r"^Integral image, \S+$", rows_sizes.features(name, photo(*colour.shape[1::-1]), colour))
    settings = photo(1023, 767), 8, 1, "uniform"
    peer = "scikit-image", partial(feature.local_binary_pattern, *settings), partial(equal_but_for_ties, *settings[:3])
    yield Row("LBP (8, 1) uniform, 1023×767, drop-in", partial(skimage.local_binary_pattern, *settings), *peer)
    yield from matching("(lbp|plate|cars).*640×480", rows_cascades.rows())
    yield from map(scoring, (300, 3000))
    yield from rows_search.rows()


def commands(work):
    Image.fromarray(photo(640, 480, colour=True)).save(one := work / "one.jpg", quality=90)
    yield Row("`detect face`, one photo", partial(handcraft, "detect", "face", one))
    photos, thumbnails = write_jpegs(work / "photos", 2_000), write_jpegs(work / "thumbnails", 10_000, (64, 64))
    yield Row("`detect face`, 2,000 JPEGs of 640×480", partial(handcraft, "detect", "face", photos, "--json"))
    ours = partial(handcraft, "features", "color", thumbnails, "-o", work / "colours.npz")
    yield Row("`features color`, 10,000 JPEGs of 64×64", ours, "OpenCV", partial(opencv, "color", thumbnails))
    if DATA.exists():
        train = partial(handcraft, "train", "classifier", DATA / "scenes", "-o", work / "scenes.hcm")
        yield Row("`train classifier`, `scenes`", train, slow=True)
        for method in "haar", "lbp":
            data = DATA / "faces/crops", "--backgrounds", DATA / "backgrounds"
            train = partial(handcraft, "train", "detector", *data, "--method", method, "-o", work / f"{method}.hcm")
            yield Row(f"`train detector`, faces by `{method}`", train, slow=True)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from calls(Path(folder))
        yield from commands(Path(folder))
