"""The features by name, for the command line and scikit-learn. Each is imported only when it is asked for."""

import dataclasses
from typing import Any

import handcraft
from handcraft.core.arguments import one_of

FEATURES = {
    "hog": "HOG",
    "lbp": "LBP",
    "color": "ColorHistogram",
    "haar": "Haar",
    "sift": "DenseSIFT",
    "textons": "Textons",
}


def feature_class(name: str) -> Any:
    """The class with that short name or class name, in any case."""
    names = {**{title.lower(): title for title in FEATURES.values()}, **FEATURES}
    if name.lower() not in names:
        one_of("the feature", name, FEATURES)
    return getattr(handcraft, names[name.lower()])


def default_settings(kind: Any) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(kind) if field.init}
