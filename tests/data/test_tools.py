"""What labelling tools write, with the outlines that they draw."""

import json
import math

import annotated
import numpy as np
import pytest
from annotated import noted, objects_of, picture, write
from PIL import Image
from support import data

from handcraft import HandcraftError, read_dataset
from handcraft.datasets.shapes import from_mask, regions

CAT = ("cat", 8, 12, 24, 36)
QUARTER_TURNED = [[22, 12], [22, 32], [18, 32], [18, 12]]  # 20 wide and 4 high, now pointing down
SIZE = {"original_width": 64, "original_height": 48}


def saved(path, content):
    return write(path, content if isinstance(content, str) else json.dumps(content))


def coco(*annotations, **fields):
    boxes = [{"image_id": 1, "category_id": 1} | each for each in annotations]
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": "cat"}]
    return {"images": images, "categories": categories, "annotations": boxes} | fields


def task(*values, image="a.png", **fields):
    results = [{"id": number, "value": value, **SIZE} for number, value in enumerate(values)]
    return {"data": {"image": image}, "annotations": [{"result": results, **fields}]}


def filled(outline, shape):
    """By the even-odd rule, at the pixels' centres."""
    y, x = np.indices(shape)[..., None] + 0.5
    (x1, y1), (x2, y2) = outline.T, np.roll(outline, -1, axis=0).T
    right = ((x1 - x) * (y2 - y1) + (y - y1) * (x2 - x1)) * (y2 - y1) > 0
    return (((y1 < y) != (y2 < y)) & right).sum(axis=-1) % 2 == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.xml",
            "<annotation><object><robndbox><cx>20</cx><cy>22</cy><w>20</w><h>4</h>"
            f"<angle>{math.pi / 2}</angle></robndbox></object></annotation>",
        ),
        (
            "a.xml",
            "<annotation><object><bndbox><xmin>10</xmin><ymin>20</ymin><xmax>30</xmax><ymax>24</ymax></bndbox>"
            "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes></object></annotation>",
        ),
        ("a.txt", "imagesource:GoogleEarth\ngsd:0.1\n22 12 22 32 18 32 18 12 small vehicle 0"),
        ("labelTxt/a.txt", "22 12 22 32 18 32 18 12 3 0"),
        ("a.txt", "0 " + " ".join(map(str, (np.array(QUARTER_TURNED) / (64, 48)).ravel()))),
        ("a.txt", f"0 {20 / 64} {22 / 48} {20 / 64} {4 / 48} {math.pi / 2}"),
        ("b.json", coco({"bbox": [10, 20, 20, 4], "attributes": {"rotation": 90}, "segmentation": []})),
        ("b.json", coco({"bbox": [18, 12, 4, 20], "segmentation": [np.ravel(QUARTER_TURNED).tolist()]})),
        ("b.json", [task({"x": 2200 / 64, "y": 25, "width": 2000 / 64, "height": 400 / 48, "rotation": 90})]),
        ("b.json", [task({"points": (np.array(QUARTER_TURNED) / (0.64, 0.48)).tolist()})]),
    ],
)
def test_a_turned_box_keeps_its_direction(tmp_path, name, content):
    picture(tmp_path / "a.png")
    saved(tmp_path / name, content)
    (sample,) = read_dataset(tmp_path).samples
    assert (sample.boxes.round(6).tolist(), sample.outlines[0].round(6).tolist()) == (
        [[18, 12, 22, 32]],
        QUARTER_TURNED,
    )


@pytest.mark.parametrize("seed", range(20))
def test_outlines_hold_exactly_a_masks_pixels(seed):
    from skimage.measure import label

    mask = np.random.default_rng(seed).random((13, 17)) < 0.2 + seed / 30
    assert np.array_equal(filled(from_mask(mask, 0, 0).outline, mask.shape), mask)
    numbered = label(mask)
    expected = {(numbered == number + 1).tobytes() for number in range(numbered.max())}
    assert {filled(shape.outline, mask.shape).tobytes() for shape in regions(mask)} == expected


def brush(mask):
    values = np.repeat(mask.ravel() * 255, 4)
    starts = np.flatnonzero(np.diff(values, prepend=-1))
    runs = "".join(
        f"111{n - 1:016b}{values[at]:08b}" for at, n in zip(starts, np.diff(starts, append=len(values)), strict=True)
    )
    bits = f"{len(values):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}{runs}"
    return np.packbits(list(map(int, bits))).tolist()


def runs_of(flat):
    return np.diff(np.flatnonzero(np.diff(flat, prepend=False, append=not flat[-1])), prepend=0).tolist()


