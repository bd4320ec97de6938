"""A HOG template by hand: train, scan scenes with no target, add the false alarms to the negatives, and train again."""

import numpy as np
from common import panels, report, save
from numpy.lib.stride_tricks import sliding_window_view
from shapes import count, overlaps, scene
from sklearn.svm import LinearSVC

import handcraft as hc

random, hog = np.random.default_rng(0), hc.HOG(cell=4)
MARGIN = np.array([-1, -1, 1, 1]) / 14  # a 28-pixel object fills a 32-pixel window


def crop(picture, box):
    return np.asarray(picture.resize((32, 32), box=tuple((box + MARGIN * (box[2] - box[0])).clip(0, picture.size * 2))))


def scan(picture, svm):
    """The box, score and vector of every window that the SVM accepts, on a pyramid."""
    found = []
    for scale in 1.2 ** np.arange(-1, 6):
        blocks = hog.dense(np.asarray(picture.resize((round(400 / scale), round(300 / scale)))))
        windows = np.moveaxis(sliding_window_view(blocks, (7, 7), axis=(0, 1)), (5, 6), (2, 3))
        vectors = windows.reshape(*windows.shape[:2], -1)
        scores = vectors @ svm.coef_[0].astype(np.float32) + svm.intercept_
        for y, x in np.argwhere(scores > 0):
            found.append(((4 * np.array([x, y, x, y]) + (2, 2, 30, 30)) * scale, scores[y, x], vectors[y, x]))
    return found


def detect(picture, svm):
    kept, scores = [], []
    for box, score, _ in sorted(scan(picture, svm), key=lambda window: -window[1]):
        if (overlaps(box, kept) <= 0.3).all():
            kept.append(box)
            scores.append(1 / (1 + np.exp(-score)))
    return hc.Detections(np.array(kept), np.array(scores), np.full(len(kept), ""))


def train(positives, negatives):
    labels = np.repeat([1, 0], [len(positives), len(negatives)])
    return LinearSVC(C=0.01, random_state=0).fit(np.concatenate([positives, negatives]), labels)


def random_box():
    side = random.uniform(24, 64)
    corner = random.uniform(0, np.array([400, 300]) - side)
    return np.r_[corner, corner + side]


scenes = [scene(random) for _ in range(80)]
positives = hog([crop(picture, box + random.normal(0, 2, 4)) for picture, boxes in scenes for box in boxes])
grounds = [scene(random, 0, others=[])[0] for _ in range(9)]
negatives = hog([crop(ground, random_box()) for ground in grounds * 100])
first = train(positives, negatives)
hard = [vector for _ in range(2) for *_, vector in scan(scene(random, 0)[0], first)]
second = train(positives, [*negatives, *hard])

unseen, pictures = [scene(random) for _ in range(20)], {}
for name, svm, published in ("before mining", first, 38), ("after mining", second, 8):
    results = [(detect(picture, svm).boxes, truth) for picture, truth in unseen]
    matched, false = np.mean([count(*result) for result in results], axis=0)
    touching = np.mean([sum(overlaps(box, truth).any() for box in boxes) for boxes, truth in results]) - matched
    report(f"{name}: triangles found", matched, 5)
    report(f"{name}: false positives", false, published)
    report(f"{name}: of those, on a triangle", touching)
    pictures[name] = hc.draw_detections(np.asarray(unseen[0][0]), detect(unseen[0][0], svm))

# The template: in each cell, a stroke along each edge direction, as bright as its positive weight.
weights = second.coef_.reshape(7, 7, 2, 2, 9).clip(0)
cells = sum(np.pad(weights[:, :, y, x], ((y, 1 - y), (x, 1 - x), (0, 0))) for y, x in np.ndindex(2, 2))
blocks = np.convolve(np.ones(7), [1, 1])  # a cell at the rim is in fewer blocks
cells /= np.outer(blocks, blocks)[..., None]
for side, row, column, angle in ("base", 7, 4, 0), ("left side", 4, 1, 63), ("right side", 4, 6, 117):
    gradient = 10 + 20 * cells[row - 1 : row + 2, column - 1 : column + 2].sum(axis=(0, 1)).argmax()
    report(f"the template's {side}: slope in degrees", (90 - gradient) % 180, angle)
ys, xs = np.mgrid[-7:8, -7:8]
strokes = [abs(xs * np.cos(angle) + ys * np.sin(angle)) < 0.8 for angle in np.radians(np.arange(10, 180, 20))]
pictures["the template"] = np.einsum("ijb,byx->iyjx", cells, strokes).reshape(120, 120)
panels(pictures)
save(__file__)
