"""The evidence for a decision on one image."""

from collections.abc import Sequence

from handcraft.core.arguments import one_of, require
from handcraft.core.files import PathLike
from handcraft.core.registry import dispatch
from handcraft.explanation.result import Explanation
from handcraft.io.images import ImageLike, load_image
from handcraft.models.base import Predictor
from handcraft.models.load import as_model


def explain(
    model: Predictor | PathLike, image: ImageLike, *, label: str | None = None, box: Sequence[float] | None = None
) -> Explanation:
    """Where in `image` a model, or the one that a name or path loads, sees evidence for and against its decision.

    A detector explains its best detection, or the place `box` (x1, y1, x2, y2), such as an object that it missed.
    A classifier explains its answer against the runner-up. `label` asks about that class instead.
    """
    model = as_model(model, Predictor)
    if label is not None:
        one_of("label", label, model.labels)
    pixels = load_image(image, model.bits)
    require(pixels.size, "the image has no pixels")
    explanation: Explanation = dispatch("explain", model, pixels, label, box)
    return explanation
