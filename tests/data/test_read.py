import annotated
import numpy as np
import pytest
from annotated import noted, objects_of, picture, voc_text, write
from PIL import Image, ImageOps
from support import data

from handcraft import HandcraftError, read_dataset

CAT = ("cat", 8, 12, 24, 36)


def stems(path, split):
    return "".join(sorted(sample.image.stem for sample in read_dataset(path, split=split).samples))


def test_boxes_are_ordered_clipped_and_skipped(tmp_path):
    boxes = [(24, 36, 8, 12), (5, 5, 5, 9), (60, -4, 70, 9), (70, 1, 80, 9)]
    dataset = read_dataset(annotated.voc(tmp_path, "a", [("cat", *box) for box in boxes]))
    assert objects_of(dataset) == [CAT, ("cat", 60, 0, 64, 9)]
    for number, kind in enumerate(("reversed", "without area", "clipped", "wholly outside"), 1):
        assert noted(dataset, kind, f"a.xml, object {number}")


@pytest.mark.parametrize("orientation", range(5, 9))
def test_boxes_drawn_on_stored_pixels_turn_with_them(tmp_path, orientation):
    stored = Image.new("L", (64, 48))
    stored.paste(255, (8, 4, 24, 30))
    stored.getexif()[274] = orientation
    stored.save(tmp_path / "a.png", exif=stored.getexif())
    dataset = read_dataset(write(tmp_path / "a.xml", voc_text([("cat", 8, 4, 24, 30)])))
    assert objects_of(dataset) == [("cat", *Image.fromarray(dataset.samples[0].pixels()).getbbox())]
    assert noted(dataset, "rotated", "a.png")


def test_another_size_is_reported_and_left_out(tmp_path):
    for name in "ab":
        annotated.voc(tmp_path, name, [CAT])
    picture(tmp_path / "JPEGImages" / "b.png", (128, 96))
    dataset = read_dataset(tmp_path)
    assert len(dataset.samples) == 1
    assert noted(dataset, "b.xml", "64x48", "128x96")


def test_labels_keep_the_images_and_list_the_classes(tmp_path):
    annotated.voc(tmp_path, "a", [("RBC", *CAT[1:])])
    annotated.voc(tmp_path, "b", [CAT])
    assert [sample.labels for sample in read_dataset(tmp_path, labels=["RBC"]).samples] == [("RBC",), ()]
    with pytest.raises(HandcraftError, match="no class 'rbc'; its classes are RBC, cat"):
        read_dataset(tmp_path, labels=["rbc"])


def test_class_names_that_look_alike(tmp_path):
    dataset = read_dataset(annotated.voc(tmp_path, "a", [(name, *CAT[1:]) for name in ("\xe9", "e\u0301", "\xc9")]))
    assert dataset.labels == ("É", "é")
    assert noted(dataset, "only in case", "É and é")


def test_no_positives(tmp_path):
    with pytest.raises(HandcraftError, match="no annotated images"):
        read_dataset(tmp_path)
    with pytest.raises(HandcraftError, match="no usable boxes"):
        read_dataset(annotated.voc(tmp_path, "a", []))


@pytest.mark.parametrize(
    ("folders", "train", "test"),
    [(["train", "valid", "test"], "ab", "c"), (["train", "val2017"], "a", "b"), (["monday", "friday"], "ab", "ab")],
)
def test_splits(tmp_path, folders, train, test):
    for folder, name in zip(folders, "abc", strict=False):
        annotated.coco(tmp_path / folder, name, [CAT])
    assert (stems(tmp_path, "train"), stems(tmp_path, "test")) == (train, test)
    assert stems(tmp_path / folders[1], "train") == stems(tmp_path / folders[1] / "images", "test") == "b"


def test_a_test_image_that_is_also_listed_for_training_is_held_out(tmp_path):
    for name in "abc":
        annotated.voc(tmp_path, name, [CAT])
    write(tmp_path / "ImageSets/Main/trainval.txt", "a\nb\nc\n")
    listing = write(tmp_path / "ImageSets/Main/test.txt", "c\n")
    assert (stems(tmp_path, "train"), stems(tmp_path, "test"), stems(listing, "train")) == ("ab", "c", "c")


def test_crops_and_their_classes(tmp_path):
    for name in ("cat/a.png", "dog/b.png", "negatives/c.png"):
        picture(tmp_path / name)
    assert objects_of(read_dataset(tmp_path)) == [("cat", 0, 0, 64, 48), ("dog", 0, 0, 64, 48)]
    assert [sample.labels for sample in read_dataset(tmp_path, labels=["dog"]).samples] == [("dog",)]
    assert objects_of(read_dataset(tmp_path, labels=["pet"], object_box=(1, 2, 3, 4))) == [("pet", 1, 2, 4, 6)] * 2
    with pytest.raises(HandcraftError, match="X,Y,W,H"):
        read_dataset(tmp_path, object_box=(1, 2, 0, 4))


def test_copies_of_one_photo_share_a_source(tmp_path):
    original = Image.open(picture(tmp_path / "a.png", (8, 8))).resize((64, 48))
    original.save(tmp_path / "a.png")
    original.save(tmp_path / "b.bmp")
    ImageOps.mirror(original).save(tmp_path / "c.jpg", quality=95)
    for name in (f"d_jpg.rf.{'0' * 32}.png", f"d_jpg.rf.{'1' * 32}.png", "e.png"):
        picture(tmp_path / name)
    sources = [sample.source for sample in read_dataset(tmp_path).samples]
    assert [sources.index(source) for source in sources] == [0, 0, 0, 3, 3, 5]


def test_depth_is_inferred_from_the_whole_set(tmp_path):
    for peak in (200, 4095):
        Image.fromarray(np.full((8, 8), peak, np.uint16)).save(tmp_path / f"{peak}.png")
    dataset = read_dataset(tmp_path)
    assert [sample.pixels().max() for sample in dataset.samples] == [12, 255]
    assert noted(dataset, "12 bits")


@pytest.mark.parametrize(
    ("name", "counts", "labels"),
    [
        ("blood", [292, 72], ("Platelets", "RBC", "WBC")),
        ("stop-signs", [101, 11], ("stop",)),
        ("faces/imglab", [4, 5], ("object",)),
    ],
)
def test_public_sets(name, counts, labels):
    splits = [read_dataset(data(name), split=split) for split in ("train", "test")]
    assert [len(split.samples) for split in splits] == counts
    assert splits[0].labels == labels
    assert noted(splits[0], "without area", "_00338", "_00343") == (name == "blood")


def test_mirrored_people_are_paired():
    sources = [sample.source for sample in read_dataset(data("people/crops")).samples]
    assert sources[::2] == sources[1::2]
    assert 1190 <= len(set(sources)) <= 1208  # a few people were cut out twice
