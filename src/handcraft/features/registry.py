"""The features by name, for the command line and scikit-learn. Each is imported only when it is asked for."""

import dataclasses
import inspect
from typing import Any

from handcraft.core.arguments import one_of
from handcraft.core.registry import FEATURES as FEATURES
from handcraft.core.registry import tagged_class


def feature_class(name: str) -> Any:
    """The class with that tag or class name, in any case."""
    tags = {path.rpartition(":")[2].lower(): tag for tag, path in FEATURES.items()} | {tag: tag for tag in FEATURES}
    one_of("the feature", tag := tags.get(name.lower(), name), FEATURES)
    return tagged_class(tag)


def default_settings(kind: Any) -> dict[str, Any]:
    """`inspect.Parameter.empty` for a setting that has no default."""
    made = {each.name: each.default_factory() for each in dataclasses.fields(kind) if callable(each.default_factory)}
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()} | made
