"""Telling from a path which format it holds, and reading its raw records."""

from collections.abc import Sequence
from pathlib import Path

from handcraft.data.finder import ImageFinder
from handcraft.data.formats.coco import read_coco
from handcraft.data.formats.crops import read_crops
from handcraft.data.images import is_image, list_files
from handcraft.data.notes import Notes
from handcraft.data.records import Record
from handcraft.data.text import read_json


def read_records(path: Path, labels: Sequence[str], window: tuple[int, int] | None, notes: Notes) -> list[Record]:
    files = list_files(path) if path.is_dir() else [path]
    finder = ImageFinder()
    records = [r for file in files if file.suffix == ".json" for r in read_coco(file, read_json(file), finder, notes)]
    return records or read_crops(path, list(filter(is_image, files)), labels, notes)
