"""A trained image classifier."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar, overload

import numpy as np
from PIL.Image import Image

from handcraft.core.arguments import real_number, require, settle
from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike, is_path
from handcraft.datasets.copies.signatures import SIGNATURE_BYTES
from handcraft.datasets.dataset import Label
from handcraft.features.base import MAX_VALUES
from handcraft.image.depth import Bits, check_bits, describe_bits
from handcraft.io.frames import Frames, stream_frames
from handcraft.io.images import ImageLike, is_batch, load_image
from handcraft.io.video import VideoFrame
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.learn.scorers import Scorer, decide, softmax
from handcraft.models.base import Predictor
from handcraft.models.familiar import FamiliarRange
from handcraft.models.preprocessing import Part, Preprocessing

UNSURE = "unsure"
MAX_PARTS = 16
NO_THRESHOLD = 2.0  # no probability reaches it

T = TypeVar("T")
Lone = PathLike | Image | VideoFrame  # an array may be one image or a stack of them


class Unsure:
    """Equals "unsure". Among integer labels a real string would make NumPy turn all the others into text."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | Unsure) and str(other) == UNSURE

    def __hash__(self) -> int:
        return hash(UNSURE)

    def __repr__(self) -> str:
        return UNSURE


class Prediction(NamedTuple):
    """A classifier's answer for one image."""

    label: Label | Unsure
    score: float  # the class's probability; 0 for an image unlike all the training images


