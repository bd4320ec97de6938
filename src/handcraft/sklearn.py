"""Each feature and encoder as a scikit-learn transformer with the same name and settings.

>>> from sklearn.pipeline import make_pipeline
>>> from sklearn.svm import LinearSVC
>>> import handcraft.sklearn
>>> model = make_pipeline(handcraft.sklearn.HOG(cell=5), LinearSVC())
"""

import inspect
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from handcraft.core.errors import HandcraftError
from handcraft.core.registry import ENCODERS, FEATURES, tagged_class
from handcraft.encode.base import Encoder
from handcraft.features.registry import default_settings
from handcraft.kernels.buffers import Array


def _tags() -> dict[str, str]:
    """By the name of the class. Users' registered features are among them."""
    return {path.rpartition(":")[2].rpartition(".")[2]: tag for tag, path in (FEATURES | ENCODERS).items()}


__all__ = list(_tags())


def _images(X: Any) -> Any:
    images = np.asarray(X) if hasattr(X, "__array__") else X
    if isinstance(images, np.ndarray) and images.ndim == 2:
        if images.dtype.kind not in "OU" or images.shape[1] != 1:
            raise HandcraftError(f"X must hold images, not rows of numbers: reshape {images.shape} to (n, h, w)")
        images = images[:, 0]
    if isinstance(images, str) or not np.iterable(images):
        raise HandcraftError(f"X must be a sequence of images, not {X!r}")
    return images


class FeatureTransformer(TransformerMixin, BaseEstimator):
    """Turns images into rows. It learns nothing; as scikit-learn asks, settings are checked only on use."""

    feature_class: Any

    def fit(self, X: Any, y: Any = None) -> "FeatureTransformer":
        self._feature()
        return self

    def transform(self, X: Any) -> Array:
        """One row for each item of `X`: a sequence of arrays or paths, a stack of images, or a column of paths."""
        return self._feature().describe_batch(_images(X))

    def _feature(self) -> Any:
        """A setting may itself be a transformer, so that a search can reach it, as in `local__step`."""
        given = {name: getattr(self, name) for name in default_settings(self.feature_class)}
        inner = {name: value._feature() for name, value in given.items() if isinstance(value, FeatureTransformer)}
        return self.feature_class(**given | inner)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class EncoderTransformer(FeatureTransformer):
    """Learns from the images that `fit` is given, starting from `seed`. The fitted feature is `feature_`."""

    seed: int

    def fit(self, X: Any, y: Any = None) -> "EncoderTransformer":
        self.feature_ = self._feature().fit(list(_images(X)), self.seed)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.feature_.describe_batch(_images(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "feature_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        return tags


@cache
def _transformer(kind: Any) -> type[FeatureTransformer]:
    """scikit-learn reads an estimator's parameters from the signature of its `__init__`."""
    base, extra = (EncoderTransformer, {"seed": 0}) if issubclass(kind, Encoder) else (FeatureTransformer, {})
    defaults = default_settings(kind) | extra
    either = inspect.Parameter.POSITIONAL_OR_KEYWORD
    settings = [inspect.Parameter(name, either, default=value) for name, value in defaults.items()]
    signature = inspect.Signature([inspect.Parameter("self", either), *settings])

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        given = signature.bind(self, *arguments, **options)
        given.apply_defaults()
        for setting in settings:
            setattr(self, setting.name, given.arguments[setting.name])

    __init__.__dict__["__signature__"] = signature
    members = {"__init__": __init__, "__doc__": kind.__doc__, "__module__": __name__, "feature_class": kind}
    return type(kind.__name__, (base,), members)


def __getattr__(name: str) -> Any:
    if name not in _tags():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _transformer(tagged_class(_tags()[name]))


def __dir__() -> list[str]:
    return list(_tags())
