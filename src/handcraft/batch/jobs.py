"""What is done to each image. Jobs and their answers can be pickled, so that another machine can do them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.files import is_path
from handcraft.detect.detections import Detections
from handcraft.image.smooth_resize import smooth_resize
from handcraft.io.images import load_image
from handcraft.io.picture_writer import encode_picture
from handcraft.kernels.buffers import Array

if TYPE_CHECKING:
    from handcraft.features.base import Feature
    from handcraft.models.classifier import Classifier
    from handcraft.models.detector import Detector

Fields = dict[str, Any]


class Answer(NamedTuple):
    fields: Fields
    size: tuple[int, int] = (0, 0)  # of the upright image
    picture: bytes | Array | None = None  # an image's as a file, and a frame's as pixels


@dataclass(frozen=True)
class Detect:
    model: "Detector"
    threshold: float | None
    min_size: float | None
    max_size: float | None
    draw: bool

    def __call__(self, image: Any) -> Answer:
        pixels = load_image(image, self.model.bits)
        found = self.model.detect(pixels, threshold=self.threshold, min_size=self.min_size, max_size=self.max_size)
        picture = _picture(image, pixels, found) if self.draw else None
        return Answer({"detections": found.records()}, (pixels.shape[1], len(pixels)), picture)


@dataclass(frozen=True)
class Classify:
    model: "Classifier"
    threshold: float
    draw: bool

    def __call__(self, image: Any) -> Answer:
        pixels = load_image(image, self.model.bits)
        try:
            label, score = self.model.classify(pixels, threshold=self.threshold)
        except HandcraftError as error:
            raise HandcraftError(f"{image}: {error}" if is_path(image) else str(error)) from None
        size, picture = (pixels.shape[1], len(pixels)), None
        if self.draw:
            x, y, width, height = self.model.preprocessing.region or (0, 0, *size)
            judged = Detections(np.array([x, y, x + width - 1, y + height - 1]), np.array(score), np.array(label))
            picture = _picture(image, pixels, judged)
        return Answer({"label": label, "score": score}, size, picture)


@dataclass(frozen=True)
class Describe:
    feature: "Feature"
    size: tuple[int, int] | None

    def __call__(self, image: Any) -> Array:
        return self.feature(smooth_resize(load_image(image), self.size) if self.size else image)


def _picture(image: Any, pixels: Array, found: Detections) -> bytes | Array:
    from handcraft.report.draw import draw_detections

    picture = draw_detections(pixels, found)
    return encode_picture(picture, image) if is_path(image) else np.asarray(picture)