@dataclass(frozen=True)
class Validation:
    """Cross-validated figures. An accuracy is the share of the images that is right."""

    accuracy: float
    relit_accuracy: float
    recalls: tuple[float, ...]
    folds: int
    sources: int

    def __post_init__(self) -> None:
        for share in (self.accuracy, self.relit_accuracy, *self.recalls):
            real_number("an accuracy", share, 0, 1)

    @property
    def mean_accuracy(self) -> float:
        """The mean of the classes' recalls, in which a rare class counts in full."""
        return float(np.mean(self.recalls))

    def __str__(self) -> str:
        return (
            f"accuracy {self.accuracy:.3f}, and {self.relit_accuracy:.3f} under changed light; "
            f"mean recall {self.mean_accuracy:.3f} "
            f"({self.folds} folds of {self.sources} sources)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Predictor):
    """Names the class of whole images. `train_classifier` makes one, and `load` reads one.

    Attributes:
        labels: its classes: text, or integers if it was trained on integers.
        method: the recipe that was chosen.
        validation: its cross-validated `accuracy`, `mean_accuracy` and `confusion`.

    Example:
        ```python
        model = hc.load("boards.hcm")
        model.predict(["a.png", "b.png"])  # ["good", "crack"]
        ```
    """

    noun: ClassVar[str] = "a classifier"

    labels: tuple[Label, ...]  # text, or integers if it was trained on integers
    method: str
    preprocessing: Preprocessing
    parts: tuple[Part, ...]  # their vectors are joined
    scorer: Scorer
    inverse_temperature: float  # the probabilities are the softmax of the scores times this
    class_thresholds: Array  # a class whose probability reaches its level here wins, even if another is likelier
    validation: Validation
    trained_on: str
    counts: Array  # of each class's training images
    fingerprints: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # what format 1 kept of them
    bits: Bits = None  # the scale of the training images, if they had more than 8 bits
    seed: int = 0
    notes: tuple[str, ...] = ()
    familiar: FamiliarRange | None = None  # outside it, the answer is "unsure"
    image_hashes: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # see `datasets.seen`
    image_signatures: Array = field(default_factory=lambda: np.zeros((0, SIGNATURE_BYTES), np.int8))

    def __post_init__(self) -> None:
        classes = len(self.labels)
        require(all(isinstance(text, str) for text in self.notes), "its notes are not text")
        require(set(map(type, self.labels)) in ({str}, {int}, {bool}), "its labels must be all text or all integers")
        require(len(set(self.labels)) == classes > 1, "it needs two or more different labels")
        require(isinstance(self.preprocessing, Preprocessing), "it has no preprocessing")
        require(self.parts and all(isinstance(part, Part) for part in self.parts), "it has no features")
        require(isinstance(self.scorer, Scorer) and self.scorer.shape[0] == classes, "its scorer has other classes")
        require(isinstance(self.validation, Validation), "it has no validation figures")
        require(len(self.validation.recalls) == classes, "its validation figures are for other classes")
        if self.familiar is not None:
            fits = isinstance(self.familiar, FamiliarRange) and len(self.familiar.scales) == self.scorer.shape[1]
            require(fits, "its familiar range is for other features")
        real_number("inverse_temperature", self.inverse_temperature, 0, 1e30)
        settle(self, bits=check_bits(self.bits))
        self._freeze(
            class_thresholds=(np.float64, (classes,)),
            counts=(np.int64, (classes,)),
            fingerprints=(np.uint64, (np.size(self.fingerprints),)),
            image_hashes=(np.uint64, (np.size(self.image_hashes),)),
            image_signatures=(np.int8, (len(self.image_signatures), SIGNATURE_BYTES)),
        )
        require((self.class_thresholds > 0).all(), "its class thresholds must be positive")

    @overload
    def predict(self, images: Lone, *, threshold: float = 0) -> Label | Unsure: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, images: Array, *, threshold: float = 0) -> Label | Unsure | list[Label | Unsure]: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, images: Iterable[ImageLike], *, threshold: float = 0) -> list[Label | Unsure]: ...
    def predict(
        self, images: ImageLike | Iterable[ImageLike], *, threshold: float = 0
    ) -> Label | Unsure | list[Label | Unsure]:
        """Name the class of an image, or of each of several.

        Args:
            images: a path or an array, (h, w) or (h, w, 3) RGB; or several of them.
            threshold: the least probability, 0 to 1, at which a class is named.

        Returns:
            A label, or a list of them. It is "unsure" below `threshold`, and for an image that is unlike all the
            training images.
        """
        found = self.classify(images, threshold=threshold)
        return [label for label, _ in found] if isinstance(found, list) else found.label

    @overload
    def classify(self, images: Lone, *, threshold: float = 0) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, images: Array, *, threshold: float = 0) -> Prediction | list[Prediction]: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, images: Iterable[ImageLike], *, threshold: float = 0) -> list[Prediction]: ...
    def classify(
        self, images: ImageLike | Iterable[ImageLike], *, threshold: float = 0
    ) -> Prediction | list[Prediction]:
        """Like `predict`, but each answer is a `Prediction`: the label and its probability."""
        threshold = real_number("threshold", threshold, 0, 1)
        answers = *self.labels, UNSURE if isinstance(self.labels[0], str) else Unsure()

        def answer(framed: Array) -> Prediction:
            index, score = self.decide(framed, threshold)
            return Prediction(answers[index], score)

        return self._each(answer, images)

    def stream(self, frames: Frames, *, threshold: float = 0) -> Iterator[Prediction]:
        """`classify` each frame, in order and on all cores. Of a live source it takes the newest frame each time.

        Args:
            frames: a video file, a folder, any iterable of images, or a live source as `read_video` takes it.
            threshold: as in `predict`.
        """
        return stream_frames(partial(self.classify, threshold=real_number("threshold", threshold, 0, 1)), frames)

    def probabilities(self, images: ImageLike | Iterable[ImageLike]) -> Array:
        """(n, classes) in the order of `labels`, or (classes,) for a lone image. Classes count as equally common."""
        found = self._each(lambda framed: softmax(self.framed_scores(framed)), images)
        return np.array(found).reshape(-1, len(self.labels)) if isinstance(found, list) else found

    def decide(self, framed: Array, threshold: float) -> tuple[int, float]:
        """The index and probability of the class of an image that has been through `preprocessing`.

        If unsure, the index is the number of classes.
        """
        probabilities = softmax(self._scores(vector := self._vector(framed)))
        best = int(decide(probabilities, self.class_thresholds))
        if self.familiar and not self.familiar.holds(framed, vector):
            return len(self.labels), 0.0
        return best if probabilities[best] >= threshold else len(self.labels), float(probabilities[best])

    def framed_scores(self, framed: Array) -> Array:
        """Each class's score before the softmax: the difference of two is their log odds."""
        return self._scores(self._vector(framed))

    def check_limits(self) -> None:
        super().check_limits()
        require(len(self.parts) <= MAX_PARTS, f"it has more than {MAX_PARTS} features")
        values = max(self.scorer.shape[1], *(part.max_values() for part in self.parts))
        require(values <= MAX_VALUES, f"its features give {values:,.0f} values, past the limit of {MAX_VALUES:,}")

    def describe(self) -> list[str]:
        """What the model is and how it did, as lines of text."""
        classes = zip(self.labels, self.counts, self.validation.recalls, self.class_thresholds, strict=True)
        return [
            f"Classifier: {self.method}",
            *(f"Feature: {part.feature!r}" for part in self.parts),
            *([f"Region: {','.join(map(str, self.preprocessing.region))}"] if self.preprocessing.region else []),
            *([f"Depth of 16-bit images: {describe_bits(self.bits)}"] if self.bits else []),
            f"Trained on: {self.counts.sum()} images of {self.trained_on}, with seed {self.seed}",
            f"Validation: {self.validation}",
            *(
                f"Class {label}: {count} images, recall {recall:.3f}"
                + (f", chosen from a score of {level:.3g}" if level < NO_THRESHOLD else "")
                for label, count, recall, level in classes
            ),
            *self.notes,
        ]

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.labels)} classes: {self.method}>"

    def _vector(self, framed: Array) -> Array:
        vector = np.concatenate([part.describe(framed) for part in self.parts])
        if len(vector) != self.scorer.shape[1]:
            raise HandcraftError(f"the features give {len(vector)} values, but the model scores {self.scorer.shape[1]}")
        return vector

    def _scores(self, vector: Array) -> Array:
        return self.scorer.scores(vector[None])[0].astype(float) * self.inverse_temperature

    def _each(self, judge: Callable[[Array], T], images: Any) -> T | list[T]:
        """`judge` a lone image, or each of several, after preprocessing."""

        def one(image: ImageLike) -> T:
            pixels = load_image(image, self.bits)
            try:
                return judge(self.preprocessing(pixels))
            except HandcraftError as error:
                if is_path(image):
                    raise HandcraftError(f"{image}: {error}") from None
                raise

        return parallel_map(one, list(images)) if is_batch(images) else one(images)
