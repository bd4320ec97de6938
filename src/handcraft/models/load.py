"""Loading a model by its bundled name or its path."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, overload

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike, is_path
from handcraft.models.base import Model
from handcraft.models.file import read_record

if TYPE_CHECKING:
    from handcraft.models.detector import Detector

M = TypeVar("M", bound=Model)
BUNDLED = Path(__file__).with_name("bundled")


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.hcm"))


@overload
def load(model: Literal["face", "person"]) -> "Detector": ...
@overload
def load(model: PathLike) -> Model: ...
@overload
def load(model: PathLike, kind: type[M]) -> M: ...
def load(model: PathLike, kind: type[Model] = Model) -> Model:
    """Load a model or an index. No code in the file is ever run.

    Args:
        model: A bundled model's name ("face", "person"), a handcraft file, or an OpenCV cascade's XML.
        kind: The class that it must have, such as `handcraft.Classifier`. Type checkers then know it too.

    Example:
        >>> hc.load("face").labels
        ('face',)
    """
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise HandcraftError(f"kind must be a class such as handcraft.Classifier, not {kind!r}")
    loaded = _read(model)
    if not isinstance(loaded, kind):
        held = f"{loaded.noun}, not {kind.noun}" if isinstance(loaded, Model) else "no model"
        raise HandcraftError(f"{model}: holds {held}")
    return loaded


def as_model(model: Model | PathLike, kind: type[M]) -> M:
    """A user's argument as a model of that kind, loaded if it is a name or a path."""
    if is_path(model):
        return load(model, kind)
    if not isinstance(model, kind):
        raise HandcraftError(f"the model must be {kind.noun}, or its name or path, not {type(model).__name__}")
    return model


def _read(model: PathLike) -> object:
    if not is_path(model):
        raise HandcraftError(f"a model is loaded from a name or a path, not from {type(model).__name__}")
    path = Path(model)
    if model in bundled_names() and not path.is_file():
        path = BUNDLED / f"{model}.hcm"
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        cause = "is a folder, not a model" if os.path.isdir(path) else "no such file"  # noqa: PTH112
        raise MissingFileError(f"{model}: {cause}; the bundled models are {', '.join(bundled_names())}")
    try:
        with path.open("rb") as stream:
            start = stream.read(9)
    except OSError as error:
        raise HandcraftError(f"{path}: cannot read: {error.strerror or error}") from error
    if start[8:] != b"{" and (b"<" in start or path.suffix.lower() == ".xml"):
        from handcraft.models.opencv_detector import read_opencv_detector

        return read_opencv_detector(path)
    loaded = read_record(path)
    return loaded.found_at(path) if isinstance(loaded, Model) else loaded
