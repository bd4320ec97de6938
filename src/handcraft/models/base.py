"""What every kind of model has in common."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

from handcraft.core.arguments import require
from handcraft.core.files import PathLike
from handcraft.core.registry import dispatch
from handcraft.datasets.records import MAX_LABEL
from handcraft.image.depth import Bits
from handcraft.kernels.checked import Checked
from handcraft.models.file import RootRecord, write_record


class Model(Checked, RootRecord, ABC):
    """What `handcraft.load` returns: a `Detector`, a `Classifier`, an `AnomalyDetector` or an `Index`.

    A model is immutable, safe to share between threads, and can be pickled.

    Example:
        >>> model = hc.load("face")
        >>> print(*model.describe(), sep="\\n")
        >>> model.save("copy.hcm")
    """

    noun: ClassVar[str] = "a model"  # for messages

    @abstractmethod
    def describe(self) -> list[str]:
        """The lines that `handcraft inspect` prints."""

    def save(self, path: PathLike) -> None:
        """Write the model for `handcraft.load`. A file that is already there stays whole until the new one is."""
        write_record(self, path)

    def found_at(self, path: PathLike) -> Self:
        """This model, just read from `path`. One that refers to other files seeks them from there."""
        return self

    def _repr_html_(self) -> str:
        return str(dispatch("html", self))


class Predictor(Model):
    """A model that judges images, and so can be evaluated and explained."""

    noun: ClassVar[str] = "a detector or a classifier"

    if TYPE_CHECKING:  # a kind has each as a field or as a property

        @property
        def labels(self) -> tuple[str | int, ...]: ...
        @property
        def method(self) -> str: ...
        @property
        def bits(self) -> Bits: ...

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The labels as text."""
        return tuple(map(str, self.labels))

    def check_limits(self) -> None:
        require(all(len(name) <= MAX_LABEL for name in self.names), "a class name is too long")
        self.describe()  # reads all of the training record that is ever shown
