"""Training and running classifiers. Training includes reading the images."""

from functools import partial

import handcraft as hc
from benchmarks.harness import DATA, Row


def rows():
    for name in ("textures", "identities"):
        if not (DATA / name).exists():
            continue
        train = partial(hc.train_classifier, DATA / name, progress=hc.Progress())
        image = hc.read_image(min((DATA / name / "test").glob("*/*")))
        yield Row(f"Train a classifier on {name}", train)
        yield Row(f"The {name} model, {image.shape[1]}×{len(image)}", partial(train().predict, image))
