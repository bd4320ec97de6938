"""A model argument, which may be a name or a path."""

import os
from typing import Any

from handcraft.core.errors import HandcraftError


def loaded_model(model: Any) -> Any:
    if isinstance(model, str | os.PathLike):
        from handcraft.models.load import load

        model = load(model)
    if not hasattr(model, "detect") and not hasattr(model, "classify"):
        raise HandcraftError(
            f"the model must be a detector or a classifier, or its name or path, not {type(model).__name__}"
        )
    return model