@pytest.mark.parametrize("kind", ["plain", "compressed", "cvat", "brush"])
def test_run_lengths(tmp_path, kind):
    mask = np.zeros((48, 64), bool)
    mask[12:36, 8:24], mask[20:25, 10:14] = True, False
    counts = runs_of(mask.ravel("F"))
    if kind == "compressed":
        counts = pytest.importorskip("pycocotools.mask").encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    content = coco({"segmentation": {"size": [48, 64], "counts": counts}, "iscrowd": 1, "attributes": {"occluded": 0}})
    if kind == "cvat":
        runs = ", ".join(map(str, runs_of(mask[12:36, 8:24].ravel())))
        shape = f'<mask label="cat" rle="{runs}" left="8" top="12" width="16" height="24"/>'
        content = f'<annotations><image name="a.png">{shape}</image></annotations>'
    elif kind == "brush":
        content = [task({"format": "rle", "rle": brush(mask), "brushlabels": ["cat"]})]
    picture(tmp_path / "a.png")
    dataset = read_dataset(saved(tmp_path / ("b.xml" if kind == "cvat" else "b.json"), content))
    assert objects_of(dataset) == [CAT]
    assert np.array_equal(filled(dataset.samples[0].outlines[0].round(6), mask.shape), mask)


def test_label_studio_tasks(tmp_path):
    box = {"x": 12.5, "y": 25, "width": 25, "height": 50, "rectanglelabels": ["cat"]}
    for name in ("my cat (1)", "b", "c", "d", "e", "f"):
        picture(tmp_path / "photos" / f"{name}.png")
    tasks = [
        task(box, image="/data/upload/1/0a1b2c3d-my_cat_1.png"),
        task(image="/data/local-files/?d=home%2Fb.png"),
        task(box, image="s3://bucket/c.png?signature=1", was_cancelled=True),
        {"data": {"image": "d.png"}, "annotations": [], "predictions": task(box)["annotations"]},
        task(box | {"x": 0}, image="e.png", updated_at="2024"),
    ]
    tasks[-1]["annotations"].insert(0, task(box, updated_at="2025")["annotations"][0])
    saved(tmp_path / "project-1.json", tasks)
    dataset = read_dataset(tmp_path)
    assert [(sample.image.stem, sample.empty) for sample in dataset.samples] == [("my cat (1)", 0), ("b", 1), ("e", 0)]
    assert objects_of(dataset) == [CAT, CAT]
    assert noted(dataset, "nobody has labelled", "(2)", "c.png", "d.png")
    assert noted(dataset, "no annotation mentions", "(1)", "f.png")


@pytest.mark.parametrize(("info", "box"), [("Label Studio", [8, 12, 24, 36]), ("", [12, 8, 36, 24])])
def test_label_studio_draws_on_the_upright_photo(tmp_path, info, box):
    exif = Image.Exif()
    exif[274] = 6
    picture(tmp_path / "a.png", exif=exif)
    content = coco({"bbox": [8, 12, 16, 24]}, info={"contributor": info})
    content["images"][0] |= {"width": 64, "height": 48}
    assert objects_of(read_dataset(saved(tmp_path / "result.json", content))) == [("cat", *box)]


def test_via_project_with_several_attributes(tmp_path):
    picture(tmp_path / "a.png")
    shapes = [
        {"name": "ellipse", "cx": 16, "cy": 24, "rx": 12, "ry": 8, "theta": math.pi / 2},
        {"name": "polygon", "all_points_x": [8, 24, 9], "all_points_y": [12, 13, 36]},
        {"name": "point", "cx": 1, "cy": 1},
    ]
    attributes = {"name": "Tom", "type": {"cat": True}}
    numbered = {str(n): {"shape_attributes": shape, "region_attributes": attributes} for n, shape in enumerate(shapes)}
    project = {"_via_img_metadata": {"a.png12": {"filename": "a.png", "regions": numbered}}}
    dataset = read_dataset(saved(tmp_path / "via.json", project))
    assert objects_of(dataset) == [CAT, CAT]
    assert noted(dataset, "'type' was taken for the class", "name")


@pytest.mark.parametrize(
    ("config", "text", "label"),
    [
        ("data.yaml", "train: images/train\nnc: 1\nkpt_shape: [2, 2]", "0"),
        ("config/cats.yaml", "train: images/train\nnames: [cat]\nkpt_shape: [2, 2]", "cat"),
        ("config/cats.yaml", "train: ../images/train\nnames: [cat]\nkpt_shape: [2, 2]", "cat"),
    ],
)
def test_yolo_configurations_and_pose_rows(tmp_path, config, text, label):
    picture(tmp_path / "set/images/train/a.png")
    write(tmp_path / "set/labels/train/a.txt", "0 .25 .5 .25 .5 .2 .4 .3 .6")
    for path in (write(tmp_path / "set" / config, text), tmp_path / "set", tmp_path):
        dataset = read_dataset(path)
        assert (objects_of(dataset), dataset.notes) == ([(label, *CAT[1:])], ())


