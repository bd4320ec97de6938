"""The model file: safetensors, whose header describes a tree of records in JSON. Reading one runs no code from it.

A record is a frozen dataclass, written as {"record": its tag in `core.registry`, "fields": {...}}. Its fields may hold
arrays, other records, tuples, dictionaries and plain values. A field with a default may be absent, and one that is
renamed keeps its name in files with `field(metadata={"stored_as": ...})`. Any other change is a step in `migrations`.
"""

import dataclasses
import json
import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import MODEL
from handcraft.core.files import FileKind, PathLike, write_file
from handcraft.core.registry import TAGS, path_of, tagged_class
from handcraft.io.text import MAX_DEPTH
from handcraft.kernels.buffers import Array
from handcraft.models.migrations import FORMAT_VERSION, migrated

MAX_FILE_BYTES = 8 << 30
_LONGEST_EMPTY = 1 << 20  # an empty array of any length takes no room in the file
MAX_HEADER_BYTES = 100_000_000  # safetensors reads no more


class RootRecord:
    """The record at the root of a file."""

    def check_limits(self) -> None:
        """Refuse what is too much for a file to ask of the machine. Called on saving and on loading."""


def stored_fields(kind: Any) -> dict[str, str]:
    """The name of each field of a record's class, by its name in files."""
    return {field.metadata.get("stored_as", field.name): field.name for field in dataclasses.fields(kind) if field.init}


def write_record(record: Any, path: PathLike, kind: FileKind = MODEL) -> None:
    arrays: dict[str, Array] = {}
    try:
        _check_record(record)
        description = json.dumps(_describe(record, arrays), allow_nan=False)
        header = json.dumps(
            {"version": FORMAT_VERSION, "checksum": _checksum(description, arrays), "model": description}
        )
        _check_sizes(sum(array.nbytes for array in arrays.values()) + len(header), len(header))
        content = safetensors.numpy.save(arrays, {"handcraft": header})
    except (HandcraftError, safetensors.SafetensorError) as error:
        raise HandcraftError(f"{path}: cannot save the model: {error}") from None
    write_file(path, kind, content)


def read_record(path: PathLike) -> Any:
    try:
        _check_sizes(Path(path).stat().st_size, 0)
        with safetensors.safe_open(Path(path), "np") as file:
            text = (file.metadata() or {}).get("handcraft", "")
            require(text, "it is a safetensors file of some other program")
            header = json.loads(text)
            version = header["version"]
            require(
                version in range(1, FORMAT_VERSION + 1),
                f"its format is version {version}; upgrade handcraft to read it",
            )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dictionary)
        require(header["checksum"] == _checksum(header["model"], arrays), "it is damaged: its checksum differs")
        record = _build(json.loads(header["model"]), arrays, version, MAX_DEPTH)
        _check_record(record)
        return record
    except OSError as error:
        raise HandcraftError(f"{path}: cannot read: {error.strerror or error}") from error
    except safetensors.SafetensorError as error:
        raise HandcraftError(f"{path}: not a handcraft model, or cut short ({error})") from None
    except HandcraftError as error:
        raise HandcraftError(f"{path}: cannot load the model: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise HandcraftError(f"{path}: cannot load the model: its description is damaged ({error!r})") from None


def _check_sizes(whole: int, header: int) -> None:
    require(whole <= MAX_FILE_BYTES, f"it is past the limit of {MAX_FILE_BYTES >> 30} GB")
    require(header <= MAX_HEADER_BYTES, f"its names and settings are past the limit of {MAX_HEADER_BYTES:,} bytes")


def _check_record(record: Any) -> None:
    """The checks of a whole model, beyond those that its parts make of themselves."""
    if isinstance(record, RootRecord):
        record.check_limits()


def _check_array(array: Array) -> None:
    require(array.dtype.kind in "biu" or array.dtype in (np.float32, np.float64), f"it holds {array.dtype} values")
    require(array.size or max(array.shape) <= _LONGEST_EMPTY, "an array's shape is out of range")


def _checksum(description: str, arrays: dict[str, Array]) -> int:
    checksum = zlib.crc32(description.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _describe(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        _check_array(value)
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        kind = type(value)
        require(path_of(kind) in TAGS, f"{kind.__name__} is not registered; see handcraft.register_feature")
        fields = {stored: _describe(getattr(value, name), arrays) for stored, name in stored_fields(kind).items()}
        return {"record": TAGS[path_of(kind)], "fields": fields}
    if isinstance(value, Mapping):
        require(all(isinstance(key, str) for key in value), "a dictionary in it has keys that are not text")
        return {"entries": {key: _describe(entry, arrays) for key, entry in value.items()}}
    if isinstance(value, tuple | list):
        return [_describe(item, arrays) for item in value]
    plain = value.item() if isinstance(value, np.generic) else value
    if not (isinstance(plain, str | int | None) or (isinstance(plain, float) and math.isfinite(plain))):
        raise HandcraftError(f"it holds {value!r:.60}, but a file takes only finite numbers, text, tuples and arrays")
    return plain


def _build(value: Any, arrays: dict[str, Array], version: int, depth: int) -> Any:
    require(depth, f"its header is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return tuple([item if isinstance(item, str) else _build(item, arrays, version, depth - 1) for item in value])
    if not isinstance(value, dict):
        require(not isinstance(value, float) or math.isfinite(value), "it holds NaN or an infinite value")
        return value
    if "array" in value:
        array = arrays.pop(value["array"])  # once only, or a small file could ask for endless copies
        _check_array(array)
        return array
    if "entries" in value:
        return {key: _build(entry, arrays, version, depth - 1) for key, entry in value["entries"].items()}
    node = migrated(value, arrays, version)
    if (kind := tagged_class(node["record"])) is None:
        raise HandcraftError(
            f"it holds a {node['record']!r:.60}, which this version of handcraft does not know. "
            "If that is a feature of your own, import the module that registers it first"
        )
    names = stored_fields(kind)
    if unknown := node["fields"].keys() - names.keys():
        raise HandcraftError(f"its {node['record']} has a {min(unknown)!r:.60}; upgrade handcraft to read it")
    return kind(**{names[name]: _build(field, arrays, version, depth - 1) for name, field in node["fields"].items()})
