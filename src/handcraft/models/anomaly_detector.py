"""A model that knows what good parts look like, and finds where an image differs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from handcraft.anomaly.bank import PatchBank
from handcraft.anomaly.cells import STEP
from handcraft.anomaly.columns import OCTAVES, image_columns
from handcraft.anomaly.framing import Framing, View
from handcraft.anomaly.judge import Judge
from handcraft.anomaly.result import LABEL, Inspection, to_scores
from handcraft.core.arguments import real_number, require, settle
from handcraft.detect.source import Source
from handcraft.image.depth import Bits, check_bits, describe_bits
from handcraft.io.frames import Frames, stream_frames
from handcraft.io.images import ImageLike, load_image
from handcraft.kernels.buffers import Array
from handcraft.models.base import Predictor
from handcraft.models.training_record import TrainingRecord

MOST_EXAMPLES = 16


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AnomalyDetector(Predictor):
    """Finds flaws, as `train_anomaly` taught it. It is immutable, safe to share between threads, and can be pickled.

    Example:
        >>> model = hc.train_anomaly("good/")
        >>> result = model.detect("part.png")
        >>> result.score, result.anomalous, result.boxes
    """

    noun: ClassVar[str] = "an anomaly detector"

    framing: Framing
    banks: tuple[PatchBank, ...]  # one for each octave
    judge: Judge
    threshold: float = 0.5
    bits: Bits = None
    examples: tuple[Array, ...] = ()  # a few good views as JPEG files, for `explain`
    left_out: tuple[str, ...] = ()  # the training images that looked flawed
    training: TrainingRecord = field(default_factory=TrainingRecord)
    image_hashes: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    image_signatures: Array = field(default_factory=lambda: np.zeros((0, 128), np.int8))

    def __post_init__(self) -> None:
        settle(self, banks=tuple(self.banks), examples=tuple(self.examples), left_out=tuple(self.left_out))
        settle(self, bits=check_bits(self.bits), threshold=real_number("threshold", self.threshold, 0, 1))
        parts = [(self.framing, Framing), (self.judge, Judge), (self.training, TrainingRecord)]
        parts += [(bank, PatchBank) for bank in self.banks] + [(name, str) for name in self.left_out]
        require(len(self.banks) == OCTAVES and all(isinstance(*pair) for pair in parts), "a part of it is damaged")
        self._check_grids()
        files = all(isinstance(each, np.ndarray) and each.dtype == np.uint8 for each in self.examples)
        require(files and len(self.examples) <= MOST_EXAMPLES, "its examples are damaged")
        self._freeze(image_hashes=(np.uint64, (len(self.image_hashes),)))
        self._freeze(image_signatures=(np.int8, (len(self.image_signatures), 128)))

    def _check_grids(self) -> None:
        """What is kept for each place must fit every view."""
        width, height = self.framing.window or self.framing.size
        fixed = self.framing.stretches or self.framing.window
        grids = [(octave, bank.spreads) for octave, bank in enumerate(self.banks) if bank.spreads.size]
        for octave, grid in grids + ([(1, self.judge.attention.most)] if self.judge.attention else []):
            shape = tuple(-(-(side >> octave) // STEP) for side in (height, width))
            require(fixed and grid.shape == shape, "what it keeps of each place does not fit its view")

    @property
    def labels(self) -> tuple[str, ...]:
        """The label of its boxes."""
        return (LABEL,)

    @property
    def method(self) -> str:
        return "nearest patch"

    def detect(self, image: ImageLike, *, threshold: float | None = None) -> Inspection:
        """Judge one image.

        Args:
            image: a path, or an array that is grey (h, w) or RGB (h, w, 3).
            threshold: the least score of an anomaly, from 0 to 1. By default the model's own, 0.5.

        Returns:
            Its `score`, whether it is `anomalous`, a `map` (h, w) of scores, and `boxes` (n, 4) around the flaws.

        Example:
            >>> model.detect("part.png").anomalous
        """
        least, pixels = self.checked_threshold(threshold), load_image(image, self.bits)
        require(pixels.size, "the image has no pixels")
        view = self.framing.view(pixels)
        levels = self.levels(view)
        score = float(to_scores(levels.max()))
        size = pixels.shape[1], len(pixels)
        return Inspection(score, score >= least, least, size, levels, view.to_image, Source(image, pixels))

    def stream(self, frames: Frames, *, threshold: float | None = None) -> Iterator[Inspection]:
        """`detect` in each frame of a video file, a folder or any iterable of images: in order, on all cores."""
        return stream_frames(partial(self.detect, threshold=self.checked_threshold(threshold)), frames)

    def checked_threshold(self, threshold: float | None) -> float:
        """The caller's, or the model's own."""
        return self.threshold if threshold is None else real_number("threshold", threshold, 0, 1)

    def levels(self, view: View) -> Array:
        """How far each place of a view lies above the trained threshold."""
        columns = image_columns(self.banks, self.framing.cells(view.planes))
        return self.judge.mixed(self.judge.signs(columns, view.seen))

    def describe(self) -> list[str]:
        """The lines that `handcraft inspect` prints."""
        record, patches = self.training, sum(len(bank.patches) for bank in self.banks)
        lines = [f"Anomaly detector: {patches:,} good patches on {OCTAVES} octaves; threshold {self.threshold:g}"]
        if region := self.framing.region:
            lines.append(f"Region: {','.join(map(str, region))}")
        if self.bits:
            lines.append(f"Images: {describe_bits(self.bits)}")
        if record.images:
            known = f" and {record.objects:,} flawed" * bool(record.objects)
            lines.append(f"Trained on {record.data}: {record.images:,} good{known} images; seed {record.seed}")
        return [*lines, *record.verdict.splitlines()]

    def __repr__(self) -> str:
        return f"<AnomalyDetector from {self.training.images} good images>"
