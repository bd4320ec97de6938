"""Pascal VOC: one XML file for each image, and lists of the splits in `ImageSets`."""

from pathlib import Path
from xml.etree.ElementTree import Element

from handcraft.datasets.finder import ImageFinder, above, children
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import Record, declared_size, from_corners, from_outline
from handcraft.datasets.splits import split_of_folder, stricter
from handcraft.io.text import is_set, read_lines

VOC = "Pascal VOC"


def read_voc(file: Path, root: Element, finder: ImageFinder) -> Record:
    record = finder.record(VOC, str(file), file, root.findtext("filename") or root.findtext("path"), own_stem=True)
    record.size = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    for number, item in enumerate(root.findall("object"), 1):  # direct children only: a part is not an object
        place, label = f"{file}, object {number}", item.findtext("name")
        ignored = is_set(item.findtext("difficult"))
        if is_set(item.findtext("deleted")):
            continue
        if item.find("bndbox") is None and item.find("polygon") is not None:
            values = [part.text for part in item.findall("polygon//*") if part.tag[0] in "xy"]
            record.add(place, label, from_outline, values, ignored=ignored)
        else:
            values = [item.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
            record.add(place, label, from_corners, values, ignored=ignored)
    return record


def apply_image_sets(records: list[Record], notes: Notes) -> None:
    """Give each record the split that the `ImageSets` beside its folder lists it in."""
    folders: dict[Path, dict[str, Record]] = {}
    for record in records:
        file = Path(record.place)
        folders.setdefault(file.parent, {})[file.stem] = record
    for folder, stems in folders.items():
        image_sets = above(folder) / "ImageSets"
        for listing in children(image_sets / "Main") or children(image_sets):
            if listing.suffix == ".txt" and (split := split_of_folder(listing.stem)):
                for record in _listed(listing, stems, notes):
                    record.split = stricter(record.split, split)


def annotations_of(listing: Path) -> Path | None:
    """The folder of XML files that a list in `ImageSets` refers to."""
    for folder in (listing.absolute().parent, listing.absolute().parent.parent):
        if folder.name == "ImageSets":
            return next((path for path in children(folder.parent) if path.name.lower() == "annotations"), None)
    return None


def keep_listed(listing: Path, records: list[Record], notes: Notes) -> list[Record]:
    return _listed(listing, {Path(record.place).stem: record for record in records}, notes)


def _listed(listing: Path, stems: dict[str, Record], notes: Notes) -> list[Record]:
    found = []
    for place, line in read_lines(listing):
        # A line may also be a path, or be followed by a class's presence flag.
        names = (line, Path(line.replace("\\", "/")).stem, line.rsplit(maxsplit=1)[0])
        if record := next((stems[name] for name in names if name in stems), None):
            found.append(record)
        else:
            notes.add("Listed images without a readable annotation, left out", f"{place}: {line}")
    return found
