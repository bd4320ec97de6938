"""Reading images that each have one class: from class folders, a table, or a labelling tool's export."""

from pathlib import Path

from handcraft.core.errors import HandcraftError
from handcraft.datasets.finder import IMAGE_FOLDERS, ImageFinder, children
from handcraft.datasets.formats.label_table import read_label_table
from handcraft.datasets.formats.masks import UNPAIRED, pair_masks
from handcraft.datasets.formats.via import read_via, via_table_entries
from handcraft.datasets.notes import Notes
from handcraft.datasets.recognise import DOCUMENTS, TABLES, read_document
from handcraft.datasets.records import RawSample, class_name, path_key
from handcraft.datasets.splits import Role, folder_roles, split_below, split_of_file, stricter
from handcraft.datasets.unread import note_unmentioned, note_unread
from handcraft.io.listing import is_image, list_files, list_images

CLASS_FOLDERS = "class folders"


def read_classes(path: Path, notes: Notes) -> list[RawSample]:
    """The images of all the set's splits. Each has a `label`, and its `image` is a path."""
    if path.is_dir():
        records = _in_folder(path, notes)
    elif is_image(path):
        raise HandcraftError(f"{path}: is one image; give a folder with a folder for each class, or a CSV file")
    else:
        records = _usable(_in_file(path, ImageFinder(), notes), notes)
    if not records:
        raise notes.error(f"{path}: no labelled images; put each class in a folder of its own, or give a CSV file")
    return records


def _in_file(file: Path, finder: ImageFinder, notes: Notes) -> list[RawSample]:
    if file.suffix.lower() in DOCUMENTS:
        return read_document(file, finder, notes)
    return read_via(file, via_table_entries(file), finder, notes) or read_label_table(file, finder)


def _in_folder(folder: Path, notes: Notes) -> list[RawSample]:
    files = list_files(folder)
    others = [file for file in files if not is_image(file)]
    images, masks, unpaired = pair_masks(folder, [file for file in files if is_image(file)])
    for mask in unpaired:
        notes.add(UNPAIRED, mask)
    roles = folder_roles(folder, images)
    classes = {role.label for role in roles.values() if role.label.lower() not in ("", *IMAGE_FOLDERS)}
    records = _in_files(folder, others, images, notes) if len(classes) < 2 else []
    if not records:
        note_unread(others, images, notes)
        if not classes and len({role.split for role in roles.values()} - {""}) > 1:
            raise notes.error(f"{folder}: its train and test folders need a folder for each class")
        records = _in_class_folders(folder, images, roles, notes)
    by_key = {path_key(photo): own[0] for photo, own in masks.items()}
    for record in records if masks else ():
        record.mask = by_key.get(record.key)
    return records


def _in_class_folders(folder: Path, images: list[Path], roles: dict[Path, Role], notes: Notes) -> list[RawSample]:
    used = {each for parent in roles for each in (parent, *parent.parents)}
    splits = {folder / parent.parts[len(folder.parts)] for parent, role in roles.items() if role.split_first}
    for entry in (entry for part in sorted(splits) or [folder] for entry in children(part)):
        if entry not in used and entry.is_dir() and not list_images(entry):
            notes.add("Folders without images, left out", entry)
    records = []
    for image in images:
        role = roles[image.parent]
        if not role.label:
            notes.add("Images outside the class folders, left out", image)
        elif splits and not role.split:
            notes.add("Images in none of the set's splits, left out", image)
        else:
            records.append(RawSample(CLASS_FOLDERS, str(image), image, split=role.split, label=class_name(role.label)))
    return records


def _in_files(folder: Path, files: list[Path], images: list[Path], notes: Notes) -> list[RawSample]:
    """Nothing, if none of the files gives classes."""
    finder, records, errors, read = ImageFinder(), list[RawSample](), list[HandcraftError](), set()
    for file in (file for file in files if file.suffix.lower() in DOCUMENTS + TABLES):
        try:
            own = _in_file(file, finder, notes)
        except HandcraftError as error:
            errors.append(error)
            read.add(file)
            continue
        if any(record.label or record.tags for record in own):
            for record in own:
                named = "" if record.place == str(file) else split_of_file(file)
                below = split_below(folder, record.image) if isinstance(record.image, Path) else ""
                record.split = record.split or named or split_below(folder, file) or below
            records += own
            read.add(file)
    if errors and not records:
        raise errors[0]
    for failure in errors:
        notes.add("Unreadable annotation files, left out", failure)
    if records:
        note_unread([file for file in files if file not in read], images, notes)
        note_unmentioned(images, records, notes)
    return _usable(records, notes)


def _usable(records: list[RawSample], notes: Notes) -> list[RawSample]:
    kept: dict[str, RawSample] = {}
    for record in records:
        if len(record.tags) > 1:
            notes.add("Images with several classes, left out", f"{record.place}: {', '.join(record.tags)}")
        elif not record.label:
            notes.add("Rows without a label, left out", record.place)
        elif record.image is None:
            notes.add("Rows whose image was not found, left out", record.fault)
        elif (first := kept.setdefault(record.key, record)).label != record.label:
            raise HandcraftError(
                f"{record.place}: {record.image} is {record.label!r} here and {first.label!r} in {first.place}"
            )
        elif first is not record:
            first.split = stricter(first.split, record.split)
            if first.origin == record.origin:
                notes.add("Repeated rows, left out", record.place)
    return list(kept.values())
