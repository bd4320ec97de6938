"""For each reader: its valid files, how they are changed, and what is done with whatever loads."""

import json
import math
import warnings
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import DecompressionBombWarning

import handcraft as hc
from handcraft.batch.journal import Journal
from handcraft.batch.outcomes import Outcome
from handcraft.compat import opencv
from handcraft.datasets.labelled import read_labelled
from handcraft.datasets.read import read_backgrounds
from handcraft.io.images import load_image, preview_stored, read_header
from handcraft.io.listing import Listing, is_stack
from handcraft.label.store import open_store
from tools.fuzz import originals
from tools.fuzz.mutations import mutate_binary, mutate_file, mutate_image, mutate_model

_LARGE = 10_000_000  # pixels
_PICTURE = originals.PICTURES[0]


class Target(NamedTuple):
    write: Callable[[Path], None]
    change: Callable[[Path, Random], None]
    use: Callable[[Path], None]

    def originals(self, folder: Path) -> list[Path]:
        self.write(folder)
        return sorted(folder.iterdir())

    def mutate(self, folder: Path, random: Random) -> None:
        self.change(random.choice(_inputs(folder)), random)


def _inputs(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if path.suffix != ".png"] or files


def _check_scores(scores: Any) -> None:
    assert all(0 <= score <= 1 for score in scores), "a score lies outside 0..1"


def _use_model(folder: Path) -> None:
    model = hc.load(_inputs(folder)[0])
    assert all(isinstance(line, str) for line in (repr(model), *model.describe()))
    for picture in (_PICTURE, _PICTURE[:9, :33, 0]):
        if isinstance(model, hc.Detector):
            found = model.detect(picture, threshold=0)
            _check_scores(found.scores)
            assert ((found.boxes >= 0) & (found.boxes <= picture.shape[1::-1] * 2)).all(), "a box leaves the image"
        elif isinstance(model, hc.AnomalyDetector):
            with suppress(hc.HandcraftError):  # it may refuse a picture of another shape
                _check_scores([model.detect(picture).score])
        elif isinstance(model, hc.Classifier):
            with suppress(hc.HandcraftError):  # the small picture does not hold its region
                _check_scores([model.classify(picture).score])
        else:
            _check_scores(match.score for match in model.search(picture))


def _use_cascade(folder: Path) -> None:
    path = _inputs(folder)[0]
    if path.stem == "hog":
        hog = opencv.HOGDescriptor(path)
        assert np.isfinite(hog.detectMultiScale(_PICTURE)[1]).all(), "a score is not a number"
        assert np.isfinite(hog.compute(_PICTURE)).all(), "a descriptor is not a number"
    else:
        _use_model(folder)
        opencv.CascadeClassifier(path).detectMultiScale3(_PICTURE, 1.3, 0, outputRejectLevels=True)


def _use_image(folder: Path) -> None:
    path = _inputs(folder)[0]
    if path.suffix in (".gif", ".webp"):  # Pillow's own limit stands for these
        warnings.simplefilter("ignore", DecompressionBombWarning)
    if math.prod(read_header(path).size) > _LARGE:  # it is within the limit, and honestly takes its time
        return
    pixels = hc.read_image(path)
    assert pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,)), "its pixels are not standard"
    preview_stored(path)[1].pixels()
    if is_stack(path):
        for frame in islice(hc.read_video(path), 5):
            load_image(frame)


def _check_dataset(dataset: Any) -> None:
    for sample in dataset.samples:
        first, last = sample.boxes[:, :2], sample.boxes[:, 2:]
        assert ((first >= 0) & (first < last) & (last <= sample.size)).all(), "a box is empty or leaves its image"
        assert sample.pixels().shape[1::-1] == sample.size
        assert len(sample.labels) == len(sample.boxes) == len(sample.ignored)


def _use_vec(folder: Path) -> None:
    for path in (*_inputs(folder), folder):
        _check_dataset(hc.read_dataset(path, window=(6, 4)))


def _use_annotations(folder: Path) -> None:
    if (folder / "labels.csv").exists():
        assert all(example.label for example in read_labelled(folder).samples)
    elif (folder / "bg.txt").exists():
        _check_dataset(read_backgrounds(folder / "bg.txt"))
    else:
        for path in _inputs(folder):
            with suppress(hc.HandcraftError):
                _check_dataset(hc.read_dataset(path, split="test"))
        _check_dataset(hc.read_dataset(folder))


def _use_video(folder: Path) -> None:
    times = []
    for frame in islice(hc.read_video(_inputs(folder)[0]), 20):
        assert frame.pixels.dtype == np.uint8 and frame.pixels.shape[2:] in ((), (3,)), "its pixels are not standard"
        times.append(frame.time)
    assert times == sorted(times), "time runs backwards"


def _use_page_labels(folder: Path) -> None:
    with suppress(hc.HandcraftError):
        _check_dataset(hc.read_dataset(folder))
    with open_store(folder) as store:
        json.dumps([store.labels(photo).boxes for photo in range(len(store.names))], allow_nan=False)
        store.edit(1, done=True)
        store.counts()
    with open_store(folder):
        pass


def _use_unfinished_run(folder: Path) -> None:
    with chdir(folder):
        damaged = (path := Path("found.jsonl")).read_bytes()
        path.unlink()
        journal = partial(Journal, path, Listing(["a.png", "b.png", "c.mp4"]), {}, lambda _: True, whole_videos=False)
        with suppress(KeyboardInterrupt), (first := journal()).writing() as write:
            for each in first.remaining():
                write(Outcome(each.path, {"image": str(each.path), "detections": []}, None, True))
            raise KeyboardInterrupt
        path.write_bytes(damaged)
        with (second := journal()).writing():
            assert all(type(each.first_frame) is int for each in second.remaining()), "a frame has no number"
            assert all(isinstance(error, str) for error in second.errors), "an error is not text"


TARGETS = {
    "cascade": Target(originals.cascades, mutate_file, _use_cascade),
    "model": Target(originals.models, mutate_model, _use_model),
    "index": Target(originals.indexes, mutate_model, _use_model),
    "image": Target(originals.images, mutate_image, _use_image),
    "video": Target(originals.videos, mutate_image, _use_video),
    "labels": Target(originals.page_labels, mutate_file, _use_page_labels),
    "results": Target(originals.unfinished_runs, mutate_file, _use_unfinished_run),
    "vec": Target(originals.vecs, mutate_binary, _use_vec),
    "annotations": Target(originals.annotations, mutate_file, _use_annotations),
}
