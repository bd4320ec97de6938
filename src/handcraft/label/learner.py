"""Training behind the page, again and again, and choosing the photo to label next.

After each finished photo a quick model is trained, which makes the proposals. It holds no photo out, since the newest
has most to teach. While nothing more is finished, the model of `train detector` follows, which is validated and saved.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Dataset, Sample
from handcraft.datasets.read import read_dataset
from handcraft.detect.detections import Detections
from handcraft.image.arrays import Stored
from handcraft.io.images import read_stored
from handcraft.kernels.buffers import Array
from handcraft.label.chances import LEAST_SCORE, Chances, doubt
from handcraft.label.store import DONE, Store
from handcraft.label.warm_up import warm_up
from handcraft.models.detector import Detector
from handcraft.train.detector import train_detector

_QUICK_STAGES, _QUICK_PHOTOS = 2, 120
_RATED = 24  # photos that each model looks at, to find those that it is unsure of
_RATING_SECONDS = 1.5
_MOST_JUDGED = 4  # new photos from which `Chances` learns in one round


@dataclass(frozen=True, eq=False)
class QuickModel:
    detector: Detector
    chances: Chances
    finished: frozenset[str]  # the photos that were when it began

    def candidates(self, stored: Stored) -> tuple[Detections, Array]:
        """With the chance that each is wanted."""
        found = self.detector.detect(stored.pixels(self.detector.bits), threshold=LEAST_SCORE)
        return found, self.chances(found)


class Saved(NamedTuple):
    detector: Detector
    revision: int  # the store's `finished_revision`, when it began


class _CancelledError(Exception):
    pass


class _Cancelling(Progress):
    def __init__(self, cancelled: Callable[[], bool]) -> None:
        self._cancelled = cancelled

    def status(self, message: str) -> None:
        if self._cancelled():
            raise _CancelledError

    def row(self, cells: Sequence[str]) -> None:
        self.status("")


class Learner:
    def __init__(self, store: Store, output: Path) -> None:
        self.store, self.output = store, output
        self.model: QuickModel | None = None
        self.saved: Saved | None = None
        self.generation = 0  # counts the quick models
        self.activity = self.problem = ""
        self._revision = -1  # the store's `finished_revision`, when this round began
        self._doubts: dict[int, tuple[int, float]] = {}  # for a photo: the generation that rated it, and how unsure
        self._random = np.random.default_rng(0)
        self._changed, self._stopped = threading.Event(), False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Learn in a thread, from what is finished now and after each `wake`."""
        threading.Thread(target=self._run, name="handcraft-label", daemon=True).start()
        self.wake()
        try:
            yield
        finally:
            self._stopped = True
            self.wake()

    def wake(self) -> None:
        self._changed.set()

    def learn(self) -> Dataset:
        """Train a quick model on what `train detector` would read, and give that."""
        self._revision, self.activity = self.store.finished_revision, "Learning from the finished photos"
        dataset, chances = read_dataset(self.store.folder), Chances()
        if model := self.model:
            chances = model.chances
            for sample in [each for each in dataset.samples if each.name not in model.finished][:_MOST_JUDGED]:
                chances = chances.after(model.candidates(read_stored(sample.image))[0], sample.boxes)
        samples = tuple(replace(sample, source="") for sample in self._recent(dataset.samples))  # one cannot be split
        progress = _Cancelling(lambda: self._stopped)
        detector = train_detector(replace(dataset, samples=samples), stages=_QUICK_STAGES, progress=progress)
        self.model = QuickModel(detector, chances, frozenset(sample.name for sample in dataset.samples))
        self.generation += 1
        return dataset

    def rate(self, seconds: float = _RATING_SECONDS) -> None:
        """Let the quick model look at some photos: those that were most in doubt, and others by chance."""
        waiting, deadline = self._waiting(), time.monotonic() + seconds
        doubted = sorted(self._doubts.keys() & waiting, key=self._doubts.__getitem__, reverse=True)[: _RATED // 4]
        photos = list(dict.fromkeys([*doubted, *self._random.permutation(waiting).tolist()]))[:_RATED]
        for number, photo in enumerate(photos):
            # A few are rated even if the user is ahead, who would otherwise never get the unsure ones.
            if not self.model or time.monotonic() > deadline or (self._is_behind() and number >= _RATED // 2):
                return
            with suppress(HandcraftError):  # the page says what is wrong with it, if it is opened
                self._doubts[photo] = self.generation, doubt(self.model.candidates(self.store.read(photo))[1])

    def save(self, dataset: Dataset) -> None:
        """Train the full model, unless another photo is finished meanwhile."""
        self.activity = "Training the model to save"
        detector = train_detector(dataset, progress=_Cancelling(self._is_behind))
        detector.save(self.output)
        self.saved = Saved(detector, self._revision)

    def next_photo(self, current: int) -> int | None:
        """The unfinished one that the newest model is least sure of, or else the next by name."""
        waiting = [photo for photo in self._waiting() if photo != current]
        if rated := [photo for photo in waiting if photo in self._doubts]:
            return max(rated, key=self._doubts.__getitem__)
        return min(waiting, key=lambda photo: (photo < current, photo), default=None)

    def summary(self) -> dict[str, Any]:
        """For the page."""
        facts = {"generation": self.generation, "activity": self.activity, "problem": self.problem}
        if model := self.model:
            facts["photos"] = len(model.finished)
        if saved := self.saved:
            validation = saved.detector.training.validation or {}
            facts |= {"saved": str(self.output), "saved_photos": saved.detector.training.images}
            facts |= {name: validation.get(name) for name in ("average_precision", "objects")}
        return facts

    def _run(self) -> None:
        self.activity = "Getting ready"
        with self._reporting():
            warm_up(_Cancelling(lambda: self._stopped or DONE in self.store.states()))
        while self._changed.wait() and not self._stopped:
            self._changed.clear()
            if self._is_behind() and DONE in self.store.states():
                with self._reporting():
                    dataset = self.learn()
                    self.rate()
                    self.save(dataset)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """After any failure labelling goes on, and the next finished photo brings another try."""
        self.problem = ""
        try:
            with suppress(_CancelledError):
                yield
        except Exception as error:
            self.problem = str(error).partition("\n")[0] if isinstance(error, HandcraftError) else repr(error)
        self.activity = ""

    def _is_behind(self) -> bool:
        return self._stopped or self._revision != self.store.finished_revision

    def _waiting(self) -> list[int]:
        return [photo for photo, state in enumerate(self.store.states()) if state != DONE]

    def _recent(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        """Few enough photos to stay quick: the latest, and others by chance."""
        if len(samples) <= _QUICK_PHOTOS:
            return samples
        latest = {self.store.folder / self.store.names[photo] for photo in self.store.edited[-_QUICK_PHOTOS // 2 :]}
        shuffled = [samples[index] for index in self._random.permutation(len(samples))]
        return sorted(shuffled, key=lambda sample: sample.image not in latest)[:_QUICK_PHOTOS]
