import json

import pytest
from annotated import picture, write
from support import data

from handcraft import HandcraftError, read_dataset
from handcraft.datasets.classes import read_classes
from handcraft.datasets.notes import Notes


def classes_of(path, notes=None):
    return sorted((record.split, record.label) for record in read_classes(path, notes or Notes()))


@pytest.mark.parametrize(
    "names", [("invalid", "valid"), ("bus", "train"), ("control", "test"), ("mask", "no_mask"), ("gt", "labels")]
)
@pytest.mark.parametrize("split", ["", "train"])
def test_a_class_may_be_called_anything(tmp_path, names, split):
    for name in names:
        picture(tmp_path / split / name / "0.png")
    assert classes_of(tmp_path) == [(split, name) for name in names]
    assert read_dataset(tmp_path).labels == names


def test_split_folders_are_not_classes(tmp_path):
    for split in ("train", "valid"):
        for name in ("a.png", "b.png", "c.png"):
            picture(tmp_path / split / name)
    with pytest.raises(HandcraftError, match="need a folder for each class"):
        classes_of(tmp_path)
    for split in ("train", "valid"):
        write(tmp_path / split / "_classes.csv", "filename, label, set\na.png, 1, 0\nb.png, 0, 1\nc.png, 1, 1")
    notes = Notes()
    assert classes_of(tmp_path, notes) == [("train", "label"), ("train", "set"), ("val", "label"), ("val", "set")]
    assert notes.lines()[0].startswith("Images with several classes, left out (2)")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", [{"data": {"image": "a.png"}, "annotations": [{"result": [{"value": {"choices": ["cat"]}}]}]}]),
        ("a.json", [{"image": "/data/upload/1/0a1b2c3d-a.png", "id": 1, "annotation_id": 1, "animal": "cat"}]),
        (
            "info.labels",
            {"files": [{"path": "a.png", "category": "split", "label": {"type": "label", "label": "cat"}}]},
        ),
        ("via.json", {"a.png1": {"filename": "a.png", "regions": [], "file_attributes": {"animal": "cat"}}}),
        ("cvat.xml", '<annotations><image name="a.png"><tag label="cat"/></image></annotations>'),
        ("table.csv", "image,cat,dog\na.png,1,0"),
    ],
)
def test_classes_from_labelling_tools(tmp_path, name, content):
    picture(tmp_path / "images" / "a.png")
    file = write(tmp_path / name, content if isinstance(content, str) else json.dumps(content))
    assert classes_of(file) == classes_of(tmp_path) == [("", "cat")]


def test_public_masks_are_attached():
    records = read_classes(data("defects/bottle"), Notes())
    assert all((record.mask is None) == (record.label == "good") for record in records)
    assert all(record.mask.parent.name == record.label for record in records if record.mask)
