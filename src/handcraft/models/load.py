"""Loading a model by its bundled name or its path."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike
from handcraft.models.file import read_record

if TYPE_CHECKING:
    from handcraft.models.detector import Detector

BUNDLED = Path(__file__).with_name("bundled")


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.hcm"))


def load(model: PathLike) -> Any:
    """Load a bundled model by name ("face", "person"), a handcraft model file, or an OpenCV cascade's XML."""
    if not isinstance(model, str | os.PathLike):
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
    if not hasattr(loaded, "save"):
        raise HandcraftError(f"{path}: holds no model")
    return loaded.found_at(path) if hasattr(loaded, "found_at") else loaded  # an index finds its images from there


def load_detector(model: PathLike) -> "Detector":
    from handcraft.models.detector import Detector

    if not isinstance(loaded := load(model), Detector):
        raise HandcraftError(f"{model}: this is a {type(loaded).__name__.lower()} file, not a detector")
    return loaded
