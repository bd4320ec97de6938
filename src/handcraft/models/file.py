"""The model file: safetensors, whose header describes a tree of records in JSON. Reading one runs no code from it.

A record is a frozen dataclass, written as {"record": its class's name, "fields": {...}}. Its fields may hold arrays,
other records, tuples, dictionaries and plain values. So class and field names are part of the format.
"""

import dataclasses
import importlib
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
from handcraft.core.files import PathLike, replacing
from handcraft.datasets.records import MAX_LABEL
from handcraft.io.text import MAX_DEPTH
from handcraft.kernels.buffers import Array
from handcraft.models.demands import check_classifier
from handcraft.models.records import RECORD_MODULES, RENAMED

FORMAT_VERSION = 1
MAX_FILE_BYTES = 8 << 30
_LONGEST_EMPTY = 1 << 20  # an empty array of any length takes no room in the file
MAX_HEADER_BYTES = 100_000_000  # safetensors reads no more


def write_record(record: Any, path: PathLike) -> None:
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
    with replacing(path) as stream:
        stream.write(content)


def read_record(path: PathLike) -> Any:
    try:
        _check_sizes(Path(path).stat().st_size, 0)
        with safetensors.safe_open(Path(path), "np") as file:
            text = (file.metadata() or {}).get("handcraft", "")
            require(text, "it is a safetensors file of some other program")
            header = json.loads(text)
            version = header["version"]
            require(version == FORMAT_VERSION, f"its format is version {version}; upgrade handcraft to read it")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dictionary)
        require(header["checksum"] == _checksum(header["model"], arrays), "it is damaged: its checksum differs")
        record = _build(json.loads(header["model"]), arrays, MAX_DEPTH)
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
    require(all(len(label) <= MAX_LABEL for label in getattr(record, "labels", ())), "a class name is too long")
    if hasattr(record, "parts"):
        check_classifier(record)
    if hasattr(record, "training"):
        record.describe()  # the training record is free in form, and this reads all of it that is ever shown


def _checksum(description: str, arrays: dict[str, Array]) -> int:
    checksum = zlib.crc32(description.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _describe(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        kind = type(value).__name__
        require(RECORD_MODULES.get(kind) == type(value).__module__, f"a {kind} cannot be saved in a model file")
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        return {"record": kind, "fields": {name: _describe(getattr(value, name), arrays) for name in fields}}
    if isinstance(value, Mapping):
        return {"entries": {key: _describe(entry, arrays) for key, entry in value.items()}}
    if isinstance(value, tuple | list):
        return [_describe(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _build(value: Any, arrays: dict[str, Array], depth: int) -> Any:
    require(depth, f"its header is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return tuple([item if isinstance(item, str) else _build(item, arrays, depth - 1) for item in value])
    if not isinstance(value, dict):
        require(not isinstance(value, float) or math.isfinite(value), "it holds NaN or an infinite value")
        return value
    if "array" in value:
        array = arrays.pop(value["array"])  # once only, or a small file could ask for endless copies
        require(array.dtype.kind in "biu" or array.dtype in (np.float32, np.float64), f"it holds {array.dtype} values")
        require(array.size or max(array.shape) <= _LONGEST_EMPTY, "an array's shape is out of range")
        return array
    if "entries" in value:
        return {key: _build(entry, arrays, depth - 1) for key, entry in value["entries"].items()}
    kind = RENAMED.get(value["record"]) or value["record"]
    require(kind in RECORD_MODULES, f"it holds a {kind}, which this version of handcraft does not know")
    record = getattr(importlib.import_module(RECORD_MODULES[kind]), kind)
    return record(
        **{RENAMED.get(name, name): _build(field, arrays, depth - 1) for name, field in value["fields"].items()}
    )
