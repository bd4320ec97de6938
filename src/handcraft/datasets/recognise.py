"""Telling from a path which format it holds, and reading its raw records."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import IMAGE_FOLDERS, ImageFinder, above, children
from handcraft.datasets.formats import dota, voc, yolo
from handcraft.datasets.formats.coco import read_coco
from handcraft.datasets.formats.createml import is_createml, read_createml
from handcraft.datasets.formats.crops import read_crops
from handcraft.datasets.formats.cvat import read_cvat
from handcraft.datasets.formats.edge_impulse import is_edge_impulse, read_edge_impulse
from handcraft.datasets.formats.imglab import read_imglab
from handcraft.datasets.formats.label_studio import is_label_studio, read_label_studio
from handcraft.datasets.formats.labelme import read_labelme
from handcraft.datasets.formats.lists import read_image_list, read_info
from handcraft.datasets.formats.masks import pair_masks, read_masks
from handcraft.datasets.formats.revisions import REVISIONS, read_revisions, revised
from handcraft.datasets.formats.table import read_table
from handcraft.datasets.formats.vec import read_vec
from handcraft.datasets.formats.via import read_via, via_entries, via_table_entries
from handcraft.datasets.notes import Notes, first_few
from handcraft.datasets.records import RawSample, path_key
from handcraft.datasets.splits import split_below, split_of_file, split_of_folder, stricter
from handcraft.datasets.unread import names_an_image, note_unmentioned, note_unread, possible_annotations
from handcraft.datasets.versions import choose_versions
from handcraft.io.listing import is_image, list_files
from handcraft.io.text import read_json
from handcraft.io.xml import read_xml

_FORMATS = (
    "Pascal VOC, COCO, YOLO, DOTA, LabelMe, Label Studio, VIA, Create ML, Edge Impulse, CVAT for images, imglab, "
    "info.dat, .vec, a CSV with the columns filename, xmin, ymin, xmax, ymax, photos with masks, or a folder of crops"
)
DOCUMENTS = (".json", ".labels", ".xml")
TABLES = (".csv", ".tsv")
_LISTS = (".dat", ".txt", ".lst", ".info", ".idx")


def read_records(path: Path, labels: Sequence[str], window: tuple[int, int] | None, notes: Notes) -> list[RawSample]:
    """One or more for each image that somebody has labelled."""
    reader = _Reader(notes)
    records = reader.folder(path, labels, window) if path.is_dir() else _read_file(path, window, reader, notes)
    for record in records:
        if record.unfinished:
            notes.add(record.remark or "Images that nobody has labelled yet, left out", record.image or record.place)
        elif isinstance(record.image, Path) and ".rf." in record.image.name:
            record.empty = True  # Roboflow exports an image without boxes only if it was marked so
    return [record for record in records if not record.unfinished]


def read_for_revision(folder: Path, notes: Notes) -> list[RawSample]:
    """All that is known of a folder of scenes, with the unfinished records. Having none is no fault."""
    return _Reader(notes).folder(folder, (), None, revising=True)


def read_document(file: Path, finder: ImageFinder, notes: Notes) -> list[RawSample]:
    """The records of an XML or JSON file. Nothing, if it is in none of the formats."""
    if file.suffix.lower() != ".xml":
        try:
            return [] if yolo.is_name_list(file) else _read_json(file, read_json(file), finder, notes)
        except RecursionError:  # a value that the parser only just managed is put in a message
            raise HandcraftError(f"{file}: its JSON is nested too deep") from None
    root = read_xml(file)
    if root.tag == "annotation":
        return [voc.read_voc(file, root, finder)]
    if root.tag == "annotations":
        return read_cvat(file, root, finder, notes)
    return read_imglab(file, root, finder) if root.tag == "dataset" else []


def _read_json(file: Path, content: Any, finder: ImageFinder, notes: Notes) -> list[RawSample]:
    if isinstance(content, dict):
        if "shapes" in content:
            return [read_labelme(file, content, finder, notes)]
        if "images" in content:
            return read_coco(file, content, finder, notes)
        if is_edge_impulse(content):
            return read_edge_impulse(file, content, finder)
    entries = content if isinstance(content, list) else [content]
    if all(isinstance(entry, dict) for entry in entries):
        if any(map(is_label_studio, entries)):
            return read_label_studio(file, entries, finder, notes)
        if any(map(is_createml, entries)):
            return read_createml(file, entries, finder)
    return read_via(file, via_entries(content), finder, notes)


def _read_file(path: Path, window: tuple[int, int] | None, reader: "_Reader", notes: Notes) -> list[RawSample]:
    if path.suffix.lower() == ".vec":
        return read_vec(path, window, notes)
    if yolo.is_name_list(path) or path.suffix.lower() == ".data":
        records = reader.annotations(path.parent, list_files(path.parent))
    elif yolo.is_config(path):
        if not yolo.describes_a_set(path):
            raise HandcraftError(f"{path}: it has neither `names`, the list of a YOLO set's classes, nor `nc`")
        records = yolo.read_configured(path, reader.finder, notes)
        records = records or reader.annotations(path.parent, list_files(path.parent))
    elif folder := voc.annotations_of(path):
        records = voc.keep_listed(path, [r for file in children(folder) for r in reader.attempt(file)], notes)
    elif is_image(path):
        raise HandcraftError(f"{path}: this is one image; give its annotation file or a folder")
    else:
        records = reader.file(path) or reader.yolo_text(path)
        if not split_of_file(path) and all(record.origin == path for record in records):
            folders = {record.image.parent for record in records if isinstance(record.image, Path)}
            note_unmentioned((f for folder in sorted(folders) for f in children(folder) if is_image(f)), records, notes)
    if not records:
        raise notes.error(f"{path}: no annotations found in it; expected {_FORMATS}")
    return records


class _Reader:
    def __init__(self, notes: Notes) -> None:
        self.notes, self.finder = notes, ImageFinder()
        self.broken = False
        self.read: set[Path | None] = set()  # the files that were understood, or noted as broken
        self.mentioned: list[RawSample] = []  # also by the files that were then set aside

    def file(self, file: Path) -> list[RawSample]:
        """The records of a file that stands alone. Nothing, if it is in none of the formats."""
        suffix = file.suffix.lower()
        if suffix in DOCUMENTS:
            return read_document(file, self.finder, self.notes)
        if suffix in TABLES:
            return read_via(file, via_table_entries(file), self.finder, self.notes) or read_table(file, self.finder)
        return read_info(file, self.finder) or dota.read_dota(file, self.finder)

    def attempt(self, file: Path) -> list[RawSample]:
        """As `file`, for one of many: a broken one is noted."""
        try:
            return self.file(file) if file.suffix.lower() in DOCUMENTS + TABLES + _LISTS else []
        except HandcraftError as error:
            if file.suffix.lower() != ".txt":  # a read-me in another encoding is no annotation
                self.notes.add("Unreadable annotation files, left out", error)
                self.broken = True
                self.read.add(file)
            return []

    def yolo_text(self, file: Path) -> list[RawSample]:
        """One image's label file, Darknet's list of images, or a table that is not called CSV."""
        own = self.finder.record(yolo.YOLO, str(file), file, "", own_stem=True)
        images = [own] if own.image is not None else read_image_list(file, self.finder)
        return yolo.attach_labels(images, file.parent, self.notes) or read_table(file, self.finder)

    def folder(
        self, folder: Path, labels: Sequence[str], window: tuple[int, int] | None, *, revising: bool = False
    ) -> list[RawSample]:
        files = list_files(folder)
        own = [file for file in reversed(files) if file.name == REVISIONS]  # the outermost comes last, and wins
        revisions = [record for file in own for record in read_revisions(file, self.notes)]
        files, revising = [file for file in files if file.name != REVISIONS], revising or bool(own)
        masked = pair_masks(folder, list(filter(is_image, files)))
        images, others = masked.photos, [file for file in files if not is_image(file)]
        records = self.annotations(folder, images + others) or self._annotations_beside(folder, images)
        if not records and self.broken and not revising:
            raise self.notes.error(f"{folder}: its annotations cannot be read")
        if records:
            note_unmentioned(images, self.mentioned + records + revisions, self.notes)
            for mask in (*(mask for own in masked.masks.values() for mask in own), *masked.unpaired):
                self.notes.add(f"Masks beside {records[0].format} annotations, not read", mask)
        elif masked.masks:
            records = read_masks(folder, masked, self.notes)
            self.read.update(file for file in others if file.name == "_classes.csv")
            for record in records:
                record.split = split_below(folder, record.image) if isinstance(record.image, Path) else ""
        elif revising:
            note_unmentioned(images, revisions, self.notes)
        elif not images:
            vecs = [file for file in others if file.suffix.lower() == ".vec"]
            records = [record for file in vecs for record in read_vec(file, window, self.notes)]
            self.read.update(vecs)
        else:
            _refuse_possible_annotations(folder, others, images)
            records = read_crops(folder, images, labels, self.notes)
        note_unread((file for file in others if file not in self.read and not _is_listing(file)), images, self.notes)
        return revised(folder, records, revisions) if revising else records

    def annotations(self, folder: Path, files: list[Path]) -> list[RawSample]:
        """The records of one format among `files`, which lie in or below `folder`."""
        images, others = list(filter(is_image, files)), [file for file in files if not is_image(file)]
        records = self._configured(folder, [file for file in others if yolo.is_config(file)])
        covered = {record.key for record in records}
        if not records or not any(yolo.is_config(file) and file.parent == folder for file in others):
            rest = [image for image in images or yolo.images_of_labels(folder) if path_key(image) not in covered]
            records += self._yolo(folder, rest, others)
        self.read.update(record.file for record in records if all(box.corners for box in record.boxes))
        for file in (file for file in others if file not in self.read):
            for record in self.attempt(file):
                named = "" if record.place == str(file) else split_of_file(file)  # not the name of one image
                record.split = record.split or named or split_below(folder, file)
                records.append(record)
        for record in records:
            if not record.split and isinstance(record.image, Path):
                record.split = split_below(folder, record.image)
        self.read.update(record.file for record in records)
        self.mentioned += records
        records = choose_versions(records, self.notes)
        if records and records[0].format == voc.VOC:
            voc.apply_image_sets(records, self.notes)
        return records

    def _configured(self, folder: Path, configs: list[Path]) -> list[RawSample]:
        """By the folder's own `data.yaml`, or else by those in its sub-folders."""
        for file in configs:
            # An error here ends the reading: without this file, neither classes nor splits can be trusted.
            if file.parent == folder and (records := yolo.read_configured(file, self.finder, self.notes)):
                self.read.add(file)
                return records
        below = {file.parent: file for file in reversed(configs) if file.parent != folder and yolo.is_of_a_set(file)}
        self.read.update(below.values())
        return [r for file in sorted(below.values()) for r in yolo.read_configured(file, self.finder, self.notes)]

    def _yolo(self, folder: Path, images: list[Path], others: list[Path]) -> list[RawSample]:
        records = yolo.attach_labels(yolo.image_records(images), folder, self.notes)
        by_image = {record.image: record for record in records}
        for file in others if records else ():
            if file.suffix == ".txt" and (split := split_of_folder(file.stem)):  # Darknet's lists
                with suppress(HandcraftError):
                    for listed in read_image_list(file, self.finder):
                        if record := by_image.get(listed.image):
                            record.split = stricter(record.split, split)
        return records

    def _annotations_beside(self, folder: Path, images: list[Path]) -> list[RawSample]:
        """A set's `JPEGImages` or `val2017` holds scenes, which must not be mistaken for crops."""
        inside = folder.resolve()
        beside = children(above(folder))
        usual = inside.name.lower() in IMAGE_FOLDERS or bool(split_of_folder(inside.name))
        if usual:
            folders = [path for path in beside if path.name.lower().startswith(("annotations", *dota.FOLDERS))]
            files = [file for path in folders for file in list_files(path)]
            files += [path for path in beside if path.suffix.lower() in DOCUMENTS + TABLES + _LISTS]
        else:
            files = [path for path in beside if path.suffix.lower() in DOCUMENTS and names_an_image(path, images)]
        if not files and not usual:
            return []
        neighbour = _Reader(self.notes)
        records = [
            record
            for record in neighbour.annotations(above(folder), files)
            if isinstance(record.image, Path) and record.image.parent.resolve().is_relative_to(inside)
            if usual or not record.scored  # what a model found in the crops is no annotation
        ]
        for record in records if split_of_folder(inside.name) else ():
            record.split = ""
        return records


def _is_listing(file: Path) -> bool:
    """Whether it only names a set's classes or splits."""
    if file.name == "labelmap.txt" or (file.name == "notes.json" and file.with_name("classes.txt").exists()):
        return True  # CVAT's and Label Studio's
    return (
        "ImageSets" in file.parts[-3:] or yolo.is_name_list(file) or (yolo.is_config(file) and yolo.is_of_a_set(file))
    )


def _refuse_possible_annotations(folder: Path, others: list[Path], images: list[Path]) -> None:
    """Scenes taken for crops would train a model that finds nothing."""
    if folder.resolve().name.lower() in IMAGE_FOLDERS:
        beside = children(above(folder))
        others = others + [file for file in beside if file.suffix.lower() in DOCUMENTS + TABLES]
        near = [path for path in beside if path.name.lower().startswith(("ann", "label", "gt", "ground"))]
        others += [file for path in near for file in list_files(path) if not is_image(file)]
    if possible := possible_annotations(others, images):
        raise HandcraftError(
            f"{first_few(list(map(str, possible)))}: may hold annotations, but no boxes in a known format. "
            f"Export them as COCO or, if each image in {folder} is one cropped object, move the file away"
        )
