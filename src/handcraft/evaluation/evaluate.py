"""`evaluate`. Each kind of model names its own function in `core.registry`."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict, Unpack, overload

from handcraft.core.errors import HandcraftWarning
from handcraft.core.files import PathLike
from handcraft.core.registry import dispatch
from handcraft.datasets.dataset import Dataset
from handcraft.datasets.records import class_name
from handcraft.evaluation.boxes import DetectorEvaluation, checked_iou
from handcraft.evaluation.reportable import Reportable
from handcraft.evaluation.request import Request
from handcraft.image.depth import overriding
from handcraft.io.images import ImageLike
from handcraft.models.base import Predictor
from handcraft.models.load import as_model

if TYPE_CHECKING:
    from handcraft.evaluation.anomalies import AnomalyEvaluation
    from handcraft.evaluation.classes import ClassifierEvaluation
    from handcraft.models.anomaly_detector import AnomalyDetector
    from handcraft.models.classifier import Classifier
    from handcraft.models.detector import Detector

Data = PathLike | Dataset | Iterable[ImageLike] | tuple[Iterable[ImageLike], Iterable[object]]
Labels = Iterable[object] | None


class Options(TypedDict, total=False):
    iou: float
    threshold: float | None
    min_size: float | None
    max_size: float | None
    label: str | Sequence[str] | None
    bits: int | None


@overload
def evaluate(model: "Detector", data: Data, labels: None = None, **options: Unpack[Options]) -> DetectorEvaluation: ...
@overload
def evaluate(
    model: "Classifier", data: Data, labels: Labels = None, **options: Unpack[Options]
) -> "ClassifierEvaluation": ...
@overload
def evaluate(
    model: "AnomalyDetector", data: Data, labels: Labels = None, **options: Unpack[Options]
) -> "AnomalyEvaluation": ...
@overload
def evaluate(
    model: Predictor | PathLike, data: Data, labels: Labels = None, **options: Unpack[Options]
) -> Reportable: ...
def evaluate(
    model: Predictor | PathLike,
    data: Data,
    labels: Labels = None,
    *,
    iou: float = 0.5,
    threshold: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    label: str | Sequence[str] | None = None,
    bits: int | None = None,
) -> Reportable:
    """Score a model on labelled images.

    Args:
        model: a model, or the name or path of one.
        data: what that kind of model is trained on. If it has splits, its test split is used.
        labels: one for each image, if `data` is a list of images.
        iou: the overlap with an object of its class at which a detection is right.
        threshold: as in `detect` or `classify`. Precision, recall, counts and accuracy are taken at it.
        min_size: as in `detect`.
        max_size: as in `detect`.
        label: the only class, or classes, to score.
        bits: the depth of 16-bit files, in place of the model's.

    Returns:
        The model's kind of evaluation, such as a `DetectorEvaluation` or a `ClassifierEvaluation`. If some images are
        near-copies of the model's training images, its `without_near_copies` scores the others alone. Whatever was
        repaired, left out or makes the figures doubtful is given as a `HandcraftWarning`, and kept in `notes`.

    Example:
        ```python
        result = hc.evaluate("knots.hcm", "knots-test/")
        result.average_precision, result.summary()
        ```
    """
    iou, loaded = checked_iou(iou), as_model(model, Predictor)
    if bits is not None:
        loaded = replace(loaded, bits=overriding(bits))  # type: ignore[type-var]
    wanted = () if label is None else label if isinstance(label, Iterable) and not isinstance(label, str) else [label]
    request = Request(data, labels, iou, threshold, min_size, max_size, tuple(map(class_name, wanted)), bits)
    result: Reportable = dispatch("evaluate", loaded, request)
    for note in result.notes:
        warnings.warn(note, HandcraftWarning, stacklevel=2)
    return result
