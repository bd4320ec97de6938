"""What is saved, and what `train detector` then reads."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from labelling import box
from PIL import Image

import handcraft as hc
from handcraft.label import coco_file
from handcraft.label.proposals import Proposer
from handcraft.label.store import Store, open_store

FILE = "handcraft-labels.json"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "shots").mkdir()
    for seed, name in enumerate("abcd"):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (80, 100), np.uint8)).save(folder / f"{name}.png")
    return folder


def trained_on(folder):
    return {s.image.stem: (*s.labels, *s.boxes.round(1).ravel().tolist()) for s in hc.read_dataset(folder).samples}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != FILE}


def coco(folder, names="abc", **fields):
    images = [{"id": name, "file_name": f"{name}.png"} for name in "abcd"]
    boxes = [{"id": name, "image_id": name, "category_id": 1, "bbox": [10, 8, 20, 32], **fields} for name in names]
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "object"}]}
    (folder / "annotations.json").write_text(json.dumps(content))


def voc(folder):
    for name in "abc":
        sides = "<xmin>10</xmin><ymin>8</ymin><xmax>30</xmax><ymax>40</ymax>"
        content = f"<annotation><object><name>object</name><bndbox>{sides}</bndbox></object></annotation>"
        (folder / f"{name}.xml").write_text(content)


def yolo(folder):
    (folder / "classes.txt").write_text("object\n")
    for name in "abc":
        (folder / f"{name}.txt").write_text("0 0.2 0.3 0.2 0.4\n")


def nameless(folder):
    (folder / "info.dat").write_text("".join(f"{name}.png 1 10 8 20 32\n" for name in "abc"))


def masks(folder):
    (mask := np.zeros((80, 100), np.uint8))[8:40, 10:30] = 255
    for name in "abc":
        Image.fromarray(mask).save(folder / f"{name}_mask.png")


def test_only_finished_photos_are_labels_for_any_reader(folder):
    from pycocotools.coco import COCO

    store = Store(folder)
    store.edit(0, [box("1")])
    with pytest.raises(hc.HandcraftError, match="not marked as done"):
        hc.read_dataset(folder)
    store.edit(1, [box("1"), box("p-2", 60, 20, 90, 60, kind="rejected")], done=True)
    store.edit(2, done=True)
    assert trained_on(folder) == trained_on(folder / FILE) == {"b": ("star", 10, 20, 50, 40), "c": ()}
    assert hc.read_dataset(folder).samples[1].empty
    other = COCO(folder / FILE)
    assert [(each["file_name"], each["verified"]) for each in other.imgs.values()] == [("b.png", True), ("c.png", True)]
    assert [each["bbox"] for each in other.anns.values()] == [[10, 20, 40, 20]]


def test_a_turned_box_is_four_points_from_its_own_top_left(folder):
    Store(folder).edit(0, [box("1", angle=90)], done=True)
    [sample] = hc.read_dataset(folder).samples
    np.testing.assert_allclose(sample.outlines[0], [(20, 50), (20, 10), (40, 10), (40, 50)])
    np.testing.assert_allclose(sample.boxes, [(20, 10, 40, 50)])


def test_all_comes_back_after_a_restart(folder):
    store, random = Store(folder), np.random.default_rng(0)
    store.add_class("unused")
    for number in range(40):
        x, y, kind = *random.uniform(0, 50, 2), str(random.choice(["object", "ignored", "crowd", "rejected"]))
        new = box(str(number), x, y, x + 30, y + 9, random.uniform(-180, 180) * (number % 3), kind=kind)
        store.edit(number % 4, [new], done=number % 2 == 0)
    again = Store(folder)
    assert (again.classes, again.states()) == (["unused", "star"], "dbdb")
    for photo in range(4):
        for before, after in zip(*(sorted(each.labels(photo).boxes) for each in (store, again)), strict=True):
            assert (before.id, before.label, before.kind, before.outline) == (after.id, after.label, after.kind, ())
            np.testing.assert_allclose(before.rectangle, after.rectangle, atol=0.011)


@pytest.mark.parametrize("annotate", [coco, voc, yolo, nameless, masks])
def test_older_annotations_are_loaded_overruled_photo_by_photo_and_never_written(folder, annotate):
    annotate(folder)
    before, old, store = files(folder), trained_on(folder)["a"], Store(folder)
    assert store.states() == "dddn"
    [shown] = store.labels(1).boxes
    np.testing.assert_allclose(shown.points.min(axis=0), old[1:3], atol=0.02)
    store.edit(1, [box(shown.id, label=shown.label)])
    store.edit(2, done=False)
    store.edit(3, [box("1", label=shown.label)])
    mended = old[0], 10, 20, 50, 40
    assert trained_on(folder) == {"a": old, "b": mended}
    store.edit(3, done=True)
    assert trained_on(folder) == {"a": old, "b": mended, "d": mended}
    assert Store(folder).states() == "ddbd"
    store.rename_class(shown.label, "nut")
    assert hc.read_dataset(folder).labels == ("nut",)
    assert files(folder) == before


def test_a_polygon_outlives_changes_to_its_neighbours(folder):
    coco(folder, segmentation=[[10, 8, 30, 8, 20, 40]])
    Store(folder).edit(0, [box("new", label="object")])
    Store(folder).edit(0, remove=["new"])
    [sample] = hc.read_dataset(folder / FILE).samples
    assert sample.outlines[0].tolist() == [[10, 8], [30, 8], [20, 40]]


def test_pre_labels_are_proposals(folder):
    coco(folder, score=0.9)
    store = Store(folder)
    [proposal] = Proposer(store).propose(0, None)
    assert (store.states(), proposal.box.rectangle) == ("nnnn", (20, 24, 20, 32, 0))
    store.edit(0, [json.loads(json.dumps(proposal.box._asdict()))], done=True)
    assert trained_on(folder) == {"a": ("object", 10, 8, 30, 40)}


def test_a_test_split_stays_one(folder):
    for split, name in ("train", "a"), ("test", "b"):
        (folder / split).mkdir()
        (folder / f"{name}.png").rename(folder / split / f"{name}.png")
    store = Store(folder)
    for photo in range(4):
        store.edit(photo, [box("1")], done=True)
    assert set(trained_on(folder)) == {"a", "c", "d"}


def test_boxes_lie_on_the_upright_photo(folder):
    (exif := Image.Exif())[0x0112] = 6
    Image.open(folder / "a.png").save(folder / "0.jpg", exif=exif)
    Store(folder).edit(0, [box("1", 10, 60, 70, 95)], done=True)
    assert trained_on(folder) == {"0": ("star", 10, 60, 70, 95)}


def test_a_missing_photo_keeps_its_labels_and_lends_them_to_no_namesake(folder):
    Store(folder).edit(0, [box("1")], done=True)
    (folder / "a.png").rename(folder / "a.bmp")
    Store(folder).edit(1, [box("1")], done=True)
    assert set(trained_on(folder)) == {"b"}
    (folder / "a.bmp").rename(folder / "a.png")
    assert set(trained_on(folder)) == {"a", "b"}


def test_changes_at_once_all_count(folder):
    store = Store(folder)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: store.edit(0, [box(str(number))]), range(20)))
    assert len(Store(folder).labels(0).boxes) == 20


def test_a_change_that_cannot_be_saved_is_not_made(folder, monkeypatch):
    def full(*_):
        raise hc.HandcraftError("no space left")

    monkeypatch.setattr(coco_file, "write_file", full)
    with pytest.raises(hc.HandcraftError):
        (store := Store(folder)).edit(0, [box("1")], done=True)
    assert (store.states(), store.classes) == ("nnnn", [])


@pytest.mark.parametrize("content", ['{"images": []}', '{"info": "Labelled with handcraft label", "categories": [1]}'])
def test_a_foreign_or_damaged_file_is_left_alone(folder, content):
    (folder / FILE).write_text(content)
    with pytest.raises(hc.HandcraftError, match=FILE), open_store(folder):
        pass
    assert (folder / FILE).read_text() == content


@pytest.mark.parametrize("damage", [{"width": None}, {"width": [1, 2]}, {"height": "48"}, {"file_name": 3}])
def test_a_photo_with_a_damaged_size_or_name_is_refused(folder, damage):
    Store(folder).edit(0, [box("1")], done=True)
    content = json.loads((folder / FILE).read_text())
    content["images"][0] |= damage
    (folder / FILE).write_text(json.dumps(content))
    with pytest.raises(hc.HandcraftError, match=f"{FILE}: it is damaged"):
        Store(folder)


def test_a_name_too_long_for_the_disk_is_a_missing_photo(folder):
    (store := Store(folder)).edit(0, [box("1")], done=True)
    store.edit(1, [box("2")], done=True)
    content = json.loads((folder / FILE).read_text())
    content["images"][0]["file_name"] = "a" * 999
    (folder / FILE).write_text(json.dumps(content))
    assert len(hc.read_dataset(folder).samples) == 1
