"""Pascal VOC: one XML file for each image, and lists of the splits in `ImageSets`."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from handcraft.datasets.finder import ImageFinder, above, children
from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import Shape, around, from_centre_and_size, from_corners, from_outline, rectangle, turned
from handcraft.datasets.splits import split_of_folder, stricter
from handcraft.io.text import finite_numbers, is_set, read_lines

VOC = "Pascal VOC"


def read_voc(file: Path, root: Element, finder: ImageFinder) -> RawSample:
    record = finder.record(VOC, str(file), file, root.findtext("filename") or root.findtext("path"), own_stem=True)
    record.size = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    record.empty = is_set(root.get("verified"))
    record.upright = root.findtext("owner/name") == "Label Studio"
    for number, item in enumerate(root.findall("object"), 1):  # direct children only: a part is not an object
        if not is_set(item.findtext("deleted")):
            ignored = is_set(item.findtext("difficult") or _attribute(item, "difficult"))
            record.add(f"{file}, object {number}", item.findtext("name"), _shape, item, ignored=ignored)
    return record


def _shape(item: Element) -> Shape:
    if item.find("robndbox") is not None:  # roLabelImg's
        box = from_centre_and_size([item.findtext(f"robndbox/{tag}") for tag in ("cx", "cy", "w", "h")])
        radians = finite_numbers([item.findtext("robndbox/angle")])[0]
        return turned(around(rectangle(box.corners)), math.degrees(radians))
    corners = [item.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
    points = [part.text for part in item.findall("polygon//*") if part.tag[0] in "xy"]
    points = points or [item.findtext(f"bndbox/{p.tag}") for p in item.findall("bndbox/*") if p.tag[1:].isdecimal()]
    if points:
        outline = from_outline(points)
        return Shape(from_corners(corners).corners, outline.outline) if all(corners) else outline
    return turned(from_corners(corners), _attribute(item, "rotation"))


def _attribute(item: Element, name: str) -> str | None:
    """As CVAT writes them."""
    return item.findtext(f"attributes/attribute[name='{name}']/value")


def apply_image_sets(records: list[RawSample], notes: Notes) -> None:
    """Give each record the split that the `ImageSets` beside its folder lists it in."""
    folders: dict[Path, dict[str, RawSample]] = {}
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


def keep_listed(listing: Path, records: list[RawSample], notes: Notes) -> list[RawSample]:
    return _listed(listing, {Path(record.place).stem: record for record in records}, notes)


def _listed(listing: Path, stems: dict[str, RawSample], notes: Notes) -> list[RawSample]:
    found = []
    for place, line in read_lines(listing):
        # A line may also be a path, or be followed by a class's presence flag.
        names = (line, Path(line.replace("\\", "/")).stem, line.rsplit(maxsplit=1)[0])
        if record := next((stems[name] for name in names if name in stems), None):
            found.append(record)
        else:
            notes.add("Listed images without a readable annotation, left out", f"{place}: {line}")
    return found
