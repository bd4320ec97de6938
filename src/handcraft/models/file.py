"""The model file: safetensors, whose header describes a tree of records in JSON. Reading one runs no code from it.

A record is a frozen dataclass, written as {"record": its class's name, "fields": {...}}. Its fields may hold arrays,
other records, tuples, dictionaries and plain values. So class and field names are part of the format.
"""

import dataclasses
import importlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from handcraft.checked import require
from handcraft.errors import HandcraftError
from handcraft.files import PathLike, replacing
from handcraft.kernels.buffers import Array
from handcraft.models.records import RECORD_MODULES

FORMAT_VERSION = 1
MAX_FILE_BYTES = 8 << 30


def write_record(record: Any, path: PathLike) -> None:
    arrays: dict[str, Array] = {}
    description = json.dumps(_describe(record, arrays), allow_nan=False)
    header = {"version": FORMAT_VERSION, "checksum": _checksum(description, arrays), "model": description}
    with replacing(path) as stream:
        stream.write(safetensors.numpy.save(arrays, {"handcraft": json.dumps(header)}))


def read_record(path: PathLike) -> Any:
    try:
        require(Path(path).stat().st_size <= MAX_FILE_BYTES, f"it is larger than {MAX_FILE_BYTES >> 30} GB")
        with safetensors.safe_open(Path(path), "np") as file:
            require("handcraft" in (file.metadata() or {}), "it is a safetensors file of some other program")
            header = json.loads(file.metadata()["handcraft"])
            version = header["version"]
            require(version == FORMAT_VERSION, f"its format is version {version}; upgrade handcraft to read it")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dictionary)
        require(header["checksum"] == _checksum(header["model"], arrays), "it is damaged: its checksum differs")
        return _build(json.loads(header["model"]), arrays)
    except safetensors.SafetensorError as error:
        raise HandcraftError(f"{path}: not a handcraft model, or cut short ({error})") from None
    except HandcraftError as error:
        raise HandcraftError(f"{path}: cannot load the model: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise HandcraftError(f"{path}: cannot load the model: its description is damaged ({error!r})") from None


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


def _build(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return tuple(_build(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays.pop(value["array"])  # once only, or a small file could ask for endless copies
    if "entries" in value:
        return {key: _build(entry, arrays) for key, entry in value["entries"].items()}
    kind = value["record"]
    require(kind in RECORD_MODULES, f"it holds a {kind}, which this version of handcraft does not know")
    record = getattr(importlib.import_module(RECORD_MODULES[kind]), kind)
    return record(**{name: _build(field, arrays) for name, field in value["fields"].items()})
