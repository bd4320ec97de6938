"""What a classifier's page shows, and the advice that follows from it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from handcraft.evaluation.classes import ClassifierEvaluation
from handcraft.models.classifier import NO_THRESHOLD, Classifier
from handcraft.report.gallery import Exhibit, gallery

_WIDEST_MATRIX = 40
_SURE, _LARGE_DROP, _FEW_IMAGES = 0.9, 0.05, 100
_REMEDIES = {
    "shift": "Fix the camera, or add shifted images.",
    "rotation": "Hold the parts at one angle, or add turned images.",
    "blur": "Lock the focus, or add blurred images.",
    "noise": "Use more light and less gain, or add noisy images.",
}
_LIGHT_REMEDY = "Keep the light steady, or add images taken under other light."


def classifier_page(result: ClassifierEvaluation) -> tuple[str, dict[str, Any]]:
    wrong = result.confusion * (1 - np.eye(len(result.labels), dtype=int))
    places = sorted(np.argwhere(wrong).tolist(), key=lambda at: -wrong[at[0], at[1]])[:20]
    pairs = [(result.labels[row], result.labels[column], int(wrong[row, column])) for row, column in places]
    bits = result.model.bits if result.model else None
    exhibits = [
        Exhibit(example.image, bits, example.name, f"{example.label}, taken for {predicted} at {score:.2f}")
        for example, predicted, score in result.mistakes
    ]
    return "classifier.html", {
        "matrix": result.confusion.tolist() if len(result.labels) <= _WIDEST_MATRIX else None,
        "pairs": pairs,
        "mistakes": gallery(exhibits),
        "advice": list(_advice(result, pairs)),
    }


def _advice(result: ClassifierEvaluation, pairs: Sequence[tuple[object, object, int]]) -> Iterator[str]:
    if sure := sum(mistake.score >= _SURE for mistake in result.mistakes):
        yield f"Check the labels of the mistakes that score {_SURE} or more ({sure}): such labels are often wrong."
    if unsure := result.unsure.sum():
        yield f"{unsure} images got no class. If they are ordinary, add images like them to training."
    if pairs:
        label, other, count = pairs[0]
        yield f"Add training images of {label} and {other}: the first is taken for the second most often ({count})."
    weakest = min(result.recalls, key=result.recalls.__getitem__)
    model = result.model if isinstance(result.model, Classifier) else None
    if result.recalls[weakest] < result.mean_accuracy - _LARGE_DROP:
        favoured = (
            model and dict(zip(model.labels, model.class_thresholds, strict=True)).get(weakest, NO_THRESHOLD) <= 1
        )
        remedy = (
            "Add images of it, or raise its --recall." if favoured else "If missing it is costly, train with --recall."
        )
        yield f"{weakest} has a recall of {result.recalls[weakest]:.3f}. {remedy}"
    for change, accuracy in sorted(result.robustness.items(), key=lambda pair: pair[1])[:3]:
        if accuracy < result.accuracy - _LARGE_DROP:
            remedy = _REMEDIES.get(change, _LIGHT_REMEDY)
            if (
                change == "shift"
                and model
                and "lbp" not in model.method.lower()
                and any(part.size for part in model.parts)
            ):
                remedy += " Or use a feature without layout, such as --method lbp."
            yield f"Accuracy falls to {accuracy:.3f} with {change}. {remedy}"
    if model and model.validation.mean_accuracy > result.mean_accuracy + 2 * _LARGE_DROP:
        yield (
            f"Validation promised a mean recall of {model.validation.mean_accuracy:.3f}. Either these images differ "
            "from the training images, or those held near copies: name their sources with --groups."
        )
    if empty := [label for label in result.labels if label not in result.recalls]:
        yield f"Add test images of the classes that have none: {', '.join(map(str, empty))}."
    if (images := result.images) < _FEW_IMAGES:
        yield f"Test on more images: with {images}, each one moves the accuracy by {1 / images:.3f}."
