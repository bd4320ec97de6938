"""The errors and warnings that users see."""

import importlib
from typing import Any

from handcraft.core.addresses import without_passwords


class HandcraftError(ValueError):
    """Bad input. The message names the file or argument, and the cause.

    Example:
        >>> try:
        ...     hc.read_image("no-such.png")
        ... except hc.HandcraftError as error:
        ...     print(error)
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(without_passwords(str(message)))  # an address may have been given in place of any file


class MissingFileError(HandcraftError, FileNotFoundError):
    """A file or folder that does not exist."""


class HandcraftWarning(UserWarning):
    """Something was repaired, left out or looks wrong, and the work went on.

    Example:
        >>> import warnings
        >>> warnings.simplefilter("always", hc.HandcraftWarning)
    """


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A library that only one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HandcraftError(f'{purpose} needs the extra `{extra}`: pip install ".[{extra}]" ({error})') from None
