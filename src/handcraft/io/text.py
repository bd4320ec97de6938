"""Reading the bytes, text and numbers of annotation files, with errors that name the file."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError, MissingFileError
from handcraft.core.files import PathLike

MAX_BYTES = 4 << 30
MAX_DEPTH = 64  # of nesting in XML, YAML and a model's header


def check_size(path: PathLike, limit: int) -> None:
    if (size := Path(path).stat().st_size) > limit:
        raise HandcraftError(f"{path}: it has {size:,} bytes, past the limit of {limit >> 20:,} MB for such a file")


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    try:
        check_size(path, limit)
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file") from None
    except OSError as error:
        raise HandcraftError(f"{path}: cannot read: {error.strerror or error}") from error


def read_text(path: Path) -> str:
    try:
        content = read_bytes(path)  # PowerShell and Excel write UTF-16
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise HandcraftError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the stripped text of each line that is neither blank nor a comment."""
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if line and not line.startswith("#"):
            yield f"{path}, line {number}", line


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except RecursionError:
        raise HandcraftError(f"{path}: its JSON is nested too deep") from None
    except ValueError as error:
        raise HandcraftError(f"{path}: not valid JSON: {error}") from None


def json_objects(path: Path, content: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = content.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise HandcraftError(f'{path}: "{key}" must be a list of objects')
    return entries


def finite_numbers(values: Iterable[Any]) -> list[float]:
    """`values` as floats. The error names the value, and the caller adds the place."""
    numbers = []
    for value in values:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            raise HandcraftError("a number is missing" if value in (None, "") else f"{value!r:.40} is not a number")
        numbers.append(number)
    return numbers


def is_set(flag: Any) -> bool:
    """Whether a flag such as `difficult` is on, however it is spelled."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")
