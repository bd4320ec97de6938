"""Finding flaws in one 512×512 image, and training on 100 of them from start to exit."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import handcraft as hc
from benchmarks.harness import DATA, Row
from benchmarks.rows_commands import handcraft

SETS = {"cookie": "in colour", "magnet": "a texture", "bottle": "aligned, in colour", "screw": "aligned at any angle"}


def rows():
    for name, kind in SETS.items():
        if not (files := sorted((DATA / "defects" / name / "train" / "good").glob("*.jpg"))[:101]):
            continue
        *images, unseen = (Image.open(file).resize((512, 512)) for file in files)
        with tempfile.TemporaryDirectory() as folder:
            (good := Path(folder, "good")).mkdir()
            for number, image in enumerate(images):
                image.save(good / f"{number}.jpg", quality=95)
            yield Row(
                f"Anomalies, 512×512, {kind} (`{name}`)", partial(hc.train_anomaly(good).detect, np.asarray(unseen))
            )
            if len(images) == 100:
                command = partial(handcraft, "train", "anomaly", good, "-o", Path(folder, "model.hcm"))
                yield Row(f"`handcraft train anomaly`, 100 images of 512×512 (`{name}`)", command)
