"""Drawn photos to label, and a labelling server in this process."""

import threading
from contextlib import ExitStack, contextmanager

import numpy as np

from handcraft.datasets.drawn import draw_scene
from handcraft.label.learner import Learner
from handcraft.label.server import PageServer
from handcraft.label.store import open_store


def draw_photos(folder, count, shapes=("star", "star", "star", "square"), size=(320, 240), sides=(44, 48)):
    """Gives the stars' boxes in each."""
    folder.mkdir(parents=True, exist_ok=True)
    random, truth = np.random.default_rng(1), []
    for number in range(count):
        picture, placed = draw_scene(random, shapes, size, sides)
        picture.save(folder / f"{number:02}.png")
        truth.append(np.array([box for name, box in placed if name == "star"]))
    return truth


def box(id, x1=10, y1=20, x2=50, y2=40, angle=0, label="star", **fields):
    return {"id": id, "label": label, "rectangle": [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, angle], **fields}


@contextmanager
def serving(folder, *, learning=False):
    with open_store(folder) as store, ExitStack() as stack:
        server = PageServer(learner := Learner(store, folder / "model.hcm"))
        if learning:
            stack.enter_context(learner.running())
        (thread := threading.Thread(target=server.run)).start()
        try:
            yield server.address, store
        finally:
            server.stop()
            thread.join()
