"""The XML of dlib's imglab."""

from pathlib import Path
from xml.etree.ElementTree import Element

from handcraft.datasets.finder import ImageFinder
from handcraft.datasets.records import RawSample, declared_size
from handcraft.datasets.shapes import from_corner_and_size
from handcraft.io.text import is_set


def read_imglab(file: Path, root: Element, finder: ImageFinder) -> list[RawSample]:
    records = []
    for image in root.findall("images/image"):
        place = f"{file}, image {image.get('file')!s:.255}"
        record = finder.record("imglab", place, file, image.get("file"))
        record.size = declared_size(image.get("width"), image.get("height"))
        for number, box in enumerate(image.findall("box"), 1):
            values = [box.get(name) for name in ("left", "top", "width", "height")]
            ignored = is_set(box.get("ignore")) or is_set(box.get("difficult"))
            record.add(f"{place}, box {number}", box.findtext("label"), from_corner_and_size, values, ignored=ignored)
        records.append(record)
    return records
