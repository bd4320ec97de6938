"""A picture of what a model learned."""

from collections.abc import Iterable
from typing import Any

from PIL import Image

from handcraft.evaluation.loaded import loaded_model
from handcraft.io.images import ImageLike
from handcraft.report.panels import lay_out


def draw_model(model: Any, images: Iterable[ImageLike] = ()) -> Image.Image:
    """Draw a detector's templates, or a classifier's weights.

    A model keeps no pixels, so the patches behind visual words are sought in `images`: a folder or a list.
    """
    model = loaded_model(model)
    if hasattr(model, "detect"):
        from handcraft.report.learned_templates import detector_rows

        return lay_out(list(detector_rows(model)))
    from handcraft.report.learned_classes import classifier_rows

    return lay_out(list(classifier_rows(model, images)))
