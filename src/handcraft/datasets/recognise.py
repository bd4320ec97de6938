"""Telling from a path which format it holds, and reading its raw records."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import IMAGE_FOLDERS, ImageFinder, above, children
from handcraft.datasets.formats import voc, yolo
from handcraft.datasets.formats.coco import read_coco
from handcraft.datasets.formats.crops import read_crops
from handcraft.datasets.formats.cvat import read_cvat
from handcraft.datasets.formats.dota import read_dota
from handcraft.datasets.formats.imglab import read_imglab
from handcraft.datasets.formats.labelme import read_labelme
from handcraft.datasets.formats.lists import read_image_list, read_info
from handcraft.datasets.formats.table import read_table
from handcraft.datasets.formats.vec import read_vec
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample
from handcraft.datasets.splits import split_of_file, split_of_folder, split_of_folders, stricter
from handcraft.io.listing import is_image, list_files
from handcraft.io.text import read_json
from handcraft.io.xml import read_xml

_FORMATS = (
    "Pascal VOC, COCO, YOLO, LabelMe, CVAT for images, imglab, info.dat, .vec, "
    "a CSV with the columns filename, xmin, ymin, xmax, ymax, or a folder of crops"
)
_STRUCTURED = (".json", ".xml", ".csv", ".tsv")
_LISTS = (".dat", ".txt", ".lst", ".info", ".idx")


def read_records(path: Path, labels: Sequence[str], window: tuple[int, int] | None, notes: Notes) -> list[RawSample]:
    reader = _Reader(notes)
    if path.is_dir():
        return reader.folder(path, labels, window)
    if path.suffix.lower() == ".vec":
        return read_vec(path, window, notes)
    if yolo.is_name_list(path) or path.suffix.lower() == ".data":
        records = reader.annotations(path.parent, list_files(path.parent))
    elif yolo.is_config(path):
        if not yolo.has_names(path):
            raise HandcraftError(f"{path}: it has no `names`, the list of a YOLO set's classes")
        records = yolo.read_configured(path, reader.finder, notes)
        records = records or reader.annotations(path.parent, list_files(path.parent))
    elif folder := voc.annotations_of(path):
        records = voc.keep_listed(path, [r for file in children(folder) for r in reader.attempt(file)], notes)
    elif is_image(path):
        raise HandcraftError(f"{path}: this is one image; give its annotation file or a folder")
    else:
        records = reader.file(path) or reader.yolo_text(path)
    if not records:
        raise notes.error(f"{path}: no annotations found in it; expected {_FORMATS}")
    return records


class _Reader:
    def __init__(self, notes: Notes) -> None:
        self.notes, self.finder = notes, ImageFinder()
        self.broken = False

    def file(self, file: Path) -> list[RawSample]:
        """The records of a file that stands alone. Nothing, if it is in none of the formats."""
        suffix = file.suffix.lower()
        if suffix == ".json":
            content = read_json(file)
            try:
                if isinstance(content, dict) and "shapes" in content:
                    return [read_labelme(file, content, self.finder, self.notes)]
                if isinstance(content, dict) and "images" in content:
                    return read_coco(file, content, self.finder, self.notes)
            except RecursionError:  # a value that the parser only just managed is put in a message
                raise HandcraftError(f"{file}: its JSON is nested too deep") from None
        elif suffix == ".xml":
            root = read_xml(file)
            if root.tag == "annotation":
                return [voc.read_voc(file, root, self.finder)]
            if root.tag == "annotations":
                return read_cvat(file, root, self.finder, self.notes)
            if root.tag == "dataset":
                return read_imglab(file, root, self.finder)
        elif suffix in (".csv", ".tsv"):
            return read_table(file, self.finder)
        else:
            return read_info(file, self.finder) or read_dota(file, self.finder)
        return []

    def attempt(self, file: Path) -> list[RawSample]:
        """As `file`, for one of many: a broken one is noted."""
        try:
            return self.file(file) if file.suffix.lower() in _STRUCTURED + _LISTS else []
        except HandcraftError as error:
            if file.suffix.lower() != ".txt":  # a read-me in another encoding is no annotation
                self.notes.add("Unreadable annotation files, left out", error)
                self.broken = True
            return []

    def yolo_text(self, file: Path) -> list[RawSample]:
        """One image's label file, Darknet's list of images, or a table that is not called CSV."""
        own = self.finder.record(yolo.YOLO, str(file), file, "", own_stem=True)
        images = [own] if own.image is not None else read_image_list(file, self.finder)
        return yolo.attach_labels(images, file.parent, self.notes) or read_table(file, self.finder)

    def folder(self, folder: Path, labels: Sequence[str], window: tuple[int, int] | None) -> list[RawSample]:
        files = list_files(folder)
        images = list(filter(is_image, files))
        if records := self.annotations(folder, files) or self._annotations_beside(folder):
            return records
        if self.broken:
            raise self.notes.error(f"{folder}: its annotations cannot be read")
        others = [file for file in files if not is_image(file)]
        if not images:
            vecs = [file for file in others if file.suffix.lower() == ".vec"]
            return [record for file in vecs for record in read_vec(file, window, self.notes)]
        for file in others:
            if file.suffix.lower() in _STRUCTURED + _LISTS:
                self.notes.add("Files in no known annotation format, so each image was taken as one crop", file)
        return read_crops(folder, images, labels, self.notes)

    def annotations(self, folder: Path, files: list[Path]) -> list[RawSample]:
        """The records of the format that has most boxes among `files`, which lie in or below `folder`."""
        others = [file for file in files if not is_image(file)]
        for file in others:
            if yolo.is_config(file) and file.parent == folder:
                # An error here ends the reading: without this file, neither classes nor splits can be trusted.
                records = yolo.read_configured(file, self.finder, self.notes)
                if records:
                    return records
        records = self._yolo(folder, list(filter(is_image, files)), others)
        for file in others:
            for record in self.attempt(file):
                named = "" if record.place == str(file) else split_of_file(file)  # not the name of one image
                record.split = record.split or named or _split_below(folder, file)
                records.append(record)
        for record in records:
            if not record.split and isinstance(record.image, Path):
                record.split = _split_below(folder, record.image)
        return self._main_format(records)

    def _yolo(self, folder: Path, images: list[Path], others: list[Path]) -> list[RawSample]:
        records = yolo.attach_labels(yolo.image_records(images or yolo.images_of_labels(folder)), folder, self.notes)
        by_image = {record.image: record for record in records}
        for file in others if records else ():
            if file.suffix == ".txt" and (split := split_of_folder(file.stem)):  # Darknet's lists
                with suppress(HandcraftError):
                    for listed in read_image_list(file, self.finder):
                        if record := by_image.get(listed.image):
                            record.split = stricter(record.split, split)
        return records

    def _main_format(self, records: list[RawSample]) -> list[RawSample]:
        boxes: Counter[str] = Counter()
        for record in records:
            boxes[record.format] += sum(box.corners is not None for box in record.boxes)
        formats = [name for name, _ in boxes.most_common()]
        for name in formats[1:]:
            example = next(record.place for record in records if record.format == name)
            self.notes.add(f"Annotations in other formats than {formats[0]}, not read", f"{name} in {example}")
        records = [record for record in records if record.format == formats[0]]
        if formats[:1] == [voc.VOC]:
            voc.apply_image_sets(records, self.notes)
        return records

    def _annotations_beside(self, folder: Path) -> list[RawSample]:
        """A set's `JPEGImages` or `val2017` holds scenes, which must not be mistaken for crops."""
        inside = folder.resolve()
        if inside.name.lower() not in IMAGE_FOLDERS and not split_of_folder(inside.name):
            return []
        beside = children(above(folder))
        files = [file for path in beside if path.name.lower() == "annotations" for file in list_files(path)]
        files += [path for path in beside if path.suffix.lower() in _STRUCTURED + _LISTS]
        neighbour = _Reader(self.notes)
        records = [
            record
            for record in neighbour.annotations(above(folder), files)
            if isinstance(record.image, Path) and record.image.parent.resolve().is_relative_to(inside)
        ]
        for record in records if split_of_folder(inside.name) else ():
            record.split = ""
        return records


def _split_below(folder: Path, file: Path) -> str:
    return split_of_folders(file.parts[len(folder.parts) : -1]) if file.is_relative_to(folder) else ""