@pytest.mark.parametrize("format", ["voc", "coco"])
def test_sizes_and_far_corners_that_were_mixed_up(tmp_path, format):
    boxes = [("cat", x, 25, x + 9, 40) for x in (30, 40, 50)]
    sign = -1 if format == "voc" else 1
    mixed = [(label, x1, y1, x2 + sign * x1, y2 + sign * y1) for label, x1, y1, x2, y2 in boxes]
    dataset = read_dataset(getattr(annotated, format)(tmp_path, "a", mixed))
    assert objects_of(dataset) == boxes
    assert noted(dataset, "width", "xmax")


@pytest.mark.parametrize(
    ("old", "new", "score"), [("prelabels", "b", {}), ("a", "a-fixed", {}), ("z", "b", {"score": 1})]
)
def test_prelabels_give_way_to_their_corrections(tmp_path, old, new, score):
    picture(tmp_path / "a.png")
    saved(tmp_path / f"{old}.json", coco({"bbox": [9, 9, 16, 24]} | score, {"bbox": [1, 1, 5, 5]} | score))
    saved(tmp_path / f"{new}.json", coco({"bbox": [8, 12, 16, 24]}))
    dataset = read_dataset(tmp_path)
    assert objects_of(dataset) == [CAT]
    assert noted(dataset, f"{old}.json, corrected in", f"{new}.json")


def test_two_files_for_one_image(tmp_path):
    picture(tmp_path / "a.png")
    saved(tmp_path / "one.json", coco({"bbox": [8, 12, 16, 24]}))
    saved(tmp_path / "two.json", coco({"bbox": [1, 1, 5, 5]}, categories=[{"id": 1, "name": "dog"}]))
    assert objects_of(read_dataset(tmp_path)) == [CAT, ("dog", 1, 1, 6, 6)]
    saved(tmp_path / "two.json", coco({"bbox": [1, 1, 5, 5]}))
    with pytest.raises(HandcraftError, match=r"one\.json and .*two\.json give different boxes"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("boxes.jsonl", '{"file": "a.png"}'),
        ("a.pts", "1 2"),
        ("truth.txt", "1;2;3;4"),
        ("truth.mat", "\0"),
        ("b.json", "[[1, 2, 3, 4]]"),
    ],
)
def test_possible_annotations_are_never_called_crops(tmp_path, name, text):
    picture(tmp_path / "a.png")
    write(tmp_path / "README.txt", "a.png is 1 2 3 4")
    write(tmp_path / "notes.txt", "Taken on 3 May 2024 with lens 2 at gain 40, by the door")
    write(tmp_path / "list.txt", "a.png")
    assert read_dataset(tmp_path).crops
    write(tmp_path / name, text)
    with pytest.raises(HandcraftError, match=f"{name}: may hold annotations"):
        read_dataset(tmp_path)


def mask_image(path, values=(255, 255)):
    pixels = np.zeros((48, 64), np.uint8)
    pixels[12:36, 8:24], pixels[40:44, 50:60] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=95)


@pytest.mark.parametrize(
    ("photo", "mask", "values", "labels"),
    [
        ("a.png", "a_mask.png", (255, 255), ("object", "object")),
        ("a.jpg", "a.png", (1, 1), ("object", "object")),
        ("images/a.png", "masks/a.jpg", (255, 255), ("object", "object")),
        ("images/a.png", "masks/a.png", (3, 7), ("3", "7")),
        ("test/crack/a.png", "ground_truth/crack/a_mask.png", (255, 255), ("crack", "crack")),
    ],
)
def test_masks_are_outlines_and_not_photos(tmp_path, photo, mask, values, labels):
    picture(tmp_path / photo)
    mask_image(tmp_path / mask, values)
    dataset = read_dataset(tmp_path, split="test")
    assert objects_of(dataset) == [(labels[0], *CAT[1:]), (labels[1], 50, 40, 60, 44)]
    assert [len(outline) for sample in dataset.samples for outline in sample.outlines] == [4, 4]


@pytest.mark.parametrize(("name", "boxes"), [("blocks", 339), ("thermal", 290), ("planes", 776)])
def test_public_outlines(name, boxes):
    dataset = read_dataset(data(f"parts/{name}"), split="test")
    assert sum(outline is not None for sample in dataset.samples for outline in sample.outlines) == boxes


