"""Writing feature vectors with their file names."""

import os
from pathlib import Path

import numpy as np

from handcraft.files import replacing
from handcraft.kernels.buffers import Array

SUFFIXES = (".npz", ".csv")


def write_vectors(path: Path, names: list[str], vectors: list[Array]) -> None:
    """An .npz of `files` and `features`, or a CSV with a header and the file in its first column."""
    with replacing(path) as stream:
        if path.suffix.lower() == ".npz":
            np.savez(stream, files=np.array(names, str), features=np.stack(vectors))
            return
        # Without the byte-order mark, spreadsheets misread names that are not ASCII.
        stream.write(",".join(["file", *(f"f{index}" for index in range(len(vectors[0])))]).encode("utf-8-sig") + b"\n")
        for name, vector in zip(names, vectors, strict=True):
            stream.write(f"{_text_cell(name)},{','.join(vector.astype(str))}\n".encode(errors="backslashreplace"))


def _text_cell(name: str) -> str:
    """A name that could pass for a formula or a number gets ./ in front, and so still names the same file."""
    if not (name[0].isalpha() or name.startswith((os.sep, f".{os.sep}", f"..{os.sep}"))):
        name = f".{os.sep}{name}"
    return '"' + name.replace('"', '""') + '"'
