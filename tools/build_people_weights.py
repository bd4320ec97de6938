"""Train the weights that `HOGDescriptor.getDefaultPeopleDetector()` returns, and compare them with OpenCV's.

    python tools/build_people_weights.py

Needs people/crops and backgrounds in HANDCRAFT_DATA or ../shared/data. OpenCV 4 is the yardstick: the bias is set so
that ours accepts as many background windows as its detector does. Its weights play no other part.
"""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from handcraft.compat.opencv import HOGDescriptor
from handcraft.compat.opencv._hog import PEOPLE_WEIGHTS
from handcraft.image.resize import resize
from handcraft.kernels.buffers import Array, round_up
from handcraft.learn.svm import ROW_MULTIPLE, fit_svm

DATA = Path(os.environ.get("HANDCRAFT_DATA", Path(__file__).parents[2] / "shared" / "data"))
HOG = HOGDescriptor()
LENGTH = HOG.getDescriptorSize()
ROUNDS, MINED_EACH, JITTERS, COST = 3, 8, 2, 0.03
CONSTANT = 10.0  # the bias's column; large, so that the bias is hardly regularised


def read(path: Path, mode: str = "L") -> Array:
    with Image.open(path) as image:
        return np.asarray(image.convert(mode))


def scaled(image: Array, factor: float) -> Array:
    return resize(image, round(image.shape[1] * factor), round(image.shape[0] * factor))


def descriptors(image: Array, corners: Array) -> Array:
    return HOG.compute(image, locations=corners).reshape(-1, LENGTH)


def centre(crop: Array) -> Array:
    return (np.array([crop.shape[1::-1]]) - HOG.winSize) // 2


def anywhere(image: Array, count: int, random: np.random.Generator) -> Array:
    return descriptors(image, random.integers(np.subtract(image.shape[1::-1], HOG.winSize) + 1, size=(count, 2)))


def positives(crop: Array, random: np.random.Generator) -> Array:
    """The crop, and copies as far off in place and size as a scan's nearest window is."""
    copies = [scaled(crop, random.uniform(0.95, 1.05)) for _ in range(JITTERS)]
    shifted = [descriptors(copy, centre(copy) + random.integers(-2, 3, 2)) for copy in copies]
    return np.vstack([descriptors(crop, centre(crop)), *shifted])


def detector(weights: Array) -> HOGDescriptor:
    hog = HOGDescriptor()
    hog.setSVMDetector(weights)
    return hog


def hardest(hog: HOGDescriptor, image: Array, random: np.random.Generator) -> list[Array]:
    """A background's best windows inside the margin, over a pyramid that starts at a random size."""
    found, factor = [], random.uniform(0.85, 1.1)
    while min(np.divide(image.shape[::-1], HOG.winSize)) * factor >= 1:
        level = scaled(image, factor)
        corners, scores = hog.detect(level, -1.0)
        found += [(scores[hit], level, corners[hit]) for hit in np.argsort(scores)[-3:]]
        factor /= 1.2
    found.sort(key=lambda hit: -hit[0])
    return [descriptors(level, corner) for _, level, corner in found[:MINED_EACH]]


def as_rows(parts: list[Array]) -> Array:
    rows = np.zeros((sum(map(len, parts)), round_up(LENGTH + 1, ROW_MULTIPLE)), np.float32)
    np.concatenate(parts, out=rows[:, :LENGTH])
    rows[:, LENGTH] = CONSTANT
    return rows


def train(crops: list[Array], backgrounds: list[Array], random: np.random.Generator) -> Array:
    people = [positives(crop, random) for crop in crops]
    count = sum(map(len, people))
    # Parts of a person teach it not to fire on the legs of someone near the camera.
    others = [anywhere(scaled(crop, random.uniform(1.8, 3)), 1, random) for crop in crops[::2]]
    others += [anywhere(image, 5, random) for image in backgrounds]
    rows, duals = as_rows(people + others), np.zeros(0)
    for turn in range(ROUNDS + 1):
        signs = np.where(np.arange(len(rows)) < count, 1.0, -1.0)
        costs = np.where(signs > 0, COST / (JITTERS + 1), COST / 2)
        solution = fit_svm(rows, signs, costs, np.pad(duals, (0, len(rows) - len(duals))), random)
        weights = np.append(solution.weights[:LENGTH], solution.weights[LENGTH] * CONSTANT).astype(np.float32)
        print(f"round {turn}: {count:,} people, {len(rows) - count:,} others", flush=True)
        if turn < ROUNDS:
            hog, kept = detector(weights), (signs > 0) | (solution.duals > 0)
            mined = as_rows([window for image in backgrounds for window in hardest(hog, image, random)])
            rows, duals = np.vstack([rows[kept], mined]), solution.duals[kept]
    return weights


def background_scores(weights: Array, backgrounds: list[Array]) -> Array:
    """Of every window, best first."""
    hog = detector(weights)
    scores = [hog.detectMultiScale(image, -100, scale=1.2, groupThreshold=0)[1] for image in backgrounds]
    return np.sort(np.concatenate(scores))[::-1]


def report(name: str, weights: Array, crops: list[Path], backgrounds: list[Array]) -> None:
    others, hog = background_scores(weights, backgrounds), detector(weights)
    boxes = sum(len(hog.detectMultiScale(image)[0]) for image in backgrounds)
    print(f"{name}: {(others >= 0).sum()} of {len(others):,} windows pass; {boxes} boxes in {len(backgrounds)} photos")
    marks = {"0": 0, **{f"{rate:g} per window": others[int(rate * len(others))] for rate in (1e-3, 1e-4, 1e-5)}}
    for mode in ("L", "RGB"):
        images = [read(path, mode) for path in crops]
        scores = np.concatenate([hog.detect(image, -100, searchLocations=centre(image))[1] for image in images])
        recalls = ", ".join(f"{(scores >= mark).mean():.3f} at {place}" for place, mark in marks.items())
        print(f"  recall of {len(crops)} {mode} crops: {recalls}; median score {np.median(scores):.2f}")


def main() -> None:
    random = np.random.default_rng(0)
    crops = sorted((DATA / "people/crops").glob("*.jpg"))
    backgrounds = [read(path) for path in sorted((DATA / "backgrounds").glob("*.jpg"))]
    backgrounds = [image for image in backgrounds if len(image) >= 128 and image.shape[1] >= 64]
    if not crops or not backgrounds:
        raise SystemExit(f"{DATA} must hold people/crops and backgrounds; HANDCRAFT_DATA names another folder")
    # A crop's name is its photo's and a letter, so mirrored pairs stay together.
    held_photos = set(sorted({path.stem[:-1] for path in crops})[::6])
    held_crops = [path for path in crops if path.stem[:-1] in held_photos]
    held, calibrating = backgrounds[::6], backgrounds[1::6]
    weights = train(
        [read(path) for path in crops if path.stem[:-1] not in held_photos],
        [image for index, image in enumerate(backgrounds) if index % 6 > 1],
        random,
    )
    theirs = cv2.HOGDescriptor_getDefaultPeopleDetector()
    passing = (background_scores(theirs, calibrating) >= 0).sum()
    weights[-1] -= background_scores(weights, calibrating)[passing]
    np.save(PEOPLE_WEIGHTS, weights, allow_pickle=False)
    report("handcraft", weights, held_crops, held)
    report("OpenCV", theirs, held_crops, held)


if __name__ == "__main__":
    main()
