"""A picture of what a model learned."""

from collections.abc import Iterable

from PIL import Image

from handcraft.core.files import PathLike
from handcraft.core.registry import dispatch
from handcraft.io.images import ImageLike
from handcraft.models.base import Model, Predictor
from handcraft.models.load import as_model
from handcraft.report.panels import lay_out


def draw_model(model: Model | PathLike, images: Iterable[ImageLike] = ()) -> Image.Image:
    """Draw a detector's templates, or a classifier's weights.

    Args:
        model: a model, or its name or path.
        images: a folder or a list, in which to seek the patches behind visual words: a model keeps no pixels.

    Example:
        >>> hc.draw_model("face").save("learned.png")
    """
    return lay_out(list(dispatch("draw_model", as_model(model, Predictor), images)))
