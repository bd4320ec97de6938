"""The files that no reader took. Those that may hold annotations are named, and all are counted."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from handcraft.datasets.finder import without_upload_prefix
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, path_key
from handcraft.io.listing import is_hidden, is_image, is_video

_PROSE = (".txt", ".md", ".rst", ".log", "")
_BINARY = {".mat", ".tfrecord", ".tfrecords", ".record", ".rec", ".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".npy"}
_BINARY |= {".npz", ".parquet", ".arrow", ".h5", ".hdf5", ".sqlite", ".db", ".roi", ".pb", ".7z", ".rar", ".tar", ".gz"}
_NEVER = {".hcm", ".hci", ".html", ".htm", ".pdf", ".py", ".ipynb", ".sh", ".m", ".ini", ".cache", ".xmp", ".aae"}
_ABOUT = re.compile(r"read[-_ ]?me|licen[cs]e|copying|citation|changelog|thumbs\.db|.*sums?(\.txt)?$", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?(?![\w.])")
_WORD = re.compile(r"[\w.-]+")
_LOOKED_AT = 1 << 16  # bytes


def possible_annotations(files: Iterable[Path], images: Sequence[Path]) -> list[Path]:
    """Those that are named after an image, name one, or hold numbers enough for a box."""
    stems = {image.stem for image in images}
    return [file for file in files if _matters(file) and _may_annotate(file, stems)]


def note_unread(files: Iterable[Path], images: Sequence[Path], notes: Notes) -> None:
    files = list(filter(_matters, files))
    possible = set(possible_annotations(files, images))
    for file in files:
        if file in possible:
            notes.add("Files that may hold annotations, not read", file)
        elif file.suffix.lower() not in (*_PROSE, ".json", ".yaml", ".yml", ".names", ".data", ".labels"):
            notes.add("Videos, not read" if is_video(file) else "Files of other kinds, not read", file)


def note_unmentioned(images: Iterable[Path], records: Iterable[RawSample], notes: Notes) -> None:
    mentioned = {record.key for record in records}
    for image in images:
        if path_key(image) not in mentioned:
            notes.add("Images that no annotation mentions, left out", image)


def names_an_image(file: Path, images: Sequence[Path]) -> bool:
    """Whether a text file names one of the images near its start."""
    try:
        words = {without_upload_prefix(word) for word in _WORD.findall(_start_of(file))}
    except OSError:
        return False
    return any(name in words for image in images for name in (image.name, image.name.replace(" ", "_")))


def _start_of(file: Path) -> str:
    if not file.is_file():  # a pipe would never end
        return "\0"
    with file.open("rb") as stream:
        start = stream.read(_LOOKED_AT)
    return start.decode("utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")


def _matters(file: Path) -> bool:
    return file.suffix.lower() not in _NEVER and not _ABOUT.match(file.name)


def _may_annotate(file: Path, stems: set[str]) -> bool:
    if file.suffix.lower() in _BINARY:
        return True
    try:
        if file.suffix.lower() == ".zip" and file.is_file():  # as most tools deliver their exports
            with zipfile.ZipFile(file) as archive:
                inside = [Path(each.filename) for each in archive.infolist() if not each.is_dir()]
            return any(_matters(each) and not is_image(each) and not is_hidden(each.name) for each in inside)
        text = _start_of(file)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return True
    lines = [line.strip().strip('"') for line in text.splitlines() if line.strip()]
    if not lines:  # a failed export
        return file.stem in stems or file.suffix.lower() in (".json", ".xml", ".csv", ".tsv", ".labels")
    whole = lines[:-1] if len(text) > _LOOKED_AT // 4 and len(lines) > 1 else lines
    if "\0" in text or all(is_image(Path(line)) and not re.search("[,;\t]", line) for line in whole):
        return False  # not text, or a mere list of images
    if file.stem in stems or Path(file.stem).stem in stems or any(is_image(Path(w)) for w in _WORD.findall(text)):
        return True
    if file.suffix.lower() in _PROSE:  # rows of numbers, not sentences
        counts = ((len(_NUMBER.findall(line)), len(line.split())) for line in lines)
        return any(numbers >= 4 and 2 * numbers >= words for numbers, words in counts)
    return len(_NUMBER.findall(text)) >= 4
