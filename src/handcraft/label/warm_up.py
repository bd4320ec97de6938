"""Loading the kernels while the user looks at the first photo. After an installation they must be compiled too."""

import numpy as np

from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.drawn import PARTS, draw_tray
from handcraft.detect.geometry import enclosing_boxes, rectangle_overlaps, tightest_rectangle
from handcraft.label.copies import example_of, find_copies
from handcraft.train.detector import train_detector


def warm_up(progress: Progress) -> None:
    """Match and train on a drawn photo. `progress` may cut the training short."""
    picture, placed = draw_tray(np.random.default_rng(0), 6, (320, 240), (0.6, 0.6))
    pixels, (labels, outlines) = np.asarray(picture), zip(*placed, strict=True)
    if example := example_of(pixels, tuple(tightest_rectangle(outlines[0]))):
        rectangles, _ = find_copies(example, pixels)
        rectangle_overlaps(rectangles, rectangles)
    boxes, flags = enclosing_boxes(np.array(outlines)), np.zeros(len(placed), bool)
    sample = Sample("tray", pixels, picture.size, "", boxes, labels, flags, flags, colour=True, outlines=outlines)
    train_detector(Dataset("tray", "drawn", (sample,), PARTS), stages=1, progress=progress).detect(pixels)
