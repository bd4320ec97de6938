"""Locating parts at any angle from one example, against correlation over a pyramid and angles."""

import math
from functools import partial

import cv2
import numpy as np

import handcraft as hc
from benchmarks.harness import DATA, Row, photo


def turned(image, angle, centre, size):
    """`size` pixels around `centre`, turned back by `angle`."""
    matrix = cv2.getRotationMatrix2D(centre, -angle, 1)
    matrix[:, 2] += (np.array(size) - 1) / 2 - centre
    return cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def best_near(image, example, pose, step):
    """The best (score, x, y, angle) within three pixels and one step of a pose."""
    x, y, angle = pose
    options = []
    for turn in (angle - step, angle, angle + step):
        patch = turned(image, turn, (x, y), (example.shape[1] + 6, example.shape[0] + 6))
        _, score, _, (column, row) = cv2.minMaxLoc(cv2.matchTemplate(patch, example, cv2.TM_CCOEFF_NORMED))
        shift = complex(column - 3, row - 3) * np.exp(-1j * math.radians(turn))
        options.append((score, x + shift.real, y + shift.imag, turn))
    return max(options)


def correlate(example, image, threshold=0.7):
    """The centres of the copies: every angle on the coarsest level, and each peak followed down to whole pixels."""
    examples, images = [example], [image]
    while examples[-1].size > 1024:
        examples.append(cv2.pyrDown(examples[-1]))
        images.append(cv2.pyrDown(images[-1]))
    step, side = math.degrees(2 / max(examples[-1].shape)), math.ceil(math.hypot(*images[-1].shape))
    middle, poses = (np.array(images[-1].shape[::-1]) - 1) / 2, []
    for angle in np.arange(0, 360, step):
        patch = turned(images[-1], angle, tuple(middle), (side, side))
        scores = cv2.matchTemplate(patch, examples[-1], cv2.TM_CCOEFF_NORMED)
        for row, column in np.argwhere((scores >= threshold - 0.1) & (scores == cv2.dilate(scores, np.ones((5, 5))))):
            shift = complex(column - (scores.shape[1] - 1) / 2, row - (scores.shape[0] - 1) / 2)
            poses.append((scores[row, column], *(middle + _pair(shift * np.exp(-1j * math.radians(angle)))), angle))
    for small, level in zip(examples[-2::-1], images[-2::-1], strict=True):
        kept, step = [], step / 2
        for _, x, y, angle in sorted(poses, reverse=True):
            if all(math.dist((x, y), other[:2]) > min(small.shape) / 8 for other in kept):
                kept.append((x, y, angle))
        followed = (best_near(level, small, (2 * x, 2 * y, angle), step) for x, y, angle in kept)
        poses = [pose for pose in followed if pose[0] >= threshold - 0.1]
    return [pose[1:3] for pose in poses if pose[0] >= threshold]


def _pair(point):
    return point.real, point.imag


def tray():
    """An example of 850×450, and 12 megapixels with 15 turned copies of it."""
    example = cv2.resize(photo(640, 480)[:225, 60:485], (850, 450), interpolation=cv2.INTER_CUBIC)
    random = np.random.default_rng(0)
    image = np.full((3000, 4000), 90, np.uint8)
    for index in range(15):
        matrix = cv2.getRotationMatrix2D((425, 225), random.uniform(60, 120) + 180 * (index % 2), 1)
        matrix[:, 2] += 400 + 800 * (index % 5) - 425, 500 + 1000 * (index // 5) - 225
        cv2.warpAffine(example, matrix, (4000, 3000), image, borderMode=cv2.BORDER_TRANSPARENT)
    return example, (image + random.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)


def finds(count, ours, _):
    return len(ours) == count


def rows():
    jobs = []
    for name, job, count in [("clips", "640×480, 3 clips", 3), ("leds", "2 megapixels, 36 LEDs", 36)]:
        if (folder := DATA / "patterns" / name).is_dir():
            images = (cv2.imread(str(folder / file), cv2.IMREAD_GRAYSCALE) for file in ("example.png", "scene.png"))
            jobs.append((job, count, *images))
    jobs.append(("12 megapixels, 15 parts of 850×450", 15, *tray()))
    for job, count, example, image in jobs:
        ours, peer = partial(hc.train_detector(example).detect, image), partial(correlate, example, image)
        yield Row(f"Shape matching, {job}", ours, "OpenCV `matchTemplate`", peer, partial(finds, count))
    yield Row("Shape matching, training on 850×450", partial(hc.train_detector, example))
