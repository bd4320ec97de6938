"""Detections as COCO or YOLO annotations, to be corrected in a labelling tool.

People correct these files in place, so none is ever written over.
"""

import json
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from handcraft.batch.hashes import HashSet
from handcraft.batch.jobs import Fields
from handcraft.batch.outcomes import Outcome
from handcraft.core.errors import HandcraftError
from handcraft.core.files import FileKind, real_path, relative_name, write_file, writing
from handcraft.datasets.formats.yolo import names_near
from handcraft.io.listing import Listing, walk

_CLASSES = "classes.txt"
_NEW = FileKind("empty: it may hold corrections", lambda _: False)


@contextmanager
def writing_coco(path: Path, labels: Sequence[str]) -> Iterator[Callable[[Outcome], None]]:
    ids = {label: number for number, label in enumerate(labels, 1)}
    image_ids, box_ids, folder = count(1), count(1), real_path(path).parent
    with writing(path, _NEW) as file, tempfile.TemporaryFile() as annotations:

        def write(outcome: Outcome) -> None:
            if outcome.answer is None:
                return
            image, (width, height) = next(image_ids), outcome.answer.size
            name = relative_name(real_path(outcome.path.parent) / outcome.path.name, folder)
            file.write(_member(image, file_name=name, width=width, height=height))
            for found in outcome.record["detections"]:
                fields = {**_coco_shape(found), "iscrowd": 0, "score": found["score"]}
                annotations.write(_member(next(box_ids), image_id=image, category_id=ids[found["label"]], **fields))

        file.write(b'{"info": {"description": "Model-labelled by handcraft"}, "licenses": [],\n"categories": [')
        file.writelines(_member(number, name=label) for label, number in ids.items())
        file.write(b'],\n"images": [')
        yield write
        file.write(b'],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"]}\n")


def _coco_shape(found: Fields) -> Fields:
    """`bbox` is always upright. So the angle is not called `rotation`, by which CVAT would turn that box."""
    x1, y1, x2, y2 = found["box"]
    box = [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]
    if "corners" not in found:
        return {"bbox": box, "area": round(box[2] * box[3], 2)}
    first, second, third, _ = corners = found["corners"]
    area = round(math.dist(first, second) * math.dist(second, third), 2)
    return {"bbox": box, "area": area, "segmentation": [list(chain(*corners))], "angle": found["angle"]}


def _yolo_shape(found: Fields, width: int, height: int) -> list[float]:
    """The centre and the size, or a turned object's four corners, as fractions of the image."""
    if "corners" in found:
        return [part for x, y in found["corners"] for part in (x / width, y / height)]
    x1, y1, x2, y2 = found["box"]
    return [(x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height]


def _member(id: int, **fields: object) -> bytes:
    return (b",\n" if id > 1 else b"\n") + json.dumps({"id": id, **fields}).encode()


class YoloFolder:
    """A text file for each image, under the image's name and sub-folders, and `classes.txt`."""

    def __init__(self, folder: Path, images: Listing, labels: Sequence[str]) -> None:
        if folder.is_file():
            raise HandcraftError(f"{folder}: is a file, and YOLO labels need a folder")
        self._folder, self._images = folder, images
        taken = HashSet(chain([str(folder / _CLASSES).casefold()], (str(self._file(p)).casefold() for p in images)))
        given = HashSet(map(str, images))
        for image in images:
            if taken.count(str(self._file(image)).casefold()) > given.count(str(image)):
                raise HandcraftError(f"{image}: its labels would share {self._file(image)} with others; rename it")
        self._names = self._numbering([" ".join(label.split()) for label in labels])
        numbers = {name: number for number, name in self._names.items()}
        self._numbers = {label: numbers[" ".join(label.split())] for label in labels}

    def is_labelled(self, image: Path) -> bool:
        return self._file(image).exists()

    @contextmanager
    def writing(self) -> Iterator[Callable[[Outcome], None]]:
        if not (self._folder / _CLASSES).exists():
            names = (self._names.get(number, str(number)) for number in range(max(self._names) + 1))
            text = "".join(f"{name}\n" for name in names)
            write_file(self._folder / _CLASSES, _NEW, text.encode(errors="backslashreplace"))
        yield self._write

    def _write(self, outcome: Outcome) -> None:
        if outcome.answer is None:
            return
        if self.is_labelled(outcome.path):  # it was given twice, or someone has labelled it meanwhile
            return
        with writing(self._file(outcome.path), _NEW) as file:
            for found in outcome.record["detections"]:
                shape = " ".join(f"{part:.6f}" for part in _yolo_shape(found, *outcome.answer.size))
                file.write(f"{self._numbers[found['label']]} {shape}\n".encode())

    def _file(self, image: Path) -> Path:
        return self._folder / self._images.below_root(image).with_suffix(".txt")

    def _numbering(self, labels: list[str]) -> dict[int, str]:
        """That of the set that is there already, or else the model's."""
        known = names_near(self._folder, self._folder)
        if set(labels) <= set(known.values()):
            return known
        if known or any(name.endswith(".txt") for _, names in walk(self._folder) for name in names):
            missing = ", ".join(label for label in labels if label not in known.values())
            raise HandcraftError(
                f"{self._folder}: the list of classes in or above it lacks {missing}; "
                f"add that to its {_CLASSES} or data.yaml, or name a folder elsewhere"
            )
        return dict(enumerate(labels))
