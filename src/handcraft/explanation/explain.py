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
    model: Predictor | PathLike, image: ImageLike, *, label: str | int | None = None, box: Sequence[float] | None = None
) -> Explanation:
    """Where in `image` a model, or the one that a name or path loads, sees evidence for and against its decision.

    Args:
        model: a detector, which explains its best detection, or a classifier, its answer against the runner-up.
        image: a path, or an array (h, w) or (h, w, 3).
        label: ask about this class instead.
        box: (x1, y1, x2, y2) of a place for a detector to explain, such as an object that it missed.

    Example:
        >>> hc.explain("face", "team.jpg").save("why.png")
    """
    model = as_model(model, Predictor)
    if label is not None:
        one_of("label", label := str(label), model.names)
    pixels = load_image(image, model.bits)
    require(pixels.size, "the image has no pixels")
    explanation: Explanation = dispatch("explain", model, pixels, label, box)
    return explanation
