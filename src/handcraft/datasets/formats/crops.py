"""A folder of crops: one object in each image."""

from collections.abc import Sequence
from pathlib import Path

from handcraft.datasets.notes import Notes
from handcraft.datasets.records import RawBox, RawSample, class_name
from handcraft.datasets.splits import BACKGROUND_FOLDER, folder_roles

CROPS = "crops"


def whole_image(place: str, label: str = "") -> list[RawBox]:
    """The box of a crop, in fractions."""
    return [RawBox(place, class_name(label), (0, 0, 1, 1))]


def read_crops(folder: Path, images: list[Path], labels: Sequence[str], notes: Notes) -> list[RawSample]:
    """Sub-folders are classes if there are several, every crop is in one, and `labels` doesn't name another."""
    found, roles = [], folder_roles(folder, images)
    for image in images:
        split, group, _ = roles[image.parent]
        if BACKGROUND_FOLDER.fullmatch(group):
            notes.add("Images in a folder of negatives, left out; give that folder as the backgrounds", image)
        else:
            found.append((image, group, split))
    groups = {group for _, group, _ in found}
    renamed = len(labels) == 1 and labels[0].casefold() not in {group.casefold() for group in groups}
    classes = len(groups) > 1 and "" not in groups and not renamed
    if len(groups) > 1 and not classes:
        for group in sorted(groups - {""}):
            notes.add("Sub-folders read as one class", group)
    return [
        RawSample(
            CROPS,
            str(image),
            image,
            boxes=whole_image(str(image), group if classes else ""),
            fractions=True,
            split=split,
        )
        for image, group, split in found
    ]