def test_masks_beside_the_given_folder_and_their_names(tmp_path):
    picture(tmp_path / "JPEGImages/a.jpg")
    picture(tmp_path / "JPEGImages/b.jpg")
    mask_image(tmp_path / "SegmentationClass/a.png", (3, 7))
    write(tmp_path / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:3,3,3::\ndog:7,7,7::")
    for path in (tmp_path, tmp_path / "JPEGImages"):
        dataset = read_dataset(path)
        assert objects_of(dataset) == [CAT, ("dog", 50, 40, 60, 44)]
        assert noted(dataset, "nobody has labelled", "b.jpg")


def test_a_mask_of_one_class_is_not_given_to_a_namesake_in_another(tmp_path):
    picture(tmp_path / "train/good/a.png")
    mask_image(tmp_path / "ground_truth/crack/a_mask.png")
    assert read_dataset(tmp_path / "train").crops


def test_two_formats_that_disagree(tmp_path):
    annotated.voc(tmp_path, "a", [CAT])
    saved(tmp_path / "b.json", coco({"bbox": [8, 12, 16, 24]}))
    assert noted(read_dataset(tmp_path), "other formats")
    saved(tmp_path / "b.json", coco({"bbox": [8, 12, 16, 24]}, {"bbox": [1, 1, 5, 5]}))
    with pytest.raises(HandcraftError, match=r"b\.json and .*Annotations give different boxes"):
        read_dataset(tmp_path)


def test_drawings_in_a_class_called_mask_are_no_masks(tmp_path):
    for name in ("hat", "mask"):
        mask_image(tmp_path / name / "0.png")
    assert read_dataset(tmp_path).labels == ("hat", "mask")


def test_a_folder_of_corrected_yolo_labels(tmp_path):
    picture(tmp_path / "images/a.png")
    write(tmp_path / "labels/a.txt", "0 .5 .5 .5 .5")
    write(tmp_path / "labels_corrected/a.txt", "0 .25 .5 .25 .5")
    dataset = read_dataset(tmp_path)
    assert objects_of(dataset) == [("0", *CAT[1:])]
    assert noted(dataset, "not read", "a.txt")


def test_annotations_beside_the_given_folder(tmp_path):
    annotated.dota(tmp_path / "one", "a", [CAT])
    annotated.label_studio(tmp_path / "two/monday", "a", [CAT]).rename(tmp_path / "two/project.json")
    for folder in ("one/images", "two/monday"):
        assert objects_of(read_dataset(tmp_path / folder)) == [CAT]


@pytest.mark.parametrize("points", [".2 .4 1 .3 .6 1", ".2 .4 .3 .6 0 0"])
def test_pose_rows_without_a_configuration_and_labels_without_an_image(tmp_path, points):
    picture(tmp_path / "a.png")
    for name in ("a.txt", "gone.txt"):
        write(tmp_path / name, f"0 .25 .5 .25 .2 {points}")
    dataset = read_dataset(tmp_path)
    assert objects_of(dataset) == [("0", 8, 19.2, 24, 28.8)]
    assert noted(dataset, "not read", "gone.txt")


@pytest.mark.parametrize("points", [".3 .3 .7 .4 .5 .7", ".3 .3 .91 .7 .7 .85"])
def test_the_pose_of_an_object_that_fills_the_frame(tmp_path, points):
    picture(tmp_path / "a.png")
    write(tmp_path / "a.txt", f"0 .5 .5 .5 .5 {points}")
    assert objects_of(read_dataset(tmp_path)) == [("0", 16, 12, 48, 36)]


@pytest.mark.parametrize("labels", ["labels/a.png.txt", "annotations/a.txt"])
@pytest.mark.parametrize("given", ["", "images"])
def test_yolo_labels_under_other_names(tmp_path, labels, given):
    picture(tmp_path / "images/a.png")
    write(tmp_path / labels, "0 .25 .5 .25 .5")
    assert objects_of(read_dataset(tmp_path / given)) == [("0", *CAT[1:])]


def test_a_configuration_with_a_stale_path_in_a_folder_of_any_name(tmp_path):
    picture(tmp_path / "images/train/a.png")
    write(tmp_path / "labels/train/a.txt", "0 .25 .5 .25 .5")
    config = write(tmp_path / "meta/data.yaml", "path: /content/set\ntrain: images/train\nnames: [cat]")
    assert objects_of(read_dataset(config)) == objects_of(read_dataset(tmp_path)) == [CAT]
