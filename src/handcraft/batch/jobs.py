"""What is done to each image. Jobs and their answers can be pickled, so that another machine can do them.

`handcraft detect` takes any kind of model that has a `detect_job` in `core.registry`: a function from the model and
`DetectOptions` to a `ModelJob`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.core.files import is_path
from handcraft.detect.detections import Detections
from handcraft.image.depth import overriding
from handcraft.image.smooth_resize import smooth_resize
from handcraft.io.images import ImageLike, load_image
from handcraft.io.picture_writer import encode_picture
from handcraft.kernels.buffers import Array

if TYPE_CHECKING:
    from handcraft.features.base import Feature
    from handcraft.models.base import Predictor
    from handcraft.models.classifier import Classifier
    from handcraft.models.detector import Detector

Fields = dict[str, Any]
SIDES = ("x1", "y1", "x2", "y2")
POSE = ("angle", *(f"corner{number}_{axis}" for number in range(1, 5) for axis in "xy"))


class Answer(NamedTuple):
    fields: Fields
    size: tuple[int, int] = (0, 0)  # of the upright image
    picture: bytes | Array | None = None  # an image's as a file, and a frame's as pixels


class Job(ABC):
    """Gives the fields of an image's JSON line, and says how they make a table."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """Those after the image's name."""

    @property
    def labels(self) -> tuple[str, ...]:
        return ()

    @property
    def finds_boxes(self) -> bool:
        """Whether its lines have `detections`, which can become annotations."""
        return False

    def rows(self, fields: Fields) -> list[Fields]:
        """The cells of each row, by column."""
        return [fields]

    @abstractmethod
    def __call__(self, image: ImageLike) -> Answer: ...


@dataclass(frozen=True, kw_only=True)
class ModelJob(Job):
    """Reads an image as its model asks, and draws the result if `draws`."""

    model: "Predictor"
    draws: bool

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.model.labels))

    @abstractmethod
    def judge(self, pixels: Array) -> tuple[Fields, Image.Image | None]:
        """The fields, and the picture if one is wanted."""

    def __call__(self, image: ImageLike) -> Answer:
        pixels = load_image(image, self.model.bits)
        try:
            fields, picture = self.judge(pixels)
        except HandcraftError as error:
            raise HandcraftError(f"{image}: {error}" if is_path(image) else str(error)) from None
        if picture is None:
            return Answer(fields, (pixels.shape[1], len(pixels)))
        drawn = encode_picture(picture, str(image)) if is_path(image) else np.asarray(picture)
        return Answer(fields, (pixels.shape[1], len(pixels)), drawn)

    def picture(self, pixels: Array, found: Detections, *, count: bool = True) -> Image.Image | None:
        if not self.draws:
            return None
        from handcraft.report.draw import draw_detections

        return draw_detections(pixels, found, count=count)


@dataclass(frozen=True)
class DetectOptions:
    threshold: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    region: tuple[int, int, int, int] | None = None  # x, y, width and height
    count: bool = False


@dataclass(frozen=True, kw_only=True)
class Detect(ModelJob):
    model: "Detector"
    options: DetectOptions

    @property
    def columns(self) -> tuple[str, ...]:
        return ("label", "count") if self.options.count else ("label", "score", *SIDES, *POSE * self.model.turns)

    @property
    def finds_boxes(self) -> bool:
        return True

    def rows(self, fields: Fields) -> list[Fields]:
        if self.options.count:
            return [{"label": label, "count": count} for label, count in fields["counts"].items()]
        return list(map(_cells, fields["detections"]))

    def judge(self, pixels: Array) -> tuple[Fields, Image.Image | None]:
        asked = self.options
        found = self.model.detect(pixels, threshold=asked.threshold, min_size=asked.min_size, max_size=asked.max_size)
        found = _inside(found, asked.region, pixels) if asked.region else found
        fields: Fields = {"detections": found.records()}
        if asked.count:
            fields["counts"] = {label: int((found.labels == label).sum()) for label in self.labels}
        return fields, self.picture(_dimmed_outside(pixels, asked.region) if self.draws else pixels, found)


def detect_job(model: "Detector", options: DetectOptions, draws: bool) -> Detect:
    model.check_options(options.threshold, options.min_size, options.max_size)
    require(not options.region or min(options.region[2:]), "--region needs a width and a height above 0")
    return Detect(model=model, options=options, draws=draws)


def _inside(found: Detections, region: tuple[int, int, int, int], pixels: Array) -> Detections:
    """By their centres, so that neighbouring regions count an object on their border once."""
    (x, y, width, height), (rows, columns) = region, pixels.shape[:2]
    require(x < columns and y < rows, f"--region lies outside the image, which is {columns}x{rows}")
    centres = found.corners.mean(axis=1)
    return found[((centres >= (x, y)) & (centres < (x + width, y + height))).all(axis=1)]


def _dimmed_outside(pixels: Array, region: tuple[int, int, int, int] | None) -> Array:
    if region is None:
        return pixels
    (x, y, width, height), dimmed = region, pixels // 2
    dimmed[y : y + height, x : x + width] = pixels[y : y + height, x : x + width]
    return dimmed


def _cells(found: Fields) -> Fields:
    pose = [found["angle"], *(part for corner in found["corners"] for part in corner)] if "corners" in found else []
    return found | dict(zip(SIDES + POSE, found["box"] + pose, strict=False))


@dataclass(frozen=True, kw_only=True)
class Classify(ModelJob):
    model: "Classifier"
    threshold: float

    @property
    def columns(self) -> tuple[str, ...]:
        return "label", "score"

    def judge(self, pixels: Array) -> tuple[Fields, Image.Image | None]:
        label, score = self.model.classify(pixels, threshold=self.threshold)
        x, y, width, height = self.model.preprocessing.region or (0, 0, pixels.shape[1], len(pixels))
        judged = Detections(np.array([x, y, x + width - 1, y + height - 1]), np.array(score), np.array(str(label)))
        return {"label": str(label), "score": score}, self.picture(pixels, judged, count=False)


@dataclass(frozen=True)
class Describe:
    feature: "Feature"
    size: tuple[int, int] | None
    bits: int | None

    def __call__(self, image: ImageLike) -> Answer:
        image = load_image(image, overriding(self.bits)) if self.size or self.bits else image
        return Answer({"vector": self.feature(smooth_resize(np.asarray(image), self.size) if self.size else image)})
