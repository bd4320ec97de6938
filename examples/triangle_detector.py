"""The task of hard_negatives.py, left to `train_detector`, which samples, mines and sets the threshold itself."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
from common import panels, report, save
from shapes import count, scene

import handcraft as hc

random = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for number in range(30):
        picture, boxes = scene(random)
        picture.save(Path(folder, f"{number}.png"))
        rows += [f"{number}.png,triangle,{x1},{y1},{x2},{y2}" for x1, y1, x2, y2 in boxes]
    Path(folder, "boxes.csv").write_text("\n".join(rows))
    detector = hc.train_detector(folder)

unseen = [(np.asarray(picture), boxes) for picture, boxes in (scene(random) for _ in range(20))]
matched, false = np.mean([count(detector.detect(image).boxes, boxes) for image, boxes in unseen], axis=0)
report("triangles found, mean of 20 scenes", matched, 5)
report("false positives, mean of 20 scenes", false, 8)
image = unseen[0][0]
report(
    "milliseconds a scan", 1000 * np.median(timeit.repeat(lambda: detector.detect(image), number=1, repeat=20)), 3800
)
panels({"scene": image, "found": hc.draw_detections(image, detector.detect(image))})
save(__file__)
