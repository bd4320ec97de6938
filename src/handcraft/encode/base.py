"""What encoders share. Settings are fitted to images, which gives a feature whose state is named float32 arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError
from handcraft.features.base import Feature
from handcraft.io.images import ImageLike, is_batch
from handcraft.kernels.buffers import Array, frozen

Shapes = dict[str, tuple[int, ...]]

_LARGEST = 1e9  # far above anything fitted, and low enough that products stay finite in float32


class Encoder(ABC):
    """A frozen dataclass of settings that must see training images before it can describe one."""

    @property
    def common_side(self) -> int | None:
        """As for a `Feature`."""
        return None

    @abstractmethod
    def max_values(self, area: int) -> float:
        """As for a `Feature`."""

    def fit(self, images: Iterable[ImageLike], seed: int = 0) -> "Fitted":
        """Learn from training images, as arrays or paths. The result depends on `seed`, never on the threads."""
        items = list(images) if is_batch(images) else []
        if not items:
            raise HandcraftError(f"{type(self).__name__}.fit needs a list of training images")
        return self.restore(self._learn(items, whole_number("seed", seed, 0)))

    @abstractmethod
    def restore(self, arrays: Mapping[str, Array]) -> "Fitted":
        """The feature whose `arrays` these are. Arrays that do not suit the settings are refused."""

    @abstractmethod
    def _learn(self, images: list[Any], seed: int) -> dict[str, Array]: ...

    def __call__(self, images: object) -> Array:
        raise HandcraftError(f"{type(self).__name__} is not fitted: use the feature that .fit(images) returns")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Fitted(Feature):
    """An encoder with what it learned. It is immutable, and can be saved, pickled and shared between threads."""

    settings: Encoder
    arrays: Mapping[str, Array]  # all that was learned: `settings.restore(arrays)` gives this feature again

    def __init__(self, settings: Encoder, arrays: Mapping[str, Array], shapes: Shapes) -> None:
        if set(arrays) != set(shapes):
            raise HandcraftError(f"{type(settings).__name__} needs the arrays {sorted(shapes)}, not {sorted(arrays)}")
        checked = {name: _checked(name, arrays[name], shape) for name, shape in shapes.items()}
        vars(self).update(settings=settings, arrays=MappingProxyType(checked))

    @property
    @abstractmethod
    def length(self) -> int:
        """The number of values in any image's vector."""

    def max_values(self, area: int) -> float:
        return self.settings.max_values(area)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.settings.restore, (dict(self.arrays),)

    def __repr__(self) -> str:
        return f"<fitted {self.settings!r}>"


def _checked(name: str, given: Array, shape: tuple[int, ...]) -> Array:
    array = np.asarray(given)
    if array.shape != shape or array.dtype.kind != "f":
        raise HandcraftError(f"the array {name} must be floats of shape {shape}, not {array.dtype} {array.shape}")
    if not (abs(array) < _LARGEST).all():
        raise HandcraftError(f"the array {name} holds NaN or huge values")
    return frozen(array.astype(np.float32))


def unit(vectors: Array) -> Array:
    """Each vector along the last axis at length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, 1e-12)


def signed_root(values: Array) -> Array:
    """Damps bursts: a pattern that repeats across the image should not drown the rest."""
    return np.copysign(np.sqrt(abs(values)), values)
