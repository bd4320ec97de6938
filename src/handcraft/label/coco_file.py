"""Reading and writing the page's own file. Its form is in `datasets.formats.revisions`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from handcraft.core.arguments import require, whole_number
from handcraft.core.errors import HandcraftError
from handcraft.core.files import FileKind, write_file
from handcraft.datasets.formats.revisions import UNFINISHED
from handcraft.io.image_file import MAX_PIXELS
from handcraft.io.text import read_json
from handcraft.label.boxes import REJECTED, Box, checked_box, checked_label, from_coco, to_coco

_DESCRIPTION = "Labelled with handcraft label"
LABELS = FileKind("a file of `handcraft label`", lambda file: _DESCRIPTION.encode() in file.read())


@dataclass(frozen=True, eq=False)
class PhotoLabels:
    size: tuple[int, int]
    boxes: tuple[Box, ...] = ()
    done: bool = False

    @property
    def kept(self) -> list[Box]:
        return [box for box in self.boxes if box.kind != REJECTED]


class _Text(NamedTuple):
    labels: PhotoLabels
    image: bytes
    annotations: bytes


class CocoFile:
    """Every change rewrites all of it, so the text of each photo is kept, and made again only if that has changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._image_ids, self._box_ids = count(1), count(1)
        self._category_ids: dict[str, int] = {}
        self._texts: dict[str, _Text] = {}

    def read(self) -> tuple[list[str], dict[str, PhotoLabels]]:
        """The classes, and the labels by the photos' names."""
        if not self.path.exists():
            return [], {}
        content = read_json(self.path)
        try:
            names = {each["id"]: checked_label(each["name"]) for each in content["categories"]}
            photos = _photos(content.get(UNFINISHED, {}), names, done=False) | _photos(content, names, done=True)
        except (HandcraftError, LookupError, TypeError, AttributeError) as error:
            raise HandcraftError(f"{self.path}: it is damaged ({error!r}); mend it, or move it away") from None
        self._category_ids = {name: number for number, name in enumerate(dict.fromkeys(names.values()), 1)}
        for name, labels in photos.items():
            self._text(name, labels)  # or the first change would wait for it
        return list(self._category_ids), photos

    def write(self, classes: Sequence[str], photos: Mapping[str, PhotoLabels]) -> None:
        categories = [{"id": self._category_id(name), "name": name} for name in classes]
        texts = [self._text(name, labels) for name, labels in photos.items()]
        finished, begun = (_members([text for text in texts if text.labels.done == done]) for done in (True, False))
        start = json.dumps({"info": {"description": _DESCRIPTION}, "licenses": [], "categories": categories})[:-1]
        content = b'%s,\n%s,\n"%s": {%s}}\n' % (start.encode(), finished, UNFINISHED.encode(), begun)
        write_file(self.path, LABELS, content)

    def _category_id(self, name: str) -> int:
        return self._category_ids.setdefault(name, len(self._category_ids) + 1)

    def _text(self, name: str, labels: PhotoLabels) -> _Text:
        if name not in self._texts or self._texts[name].labels is not labels:
            id, (width, height) = next(self._image_ids), labels.size
            image = {"id": id, "file_name": name, "width": width, "height": height, "verified": labels.done}
            if rejected := [box._asdict() for box in labels.boxes if box.kind == REJECTED]:
                image[REJECTED] = rejected
            annotations = (
                {"id": next(self._box_ids), "image_id": id, "category_id": self._category_id(box.label)}
                | to_coco(box, labels.size)
                for box in labels.kept
            )
            lines = _lines(json.dumps(annotation).encode() for annotation in annotations)
            self._texts[name] = _Text(labels, json.dumps(image).encode(), lines)
        return self._texts[name]


def _members(texts: Sequence[_Text]) -> bytes:
    images, annotations = _lines(text.image for text in texts), _lines(text.annotations for text in texts)
    return b'"images": [\n%s\n],\n"annotations": [\n%s\n]' % (images, annotations)


def _lines(texts: Iterable[bytes]) -> bytes:
    return b",\n".join(filter(None, texts))


def _photos(content: dict[str, Any], classes: dict[Any, str], *, done: bool) -> dict[str, PhotoLabels]:
    images = content.get("images", [])
    boxes: dict[Any, list[Box]] = {image["id"]: [] for image in images}
    for annotation in content.get("annotations", []):
        boxes[annotation["image_id"]].append(from_coco(annotation, classes[annotation["category_id"]]))
    photos = {}
    for image in images:
        size = (
            whole_number("width", image["width"], 1, MAX_PIXELS),
            whole_number("height", image["height"], 1, MAX_PIXELS),
        )
        require(isinstance(image["file_name"], str), "a photo's name is not text")
        rejected = (checked_box(fields, size) for fields in image.get(REJECTED, []))
        photos[image["file_name"]] = PhotoLabels(size, (*boxes[image["id"]], *rejected), done)
    return photos
