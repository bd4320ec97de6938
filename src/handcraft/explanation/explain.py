"""The evidence for a decision on one image."""

from collections.abc import Sequence
from typing import Any

from handcraft.core.arguments import one_of, require
from handcraft.evaluation.loaded import loaded_model
from handcraft.explanation.result import Explanation
from handcraft.io.images import ImageLike, load_image


def explain(
    model: Any, image: ImageLike, *, label: str | None = None, box: Sequence[float] | None = None
) -> Explanation:
    """Where in `image` a model, or the one that a name or path loads, sees evidence for and against its decision.

    A detector explains its best detection, or the place `box` (x1, y1, x2, y2), such as an object that it missed.
    A classifier explains its answer against the runner-up. `label` asks about that class instead.
    """
    model = loaded_model(model)
    if label is not None:
        one_of("label", label, model.labels)
    pixels = load_image(image, model.bits)
    require(pixels.size, "the image has no pixels")
    if hasattr(model, "detect"):
        from handcraft.explanation.detection import explain_detection

        return explain_detection(model, pixels, label, box)
    from handcraft.explanation.classification import explain_class

    require(box is None, "box is for detectors; a classifier judges the whole image")
    return explain_class(model, pixels, label)
