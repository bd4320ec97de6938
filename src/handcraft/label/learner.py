"""Training behind the page, again and again, and choosing the photo to label next.

After each finished photo a quick model is trained, so that the next proposals have learned from it. While nothing
more is finished, a full one follows, which gives way to the next quick one.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.progress import Progress
from handcraft.datasets.dataset import Dataset
from handcraft.datasets.read import read_dataset
from handcraft.label.store import DONE, Store
from handcraft.models.detector import Detector
from handcraft.train.detector import train_detector

QUICK_STAGES = 2
_QUICK_PHOTOS = 60
_RATED = 24  # photos that each model looks at, to find those that it is unsure of
_RATING_SECONDS = 3.0
_LEAST_CANDIDATE = 0.1


class Learned(NamedTuple):
    detector: Detector
    revision: int  # the store's, when it began
    full: bool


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
        self.latest: Learned | None = None
        self.saved: Learned | None = None
        self.generation = 0  # counts the models
        self.activity = self.problem = ""
        self._doubts: dict[int, tuple[int, float]] = {}  # for a photo: the generation that rated it, and how unsure
        self._keep_file = output.exists()  # a quick model never replaces a full one
        self._random = np.random.default_rng(0)
        self._changed, self._stopped = threading.Event(), False

    @property
    def detector(self) -> Detector | None:
        return self.latest.detector if self.latest else None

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

    def learn(self, *, full: bool) -> None:
        """Train once, on what `train detector` would read."""
        revision = self.store.finished_revision
        progress = _Cancelling(lambda: self._stopped or (full and revision != self.store.finished_revision))
        dataset = read_dataset(self.store.folder)
        dataset, stages = (dataset, None) if full else (self._recent(dataset), QUICK_STAGES)
        self.latest = Learned(train_detector(dataset, stages=stages, progress=progress), revision, full)
        self.generation += 1
        if full or not self._keep_file:
            self.latest.detector.save(self.output)
            self.saved, self._keep_file = self.latest, self._keep_file or full

    def rate(self, seconds: float = _RATING_SECONDS) -> None:
        """Let the latest model look at some photos: those that were most in doubt, and others by chance."""
        waiting, deadline, detector = self._waiting(), time.monotonic() + seconds, self.detector
        doubted = sorted(self._doubts.keys() & waiting, key=self._doubts.__getitem__, reverse=True)[: _RATED // 4]
        for photo in list(dict.fromkeys([*doubted, *self._random.permutation(waiting).tolist()]))[:_RATED]:
            if not detector or time.monotonic() > deadline or self._stopped or self._is_behind():
                return
            with suppress(HandcraftError):  # the page says what is wrong with it, if it is opened
                pixels = self.store.read(photo).pixels(detector.bits)
                scores = detector.detect(pixels, threshold=_LEAST_CANDIDATE).scores
                self._doubts[photo] = self.generation, doubt(scores)

    def next_photo(self, current: int) -> int | None:
        """The unfinished one that the newest model is least sure of, or else the next by name."""
        waiting = [photo for photo in self._waiting() if photo != current]
        if rated := [photo for photo in waiting if photo in self._doubts]:
            return max(rated, key=self._doubts.__getitem__)
        return min(waiting, key=lambda photo: (photo < current, photo), default=None)

    def summary(self) -> dict[str, Any]:
        """For the page."""
        facts = {"generation": self.generation, "activity": self.activity, "problem": self.problem}
        if latest := self.latest:
            validation = latest.detector.training.validation or {}
            facts |= {"photos": latest.detector.training.images, "full": latest.full}
            facts |= {name: validation.get(name) for name in ("average_precision", "objects")}
        if saved := self.saved:
            facts |= {"saved": str(self.output), "saved_photos": saved.detector.training.images}
        return facts

    def _run(self) -> None:
        tried = None
        while self._changed.wait() and not self._stopped:
            self._changed.clear()
            if tried == self.store.finished_revision or DONE not in self.store.states():
                continue
            tried, self.problem = self.store.finished_revision, ""
            try:
                for full, activity in ((False, "Learning from the finished photos"), (True, "Training the full model")):
                    if tried == self.store.finished_revision:
                        self.activity = activity
                        self.learn(full=full)
                        self.rate()
            except _CancelledError:
                pass
            except Exception as error:  # labelling goes on, and the next finished photo brings another try
                self.problem = str(error).partition("\n")[0] if isinstance(error, HandcraftError) else repr(error)
            self.activity = ""

    def _is_behind(self) -> bool:
        return bool(self.latest and self.latest.revision != self.store.finished_revision)

    def _waiting(self) -> list[int]:
        return [photo for photo, state in enumerate(self.store.states()) if state != DONE]

    def _recent(self, dataset: Dataset) -> Dataset:
        """Few enough photos to stay quick: the latest, and others by chance."""
        if len(dataset.samples) <= _QUICK_PHOTOS:
            return dataset
        latest = {self.store.folder / self.store.names[photo] for photo in self.store.edited[-_QUICK_PHOTOS // 2 :]}
        shuffled = [dataset.samples[index] for index in self._random.permutation(len(dataset.samples))]
        samples = sorted(shuffled, key=lambda sample: sample.image not in latest)[:_QUICK_PHOTOS]
        return replace(dataset, samples=tuple(samples))


def doubt(scores: np.ndarray) -> float:
    """The share of a photo's candidates that are likely to be judged wrongly. Finding nothing is doubtful too."""
    return float((np.minimum(scores, 1 - scores).sum() + 0.5) / (scores.sum() + 1))
