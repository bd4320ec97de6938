"""A trained image classifier."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import real_number, require, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.features.base import is_batch
from handcraft.io.frames import Frames, stream_frames
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.checked import Checked
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import Scorer, decide, softmax
from handcraft.models.file import write_record
from handcraft.models.preprocessing import Part, Preprocessing

UNSURE = "unsure"
NO_THRESHOLD = 2.0  # no probability reaches it


class Prediction(NamedTuple):
    label: str
    score: float


@dataclass(frozen=True)
class Validation:
    """Cross-validated figures. An accuracy is the mean of the classes' recalls, so a rare class counts in full."""

    accuracy: float
    relit_accuracy: float
    recalls: tuple[float, ...]
    folds: int
    sources: int

    def __post_init__(self) -> None:
        for share in (self.accuracy, self.relit_accuracy, *self.recalls):
            real_number("an accuracy", share, 0, 1)

    def __str__(self) -> str:
        return (
            f"accuracy {self.accuracy:.3f}, and {self.relit_accuracy:.3f} under changed light "
            f"({self.folds} folds of {self.sources} sources)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Checked):
    """Names the class of whole images. It is immutable, and can be pickled and shared between threads."""

    labels: tuple[str, ...]
    method: str
    preprocessing: Preprocessing
    parts: tuple[Part, ...]  # their vectors are joined
    scorer: Scorer
    inverse_temperature: float  # the probabilities are the softmax of the scores times this
    class_thresholds: Array  # a class whose probability reaches its level here wins, even if another is likelier
    validation: Validation
    trained_on: str
    counts: Array  # of each class's training images
    fingerprints: Array  # of their pixels
    bits: int | None = None  # the depth of the 16-bit training files
    seed: int = 0
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        classes = len(self.labels)
        require(all(isinstance(text, str) for text in (*self.labels, *self.notes)), "its labels or notes are not text")
        require(len(set(self.labels)) == classes > 1, "it needs two or more different labels")
        require(isinstance(self.preprocessing, Preprocessing), "it has no preprocessing")
        require(self.parts and all(isinstance(part, Part) for part in self.parts), "it has no features")
        require(isinstance(self.scorer, Scorer) and self.scorer.shape[0] == classes, "its scorer has other classes")
        require(isinstance(self.validation, Validation), "it has no validation figures")
        require(len(self.validation.recalls) == classes, "its validation figures are for other classes")
        real_number("inverse_temperature", self.inverse_temperature, 0, 1e30)
        if self.bits is not None:
            whole_number("bits", self.bits, 8, 16)
        self._freeze(
            class_thresholds=(np.float64, (classes,)),
            counts=(np.int64, (classes,)),
            fingerprints=(np.uint64, (np.size(self.fingerprints),)),
        )
        require((self.class_thresholds > 0).all(), "its class thresholds must be positive")

    def predict(self, images: ImageLike | Iterable[ImageLike], *, threshold: float = 0) -> Any:
        """A list with the label of each image (an array or a path), or the label of a lone image.

        Where the label's score is below `threshold`, the answer is "unsure".
        """
        found = self.classify(images, threshold=threshold)
        return [label for label, _ in found] if isinstance(found, list) else found.label

    def classify(self, images: ImageLike | Iterable[ImageLike], *, threshold: float = 0) -> Any:
        """Like `predict`, but each answer is a `Prediction`: the label and its probability."""
        threshold = real_number("threshold", threshold, 0, 1)
        probabilities = self.probabilities(images)
        rows = np.atleast_2d(probabilities)
        found = [
            Prediction(self.labels[best] if row[best] >= threshold else UNSURE, float(row[best]))
            for row, best in zip(rows, decide(rows, self.class_thresholds), strict=True)
        ]
        return found if probabilities.ndim == 2 else found[0]

    def stream(self, frames: Frames, *, threshold: float = 0) -> Iterator[Prediction]:
        """`classify` each frame of a video file, a folder or any iterable of images: in order, lazily, on all cores."""
        return stream_frames(partial(self.classify, threshold=real_number("threshold", threshold, 0, 1)), frames)

    def probabilities(self, images: ImageLike | Iterable[ImageLike]) -> Array:
        """(n, classes) in the order of `labels`, or (classes,) for a lone image. Classes count as equally common."""
        given: Any = images
        if not is_batch(given):
            return self._probabilities(given)
        return np.array(parallel_map(self._probabilities, list(given))).reshape(-1, len(self.labels))

    def framed_probabilities(self, framed: Array) -> Array:
        """The probabilities of one image that has been through `preprocessing`."""
        return softmax(self.framed_scores(framed))

    def framed_scores(self, framed: Array) -> Array:
        """Each class's score before the softmax: the difference of two is their log odds."""
        vector = np.concatenate([part.describe(framed) for part in self.parts])
        if len(vector) != self.scorer.shape[1]:
            raise HandcraftError(f"the features give {len(vector)} values, but the model scores {self.scorer.shape[1]}")
        return self.scorer.scores(vector[None])[0].astype(float) * self.inverse_temperature

    def save(self, path: PathLike) -> None:
        """Write the model for `handcraft.load`. A file that is there stays whole until the new one is."""
        write_record(self, path)

    def describe(self) -> list[str]:
        """What the model is and how it did, as lines of text."""
        classes = zip(self.labels, self.counts, self.validation.recalls, self.class_thresholds, strict=True)
        return [
            f"Classifier: {self.method}",
            *(f"Feature: {part.feature!r}" for part in self.parts),
            *([f"Region: {','.join(map(str, self.preprocessing.region))}"] if self.preprocessing.region else []),
            *([f"Depth of 16-bit images: {self.bits} bits"] if self.bits else []),
            f"Trained on: {self.counts.sum()} images of {self.trained_on}, with seed {self.seed}",
            f"Validation: {self.validation}",
            *(
                f"Class {label}: {count} images, recall {recall:.3f}"
                + (f", chosen from a score of {alarm:.3g}" if alarm < NO_THRESHOLD else "")
                for label, count, recall, alarm in classes
            ),
            *self.notes,
        ]

    def _repr_html_(self) -> str:
        from handcraft.report.notebook import model_html

        return model_html(self)

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.labels)} classes: {self.method}>"

    def _probabilities(self, image: ImageLike) -> Array:
        pixels = load_image(image, self.bits)
        try:
            return self.framed_probabilities(self.preprocessing(pixels))
        except HandcraftError as error:
            if isinstance(image, str | os.PathLike):
                raise HandcraftError(f"{image}: {error}") from None
            raise
