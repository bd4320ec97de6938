"""Checking where a model is to be written, before the work of training it."""

from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.core.files import check_writable
from handcraft.models.file import read_record


def check_model_path(path: Path) -> None:
    """A model replaces only an earlier model: any other file may be the annotations, or one of the images."""
    check_writable(path)
    if path.is_file() and path.stat().st_size and path.suffix.lower() != ".hcm":
        try:
            read_record(path)
        except HandcraftError:
            raise HandcraftError(
                f"{path}: exists and is not a handcraft model; give the model a file of its own, such as model.hcm"
            ) from None
