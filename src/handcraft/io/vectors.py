"""Writing feature vectors with their file names, as they come."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

import numpy as np

from handcraft.core.errors import HandcraftError
from handcraft.core.files import FileKind, writing
from handcraft.io.csv_cells import BYTE_ORDER_MARK, csv_line, file_cell
from handcraft.kernels.buffers import Array

Rows = Iterable[tuple[str, Array]]
_HEADER = re.compile(BYTE_ORDER_MARK.encode() + rb"file(,f\d+)+\n")


def _holds_vectors(file: BinaryIO) -> object:
    if file.read(2) != b"PK":
        file.seek(0)
        return _HEADER.fullmatch(file.readline(1 << 27)) and file.read(1) == b'"'  # a spreadsheet drops the quotes
    try:
        return zipfile.ZipFile(file).namelist() == ["files.npy", "features.npy"]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


VECTORS = FileKind("a table of features as handcraft wrote it", _holds_vectors, (".npz", ".csv"))


def write_vectors(path: Path, rows: Rows) -> tuple[int, int]:
    """An .npz of `files` and `features`, or a CSV with the file in its first column. Gives its rows and length."""
    rest = iter(rows)
    if (first := next(rest, None)) is None:
        raise HandcraftError("no image could be described, so nothing was written")
    length, numbers = len(first[1]), count()
    checked = (_of_length(length, *row) for row, _ in zip(chain([first], rest), numbers, strict=False))
    with writing(path, VECTORS) as stream:
        if path.suffix.lower() == ".npz":
            _write_npz(stream, checked, first[1], path.parent)
        else:
            stream.write(csv_line([f"{BYTE_ORDER_MARK}file", *(f"f{index}" for index in range(length))]))
            form = ",".join(["%.9g" if first[1].dtype == np.float32 else "%r"] * length)  # every digit that counts
            stream.writelines(csv_line([file_cell(name), form % tuple(vector.tolist())]) for name, vector in checked)
    return next(numbers), length


def _of_length(length: int, name: str, vector: Array) -> tuple[str, Array]:
    if len(vector) != length:
        raise HandcraftError(f"{name}: gives {len(vector):,} values, and the first image {length:,}; use --size")
    return name, vector


def _write_npz(stream: BinaryIO, rows: Rows, like: Array, folder: Path) -> None:
    """An array's header holds its number of rows, so they wait on disk until that is known."""
    names = []
    with tempfile.TemporaryFile(buffering=1 << 20, dir=folder) as values, zipfile.ZipFile(stream, "w") as archive:
        for name, vector in rows:
            names.append(name)
            values.write(np.ascontiguousarray(vector, like.dtype).data)
        with archive.open("files.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.array(names, str))
        with archive.open("features.npy", "w", force_zip64=True) as member:
            header = {"descr": like.dtype.str, "fortran_order": False, "shape": (len(names), len(like))}
            np.lib.format.write_array_header_1_0(member, header)
            values.seek(0)
            shutil.copyfileobj(values, member, 1 << 20)
