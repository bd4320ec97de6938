import json
import struct

import annotated
import numpy as np
import pytest
from annotated import noted, objects_of, picture, voc_text, write
from hypothesis import given, settings
from hypothesis import strategies as st

from handcraft import HandcraftError, read_dataset
from handcraft.datasets.read import read_backgrounds
from handcraft.io.xml import read_xml

CAT = ("cat", 8, 12, 24, 36)
CORNER, SIDE = st.integers(0, 80).map(lambda n: n / 4), st.integers(2, 28)
OBJECTS = st.builds(
    lambda label, x, y, width, height: (label, x, y, x + width, y + height),
    st.sampled_from(["cat", "no", "007", "猫 é"]),
    *(CORNER, CORNER, SIDE, SIDE),
)


@pytest.mark.parametrize("format", annotated.FORMATS)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(objects=st.lists(OBJECTS, min_size=1, max_size=4), name=st.sampled_from(["a", "猫 1", "test-1", "v1.2"]))
def test_round_trip_from_the_file_and_the_folder(tmp_path_factory, format, objects, name):
    folder = tmp_path_factory.mktemp("set") / "données"
    file = getattr(annotated, format)(folder, name, objects)
    expected = [("object", *item[1:]) for item in objects] if format == "info" else objects
    for path in (file, str(folder)):
        dataset = read_dataset(path)
        assert (objects_of(dataset), dataset.notes, dataset.crops) == (expected, (), False)


def test_voc_oddities(tmp_path):
    picture(tmp_path / "a.png")
    picture(tmp_path / "stale.png")
    part = "<part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>"
    for size in (("64.0", 48), (0, 0)):
        text = voc_text([("café", 4.7, 5, 20, 30)], "stale.png", size, part)
        dataset = read_dataset(write(tmp_path / "a.xml", f"<?xml version='1.0' encoding='latin-1'?>{text}", "latin-1"))
        assert objects_of(dataset) == [("café", 4.7, 5, 20, 30)]
        assert dataset.samples[0].image.name == "a.png"
    picture(tmp_path / "a.jpg")
    with pytest.raises(HandcraftError, match=r"a\.jpg or .*a\.png"):
        read_dataset(tmp_path)


def test_difficult_and_ignore_flags(tmp_path):
    file = annotated.voc(tmp_path / "voc", "a", [CAT, CAT])
    write(file, file.read_text().replace("<bndbox>", "<difficult>1</difficult><bndbox>", 1))
    assert read_dataset(file).samples[0].ignored.tolist() == [True, False]
    file = annotated.imglab(tmp_path / "dlib", "a", [("", 1, 1, 5, 5), CAT])
    write(file, file.read_text().replace("<box ", "<box ignore='1' ", 1))
    sample = read_dataset(file).samples[0]
    assert (sample.labels, sample.ignored.tolist()) == (("cat", "cat"), [True, False])


def test_coco_bad_annotations_are_named(tmp_path):
    file = annotated.coco(tmp_path, "a", [CAT] * 4)
    content = json.loads(file.read_text())
    content["images"][0]["file_name"] = "/data/upload/3/a.png"
    for annotation, change in zip(
        content["annotations"], ({"image_id": 9}, {"bbox": []}, {"iscrowd": 1}), strict=False
    ):
        annotation.update(change)
    dataset = read_dataset(write(file, json.dumps(content)))
    assert (objects_of(dataset), dataset.labels) == ([CAT], ("cat",))
    assert noted(dataset, "annotation 0", "image_id 9")
    assert noted(dataset, "annotation 1", "four numbers")
    assert dataset.samples[0].boxes[dataset.samples[0].crowds].tolist() == [[0, 0, 64, 48], list(CAT[1:])]


def test_yolo_oddities(tmp_path):
    for name in ("a.jpg", "b.png", "c.png", "d.png"):
        picture(tmp_path / name)
    write(tmp_path / "classes.txt", "cat\r\ndog\r\n")
    write(tmp_path / "a.txt", "\ufeff0 .25 .5 .25 1.0004\r\n\r\n1 0 0 .5 0 .25 .5\r\n")
    write(tmp_path / "b.txt", "")
    write(tmp_path / "d.txt", "0 320 240 50 50")
    for path in (tmp_path, tmp_path / "classes.txt"):
        dataset = read_dataset(path)
        assert objects_of(dataset) == [("cat", 8, 0, 24, 48), ("dog", 0, 0, 32, 24)]
        assert [sample.ignored.tolist() for sample in dataset.samples] == [[False, False], [], [], [True]]
        assert noted(dataset, "without a label file", "(1)", "c.png")
        assert noted(dataset, "d.txt, line 1", "pixels, not fractions")
    (tmp_path / "classes.txt").unlink()
    assert read_dataset(tmp_path).labels == ("0", "1")


def test_darknet_lists_give_the_splits(tmp_path):
    for name, listing in (("a", "train.txt"), ("b", "test.txt")):
        picture(tmp_path / "obj" / f"{name}.png")
        write(tmp_path / "obj" / f"{name}.txt", "0 .25 .5 .25 .5")
        write(tmp_path / listing, f"data/obj/{name}.png")
    names = write(tmp_path / "obj.names", "cat\n")
    for path, split, stem in ((tmp_path, "train", "a"), (names, "test", "b"), (tmp_path / "test.txt", "train", "b")):
        dataset = read_dataset(path, split=split)
        assert (objects_of(dataset), dataset.samples[0].image.stem) == ([CAT], stem)


def test_shapes_give_their_enclosing_boxes(tmp_path):
    picture(tmp_path / "a.png")
    shapes = [
        {"label": "o", "shape_type": "circle", "points": [[20, 20], [23, 24]]},
        {"label": "p", "shape_type": "polygon", "group_id": 1, "points": [[1, 2], [5, 2], [3, 9]]},
        {"label": "p", "shape_type": "polygon", "group_id": 1, "points": [[11, 2], [15, 2], [13, 9]]},
        {"label": "q", "shape_type": "point", "points": [[1, 1]]},
    ]
    labelme = read_dataset(write(tmp_path / "a.json", json.dumps({"shapes": shapes})))
    assert objects_of(labelme) == [("o", 15, 15, 25, 25), ("p", 1, 2, 15, 9)]
    shapes = (
        '<box label="b" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/><polygon label="p" points="1,2;5,2;3,9"/>'
    )
    cvat = read_dataset(write(tmp_path / "b.xml", f'<annotations><image name="a.png">{shapes}</image></annotations>'))
    assert objects_of(cvat) == [("b", 18, 12, 22, 32), ("p", 1, 2, 5, 9)]


@pytest.mark.parametrize(
    "text",
    [
        "Boxes\n\nImage;Label;X;Y;Width;Height\na.png;cat;8,0;12;16;24\n;;;;;\n",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\ncat,8,12,16,24,a.png,64,48",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.125,0.375,0.25,0.75",
        "file\tclass\tx_center\ty_center\tw\th\na.png\tcat\t16\t24\t16\t24",
        "path,x0,y0,x1,y1,label\na.png,8,12,24,36,cat",
        "a.png,8,12,24,36,cat",
        "cat,8,12,16,24,a.png,64,48",
    ],
)
def test_csv_column_namings(tmp_path, text):
    picture(tmp_path / "a.png")
    assert objects_of(read_dataset(write(tmp_path / "boxes.csv", text))) == [CAT]


def test_lists_report_line_numbers(tmp_path, monkeypatch):
    picture(tmp_path / "far" / "away" / "a 1.png")
    picture(tmp_path / "lists" / "b.png")
    monkeypatch.chdir(tmp_path / "far")
    lines = "away\\a 1.png 1 1 2 3 4\r\nb.png 2 1 2 3 4\r\ngone.png 0\r\n"
    dataset = read_dataset(write(tmp_path / "lists" / "info.dat", lines), labels=["car"])
    assert objects_of(dataset) == [("car", 1, 2, 4, 6)] * 2
    assert noted(dataset, "line 2", "promises 2 boxes and gives 1")
    assert noted(dataset, "line 3", "gone.png")
    backgrounds = read_backgrounds(
        write(tmp_path / "lists" / "bg.txt", "# c\r\naway\\a 1.png\r\n\r\nb.png\r\ngone.png")
    )
    assert len(backgrounds.samples) == 2
    assert noted(backgrounds, "line 5")


def test_a_missing_image_is_not_replaced_by_a_namesake(tmp_path):
    picture(tmp_path / "monday" / "1.png")
    picture(tmp_path / "friday" / "2.png")
    dataset = read_dataset(write(tmp_path / "info.dat", "monday/1.png 1 1 1 5 5\nfriday/1.png 1 9 9 5 5"))
    assert objects_of(dataset) == [("object", 1, 1, 6, 6)]
    assert noted(dataset, "friday/1.png")


def test_vec(tmp_path):
    crop, file = np.arange(24, dtype="<i2").reshape(4, 6), tmp_path / "a.vec"
    file.write_bytes(struct.pack("<iihh", 3, 24, 0, 0) + (b"\0" + crop.tobytes()) * 2 + b"\0\1")
    dataset = read_dataset(file, window=(6, 4))
    assert np.array_equal(dataset.samples[1].pixels(), crop)
    assert noted(dataset, "promises 3 samples and holds 2")
    with pytest.raises(HandcraftError, match=r"24 pixels.*--window"):
        read_dataset(file)
    with pytest.raises(HandcraftError, match="24 pixels, but 4x4 has 16"):
        read_dataset(file, window=(4, 4))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "entities"),
        ("a.xml", "<a>" * 100_000, "nested"),
        ("a.xml", "<annotation><object>", "line 1"),
        ("a.json", "[" * 100_000, "JSON"),
        ("a.json", '{"images": [1]}', "list of objects"),
        ("data.yaml", "names: [a", "YAML"),
    ],
    ids=lambda value: value[:12],
)
def test_broken_annotations_are_never_taken_for_crops(tmp_path, name, text, cause):
    picture(tmp_path / "a.png")
    for path in (write(tmp_path / name, text), tmp_path):
        with pytest.raises(HandcraftError, match=f"{name}.*{cause}"):
            read_dataset(path)


def test_xml_may_open_with_a_comment_that_holds_dashes(tmp_path):
    assert read_xml(write(tmp_path / "a.xml", '<?xml version="1.0"?>\n<!-- a -- b --->\n<root/>')).tag == "root"
